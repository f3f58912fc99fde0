import io

import pandas as pd
import pytest

from affect import AffectError
from affect.data.loading import DataConfig
from affect.data.tables import table
from affect.text.csv_output import write_csv

CLEAN = """\
file,label,speaker,start,end,votes_no,room
a/é.wav,no,007,0.5,1.25,3,NA
a/b.wav,None,7,,,1,hall
c.wav,no,7,,,0,hall
"""
AS_PEOPLE_SAVE_IT = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25"),
    "title and empty rows": "My study, 2026\n\n" + CLEAN.replace("hall\n", "hall\n,,,,,,\n\n"),
    "spaces and capitals": CLEAN.replace("file,label", " File , LABEL").replace(",no,7", ", No ,7"),
    "windows paths": CLEAN.replace("a/", "a\\"),
    "other usual names": CLEAN.replace("file,label,speaker", "Filename,Emotion,Speaker ID"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
}


def read_table(path, **settings):
    return table.read_table(path, DataConfig(**settings))


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8", **settings):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", **settings)

    return write_and_read


def test_text_stays_text(read, tmp_path):
    manifest = read(CLEAN)
    first = manifest.table.iloc[0]
    assert manifest.classes == ("None", "no")
    assert (first.file, first.path) == ("a/é.wav", str(tmp_path / "a/é.wav"))
    assert (first.speaker, first.start, first.end, first.room) == ("007", 0.5, 1.25, "NA")
    assert manifest.column("votes_no").tolist() == [3, 1, 0]


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_saved_forms_read_alike(read, form):
    tables = [read(text).table.drop(columns="file") for text in (AS_PEOPLE_SAVE_IT[form], CLEAN)]
    pd.testing.assert_frame_equal(*tables)


def test_xlsx(read, tmp_path):
    sheet = pd.read_csv(
        io.StringIO(CLEAN), dtype={"speaker": str}, na_values="", keep_default_na=False
    )
    sheet.to_excel(tmp_path / "t.xlsx", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx").table, read(CLEAN).table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs the columns file and label"),
        ("name,mood\na,b", "starts with name, mood"),
        ("file,label\n", "no utterances"),
        ("file,label,Label\na,b,c", "more than one 'label'"),
        ("path,wav,label\na,b,c", "file could be in 'path' or 'wav'.*data.columns=file=NAME"),
        ("file,label\na,b,c", "row 2: more cells"),
        ("file,label\na,x\nb,\n,y", "(?s)row 3: the label is empty.*row 4: the file is empty"),
        ("file,label,speaker\na,x,1\nb,y,", "row 3: the speaker is empty"),
        ("file,label\na,x\na,y", "row 3: repeats the clip of row 2"),
        ("file,label,start,end\na,x,2,1", "row 2: end 1 is not after"),
        ("file,label,start\na,x,soon", "row 2: start 'soon' is not a time"),
        ("file,label,split\na,x,eval", "row 2: split 'eval'"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(AffectError, match=message):
        read(text)


def test_another_encoding_is_refused_not_garbled(read):
    with pytest.raises(AffectError, match="UTF-8"):
        read(CLEAN, "cp1252")


def test_formulas_are_written_as_text():
    out, values = io.StringIO(), ["=1+1", "@a", "-1", "-x", "a=b", -0.5, float("nan")]
    write_csv(out, ["v", "n"], [{"v": value, "n": 0} for value in values])
    written = [line.removesuffix(",0") for line in out.getvalue().splitlines()[1:]]
    assert written == ["'=1+1", "'@a", "-1", "'-x", "a=b", "-0.5", ""]


def test_the_usual_name_wins_over_another_that_stays_a_slice(read):
    row = read("file,emotion,label\na.wav,joy,positive").table.iloc[0]
    assert (row.label, row.emotion) == ("positive", "joy")


def test_overrides_name_columns_and_the_audio_folder(read, tmp_path):
    (tmp_path / "audio").mkdir()
    named = {"columns": "file=Clip,label=my mood,start=onset", "audio_folder": f"{tmp_path}/audio"}
    row = read("clip,My Mood,label,onset\na.wav,joy,7,2", **named).table.iloc[0]
    assert (row.path, row.label) == (str(tmp_path / "audio/a.wav"), "joy")
    assert (row.start, row.other_label) == (2, "7")
    with pytest.raises(AffectError, match="no column 'who'"):
        read(CLEAN, columns="speaker=who")
    with pytest.raises(AffectError, match="Did you mean 'label'"):
        read(CLEAN, columns="lable=mood")


def test_a_formula_that_was_never_calculated_is_not_an_empty_cell(tmp_path):
    rows = {"file": ["a.wav", "b.wav"], "label": ["x", "y"], "start": 1, "end": "=C2+1"}
    pd.DataFrame(rows).to_excel(tmp_path / "sums.xlsx", index=False)
    with pytest.raises(AffectError, match="never calculated"):
        table.read_table(tmp_path / "sums.xlsx", DataConfig())
