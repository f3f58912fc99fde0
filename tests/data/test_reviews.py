"""Tables of corrections, and their folds."""

import shutil

import pytest

from affect import AffectError
from affect.data.combine import speaker_identities
from affect.data.loading import DataConfig, read_corpus
from affect.data.splits import SplitConfig, make_split, moves_with_split_seed
from affect.workflows.analyse.tables import Tables


def read(*paths, **settings):
    return read_corpus(DataConfig(**settings).with_paths(*paths))


def without(column, rows):
    return [{name: cell for name, cell in row.items() if name != column} for row in rows]


@pytest.fixture
def reviewed(tmp_path):
    """Seven calls that are all called `call.wav`, with four rows each."""
    rows = []
    for number in range(7):
        (file := tmp_path / f"audio/{number}/call.wav").parent.mkdir(parents=True)
        file.touch()
        for turn, label in enumerate(["anger", "neutral", "neutral", "anger"]):
            who = {"file": str(file), "channel": turn % 2, "party": ["agent", "caller"][turn % 2]}
            rows.append(
                who | {"start": turn, "end": turn + 1, "label": label, "prediction": "fear"}
            )
    return rows


@pytest.mark.parametrize("columns", [None, "label=prediction"])
def test_a_timelines_predictions_are_not_labels(reviewed, write_table, columns):
    with pytest.raises(AffectError, match="holds a model's predictions, not labels"):
        read(write_table(without("label", reviewed)), columns=columns)


def test_rows_without_a_label_are_left_out_and_counted(reviewed, write_table, caplog):
    manifest = read(write_table(reviewed[:2] + [row | {"label": ""} for row in reviewed[2:]]))
    assert manifest.column("label").tolist() == ["anger", "neutral"]
    assert "left out 26 row(s) that nobody reviewed" in caplog.text


def test_folds_go_by_call_and_do_not_claim_to_be_speaker_independent(reviewed, write_table):
    manifest = read(write_table(reviewed))
    split, calls = make_split(manifest, SplitConfig()), manifest.column("path")
    assert split.protocol.startswith("5 folds by call, NOT speaker-independent")
    assert moves_with_split_seed(split.protocol)
    for fold in split.folds:
        parts = [set(calls[rows]) for rows in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, parts)) == len(set().union(*parts)) == 7
    assert not any(speaker_identities(manifest))
    assert not moves_with_split_seed(make_split(manifest, SplitConfig(folds=7)).protocol)


@pytest.mark.parametrize(
    ("extra", "protocol"),
    [
        (lambda n: {"fold": n // 16}, "the table's 2 folds, NOT speaker-independent"),
        (lambda n: {"speaker": ["anna", ""][n % 2]}, "5 folds by call, NOT speaker-independent"),
        (lambda n: {"speaker": n // 2}, "5 speaker-independent folds"),
    ],
)
def test_only_a_speaker_for_every_row_makes_folds_independent(
    reviewed, write_table, extra, protocol
):
    manifest = read(write_table([row | extra(n) for n, row in enumerate(reviewed)]))
    assert make_split(manifest, SplitConfig()).protocol.startswith(protocol)


def test_one_call_is_split_by_segment_and_says_so(reviewed, write_table):
    split = make_split(read(write_table(reviewed[:4])), SplitConfig())
    assert split.protocol == "4 random folds, NOT speaker-independent, calls NOT kept whole"


def test_corrections_join_data_that_has_speakers(reviewed, rows, write_table):
    manifest = read(write_table(reviewed, "calls.csv"), write_table(rows))
    assert "NOT speaker-independent" in make_split(manifest, SplitConfig()).protocol
    assert list(map(bool, speaker_identities(manifest))) == [False] * 28 + [True] * 80


def test_a_folder_of_corrections_is_one_data_set(reviewed, write_table, tmp_path):
    write_table(reviewed[:2], "a.csv")
    write_table(reviewed[:8], "a (1).csv")
    write_table(without("label", reviewed), "segments.csv")
    (tmp_path / "other.wav").touch()
    (tmp_path / "other.txt").write_text("1\t2\tcaller (channel 1): fear\n")
    assert len(read(tmp_path)) == 9
    write_table([reviewed[0] | {"label": "fear"}], "b.csv")
    with pytest.raises(AffectError, match=r"'b' row 2: repeats the clip of 'a \(1\)' row 2"):
        read(tmp_path)


def test_recordings_that_moved_are_found_in_their_new_folder(reviewed, write_table, tmp_path):
    moved = shutil.move(tmp_path / "audio", tmp_path / "moved")
    paths = read(write_table(reviewed), audio_folder=str(moved)).column("path")
    assert paths.tolist() == [row["file"].replace("/audio/", "/moved/") for row in reviewed]
    # One namesake does not stand for seven recordings.
    assert read(write_table(reviewed), audio_folder=f"{moved}/0").column("path")[0] != paths[0]


def test_a_calls_own_columns_do_not_label_its_segments(reviewed, write_table):
    assert Tables((), (), False, ("Label",)).users_columns == {"Label": "other_Label"}
    rows = enumerate(without("label", reviewed))
    table = write_table([row | {"category": ["billing", "cards"][n // 16]} for n, row in rows])
    with pytest.raises(AffectError, match="holds a model's predictions, not labels"):
        read(table)
    assert read(table, columns="label=category").classes == ("billing", "cards")
