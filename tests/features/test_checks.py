import shutil
from pathlib import Path

import numpy as np
import pytest

import affect
from affect.audio import decode
from affect.data.corpora.synthetic import write_wav
from affect.report.data_summary import krippendorff_alpha


def test_krippendorffs_own_example():
    # "Computing Krippendorff's Alpha-Reliability" (2011): four observers, twelve units, 0.743.
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    votes = np.array([[unit.count(value) for value in "12345"] for unit in units], float)
    assert krippendorff_alpha(votes) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(np.zeros((3, 0))) is None


def test_clean_data_is_described(run_cli, iemocap):
    status, printed, _ = run_cli("check", iemocap)
    assert status == 0
    for fact in ("80 clips", "10, with 8 to 8", "16000 Hz (80)", "alpha 0.", "No problems found"):
        assert fact in printed


@pytest.fixture
def flawed(rows, tmp_path):
    """Rows with faults that only warn."""
    speech = decode(Path(rows[0]["file"]))[0]
    write_wav(tmp_path / "silent.wav", 0 * speech)
    write_wav(tmp_path / "silent too.wav", 0 * speech)
    write_wav(tmp_path / "loud.wav", 50 * speech)
    # The same samples in a file that differs.
    (tmp_path / "copy.wav").write_bytes(Path(rows[0]["file"]).read_bytes() + b"JUNK\0\0\0\0")
    return [
        *rows,
        rows[0] | {"file": "silent.wav"},
        rows[-1] | {"file": "silent too.wav"},
        rows[0] | {"file": "loud.wav", "label": "rare"},
        rows[0] | {"file": "copy.wav", "label": "neutral"},
    ]


def test_warnings(run_cli, flawed, write_table, tmp_path):
    table = write_table(flawed)
    status, printed, _ = run_cli("check", table)
    sections = {part.split("\n")[0]: part for part in printed.split("\n\n")[2:]}
    assert status == 0
    assert len(sections) == 4
    assert "silent too.wav" in sections["Warning: silent clips (2)"]
    assert "(anger) = copy.wav (neutral)" in printed
    assert "loud.wav" in sections["Warning: clipped audio, over 0.1% at full scale (1)"]
    assert "rare: 100% from speaker 1F" in printed

    quick = ["split.folds=2", "trainer.max_epochs=1", "--out", tmp_path / "run"]
    status, _, errors = run_cli("train", "lstm", "--data", table, *quick)
    assert status == 0
    assert errors.count("warning: silent clips (2)") == 1


def test_every_unreadable_file_is_listed_at_once(run_cli, rows, write_table, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    table = write_table([*rows, rows[0] | {"file": "text.wav"}, rows[0] | {"file": "gone.wav"}])
    for command in (["check", table], ["train", "lstm", "--data", table]):
        status, *output = run_cli(*command)
        assert status == 1
        assert all(name in "".join(output) for name in ("text.wav", "gone.wav"))


def test_a_copy_across_the_split_stops_training(run_cli, flawed, write_table):
    flawed[-1]["speaker"] = "5M"
    table = write_table([row | {"fold": row["speaker"][0]} for row in flawed])
    status, printed, _ = run_cli("check", table)
    assert status == 1
    assert "STOPS TRAINING: the same audio on two sides" in printed
    with pytest.raises(affect.AffectError, match=r"(?s)two sides.*copy\.wav"):
        affect.train("lstm", table)


def test_a_speaker_across_the_split(run_cli, rows, write_table):
    table = write_table(
        [row | {"split": "test" if n < 2 else "train"} for n, row in enumerate(rows)]
    )
    status, printed, _ = run_cli("check", table)
    assert status == 1
    assert "1F: test, train" in printed


@pytest.mark.parametrize(("test_start", "status"), [(0.05, 1), (0.19, 0)])
def test_overlapping_segments_across_the_split(run_cli, rows, write_table, test_start, status):
    spans = {"train": (0, 0.2), "test": (test_start, 0.39)}
    segments = [
        {"file": row["file"], "label": row["label"], "split": part, "start": start, "end": end}
        for row in rows[:4]
        for part, (start, end) in spans.items()
    ]
    assert run_cli("check", write_table(segments))[0] == status


@pytest.mark.parametrize(("module", "status"), [("compare", 0), ("generic", 1)])
def test_check_and_training_split_by_one_rule(run_cli, rows, write_table, tmp_path, module, status):
    # The two training speakers share a clip, which leaks only if one of them validates.
    shutil.copy(rows[0]["file"], tmp_path / "copy.wav")
    rows = [*rows, rows[0] | {"file": "copy.wav", "speaker": "1M"}]
    parts = {"1F": "train", "1M": "train", "2F": "devel"}
    table = write_table([r | {"split": parts[r["speaker"]]} for r in rows if r["speaker"] in parts])
    settings = f"data.module={module}", "split.validation=0.3"
    training = "train", "lstm", "--data", table, "--out", tmp_path / "run", "trainer.max_epochs=1"
    checked, trained = run_cli("check", table, *settings), run_cli(*training, *settings)
    assert (checked[0], trained[0]) == (status, status)
    if status:
        assert "the same audio on two sides" in checked[1]
        assert "the same audio on two sides" in trained[2]
    else:
        assert "also chosen" in trained[1]
