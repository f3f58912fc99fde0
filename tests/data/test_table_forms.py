"""Tables as they are really saved: formats, sheets, quotes, spellings and channels."""

import csv
import json
import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affect import AffectError
from affect.data.loading import DataConfig, read_corpus
from affect.text.csv_output import write_csv

HEADER = ["file", "label", "speaker"]
ROWS = [[f"{n}.wav", ("anger", "neutral")[n % 2], f"{n // 2:02}"] for n in range(8)]
CLEAN = pd.DataFrame(ROWS, columns=HEADER)


def read(path, **settings):
    return read_corpus(DataConfig(str(path), **settings))


def rows_of(path, **settings):
    return read(path, **settings).table[HEADER].to_numpy().tolist()


@pytest.fixture
def save(tmp_path):
    def with_columns(**columns):
        CLEAN.assign(**columns).to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return with_columns


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


FORMATS = {
    "t.jsonl": lambda path: CLEAN.to_json(path, orient="records", lines=True),
    "t.json": lambda path: CLEAN.to_json(path, orient="records", indent=2),
    "t.parquet": CLEAN.to_parquet,
    "indexed.parquet": CLEAN.set_index("file").to_parquet,
    "t.txt": lambda path: CLEAN.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "row-numbers.csv": CLEAN.to_csv,
    "pasted.csv": lambda path: path.write_text(
        CLEAN[:4].to_csv(index=False) + CLEAN[4:].to_csv(index=False)
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats_read_alike(tmp_path, name):
    FORMATS[name](tmp_path / name)
    assert rows_of(tmp_path / name) == ROWS


def test_a_bad_json_line_is_named(tmp_path):
    (tmp_path / "t.jsonl").write_text(json.dumps({"file": "a", "label": "x"}) + "\n\n{'file'\n")
    with pytest.raises(AffectError, match="line 3 is not a JSON object"):
        read(tmp_path / "t.jsonl")


def test_every_sheet_is_read_or_counted(tmp_path, caplog):
    later = [["Emotion", "Path", "Speaker ID"], *([b, a, c] for a, b, c in ROWS[4:])]
    path = workbook(tmp_path / "t.xlsx", notes=[["a"], ["b"]], May=[HEADER, *ROWS[:4]], June=later)
    assert rows_of(path) == ROWS
    assert "'notes' (2 rows)" in caplog.text
    workbook(path, May=[HEADER, *ROWS], June=[HEADER, ROWS[1]])
    with pytest.raises(AffectError, match="'June' row 2: repeats the clip of 'May' row 3"):
        read(path)


def test_sheets_may_be_the_split(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Train=[HEADER, *ROWS[:6]], Test=[HEADER, *ROWS[6:]])
    assert read(path).column("split").tolist() == ["train"] * 6 + ["test"] * 2


def test_an_error_cell_matters_only_where_its_value_does(tmp_path):
    noted = [[*HEADER, "note"], *([*row, "#N/A"] for row in ROWS)]
    assert rows_of(workbook(tmp_path / "t.xlsx", a=noted)) == ROWS
    noted[2][1] = "#REF!"
    with pytest.raises(AffectError, match=r"row 3: the label is missing \('#REF!'\)"):
        read(workbook(tmp_path / "t.xlsx", a=noted))


@pytest.mark.parametrize("quotes", [{2: '"No'}, {2: '"No', 5: 'she said"'}, {6: '"', 7: "x"}])
def test_an_open_quote_swallows_no_rows(tmp_path, quotes):
    rows = [[*HEADER, "text"], *([*row, quotes.get(n, "hi")] for n, row in enumerate(ROWS))]
    for name, delimiter in (("t.tsv", "\t"), ("t.csv", ",")):
        (tmp_path / name).write_text("\n".join(map(delimiter.join, rows)))
    assert rows_of(tmp_path / "t.tsv") == ROWS
    with pytest.raises(AffectError, match=f"line {min(quotes) + 2}: a quote is not closed"):
        read(tmp_path / "t.csv")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from(["a", '"', ", ", "\n", "é"])), min_size=8, max_size=8),
    st.sampled_from(",;\t"),
)
def test_well_quoted_text_comes_back(tmp_path_factory, pieces, delimiter):
    texts, path = ["".join(text) for text in pieces], tmp_path_factory.mktemp("t") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([*row, text] for row, text in zip(ROWS, texts, strict=True))
        csv.writer(file, delimiter=delimiter).writerows([[*HEADER, "text"], *rows])
    assert read(path).column("text").tolist() == [text.strip() for text in texts]


def test_spellings_of_one_emotion_are_one_class(save):
    labels = ["anger", "neutral", "angry", "Neutral.", "anger", "neutral", "ANG", "neutral"]
    manifest = read(save(label=labels, votes_angry=2, votes_neutral=1))
    assert manifest.targets().tolist() == [0, 1] * 4
    assert manifest.classes == ("anger", "neutral")
    assert manifest.column("votes_anger").tolist() == [2] * 8
    both = save(label=["joy", "happiness"] * 4)
    assert read(both, classes="joy,happiness").targets().tolist() == [0, 1] * 4


def test_an_id_that_became_a_float_is_the_same_speaker(save):
    path = save(speaker=["11", "11.0", "03", "3.0", "7", "007", "1.1", "1.10"])
    assert read(path).column("speaker").tolist() == [
        "11",
        "11",
        "03",
        "03",
        "7",
        "007",
        "1.1",
        "1.10",
    ]


@pytest.mark.parametrize("missing", ["NA", "n/a", "NaN", "NULL", "?"])
def test_a_missing_label_is_no_class(save, missing, caplog):
    path = save(label=[missing, *CLEAN["label"][1:]])
    with pytest.raises(AffectError, match="row 2: the label is missing"):
        read(path)
    assert rows_of(path, classes="anger,neutral") == ROWS[1:]
    assert "Left out 1 clips" in caplog.text
    assert "negative" in read(path, rename=f"{missing}=negative").classes
    blind = save(label=[missing, *CLEAN["label"][1:]], split=["test"] * 2 + ["train"] * 6)
    assert read(blind).targets()[:2].tolist() == [-1, 1]


def test_a_missing_speaker_is_no_person(save):
    path = save(speaker=["NA", *CLEAN["speaker"][1:]])
    with pytest.raises(AffectError, match="row 2: the speaker is missing"):
        read(path)
    assert read(path, speaker_pattern=r"\d").column("speaker")[:2].tolist() == ["0", "00"]


@pytest.mark.parametrize(("on_disk", "in_table"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_stored(save, tmp_path, on_disk, in_table):
    files = [f"Tön/é{file}" for file in CLEAN["file"]]
    paths = [tmp_path / unicodedata.normalize(on_disk, file) for file in files]
    paths[0].parent.mkdir()
    for path in paths:
        path.touch()
    manifest = read(save(file=[unicodedata.normalize(in_table, file) for file in files]))
    assert all(
        path.samefile(found) for path, found in zip(paths, manifest.column("path"), strict=True)
    )


def test_the_channel_is_part_of_the_clip(save):
    path = save(file="a.wav", channel=["0", "Right", "", "2.0", "3", "4", "5", "6"])
    assert read(path).table["channel"].fillna(-1).tolist() == [0, 1, -1, 2, 3, 4, 5, 6]
    with pytest.raises(AffectError, match="row 3: repeats the clip of row 2"):
        read(save(file=["a.wav", "./a.wav"] * 4, channel=["left", "0"] * 4))


def test_another_kind_of_channel_or_group_can_stay_a_slice(save):
    path = save(channel="phone", group=["x", ""] * 4)
    with pytest.raises(AffectError, match=r"(?s)row 2: channel 'phone'.*data.columns=channel=none"):
        read(path)
    assert read(path, columns="channel=none").column("group").tolist() == ["x", ""] * 4
    manifest = read(path, columns="channel=none,group=none")
    assert manifest.slices == ["other_channel", "other_group"]
    assert manifest.table["channel"].isna().all()
    assert not manifest.has("group")


def test_a_timelines_csv_is_read_wherever_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    for name in ("call.wav", "+4930123.wav"):
        (tmp_path / name).touch()
    shared = {"start": 0.5, "end": 2.0, "prediction": "anger", "p_anger": 0.9}
    for path, file in (("out/t.csv", "call.wav"), ("t.csv", "+4930123.wav")):
        records = [
            {"file": file, "channel": n, **shared, "label": label, "speaker": str(n)}
            for n, label in enumerate(["anger", "neutral"])
        ]
        with open(path, "w") as out:
            write_csv(out, list(records[0]), records)
        clips = read(path).table[["path", "channel", "start", "end"]].to_numpy().tolist()
        assert clips == [[str(tmp_path / file), n, 0.5, 2.0] for n in (0, 1)]
