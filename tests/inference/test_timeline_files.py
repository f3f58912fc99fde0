"""Audacity labels and TextGrids, on their way out and back in."""

import subprocess

import numpy as np
import pytest
import soundfile

from affect import AffectError
from affect.data.loading import DataConfig, read_corpus
from affect.inference.prediction import Prediction
from affect.inference.timeline.rows import Timeline

HOSTILE = '</script><b id="x">"a"\t=1\n'
MIX = -1
# What a reviewer does in Praat: confirm one label, change another and move its start.
PRAAT_EDITS = """Read from file: "call.TextGrid"
Set interval text: 1, 2, "Ärger"
Insert boundary: 3, 9.5
Set interval text: 3, 3, "Freude"
Insert interval tier: 1, "words"
Set interval text: 1, 1, "so it's ""late"" ! 12"
Insert point tier: 1, "beeps"
Insert point: 1, 1e-5, "beep"
"""


@pytest.fixture
def timeline(tmp_path):
    soundfile.write(file := tmp_path / "call.wav", np.zeros((13 * 8000, 2)), 8000)
    turns = [
        (0, 0, 0.0, HOSTILE),
        (0, 0, 2.0, "Ärger"),
        (0, 1, 5.0, None),
        (1, "A: b", 9.0, "Ärger"),
    ]
    rows = [
        Prediction(str(file), channel, start, start + 2, party, prediction=label, probabilities={})
        for channel, party, start, label in turns
    ]
    return Timeline(str(file), 13.0, (HOSTILE, "Ärger"), rows)


@pytest.fixture
def praat(program, tmp_path):
    def run(script):
        (tmp_path / "run.praat").write_text(script, "utf-8")
        options = ["--utf8", "--no-pref-files", "--run", tmp_path / "run.praat"]
        return subprocess.check_output([program("praat_nogui"), *options]).decode()

    return run


def clips(path, **settings):
    table = read_corpus(DataConfig(str(path), **settings)).table.fillna({"channel": MIX})
    return table[["channel", "party", "start", "end", "label"]].to_numpy().tolist()


def test_audacity_labels_mark_every_label_as_not_reviewed(timeline, tmp_path):
    timeline.save(tmp_path / "call.txt")
    lines = [line.split("\t") for line in (tmp_path / "call.txt").read_text("utf-8").splitlines()]
    assert [len(line) for line in lines] == [3] * 4
    assert lines[2:] == [
        ["5.000000", "7.000000", "party 1 (channel 0): ?"],
        ["9.000000", "11.000000", "A: b (channel 1): Ärger?"],
    ]


def test_praat_reads_the_textgrid(timeline, tmp_path, praat):
    timeline.save(tmp_path / "call.TextGrid")
    listed = praat('Read from file: "call.TextGrid"\nList: "no", 1, "yes", "no"\n')
    assert [line.split("\t") for line in listed.strip().splitlines()[1:]] == [
        ["0", "party 0 (channel 0)", '</script><b id="x">"a" =1 ?', "2.0"],
        ["2.0", "party 0 (channel 0)", "Ärger?", "4.0"],
        ["5.0", "party 1 (channel 0)", "?", "7.0"],
        ["9.0", "A: b (channel 1)", "Ärger?", "11.0"],
    ]


@pytest.mark.parametrize("name", ["call.txt", "call.TextGrid"])
def test_a_file_that_nobody_edited_has_no_labels(timeline, tmp_path, name):
    timeline.save(tmp_path / name)
    for data in (tmp_path / name, tmp_path):
        with pytest.raises(AffectError, match="none of its 4 rows has been reviewed"):
            clips(data)


@pytest.mark.parametrize("form", ["text", "short text"])
def test_a_textgrid_that_praat_edited_comes_back(timeline, tmp_path, praat, caplog, form):
    timeline.save(path := tmp_path / "call.TextGrid")
    praat(f'{PRAAT_EDITS}Save as {form} file: "call.TextGrid"\n')
    assert path.read_bytes().startswith(b"\xfe\xff")
    assert clips(path) == [[0, "0", 2, 4, "Ärger"], [1, "A: b", 9.5, 11, "Freude"]]
    assert "left out 3 row(s) that nobody reviewed" in caplog.text
    assert "left out the tiers 'beeps', 'words'" in caplog.text


def test_a_textgrid_that_is_binary_or_cut_short_is_refused(timeline, tmp_path, praat):
    timeline.save(path := tmp_path / "call.TextGrid")
    whole = path.read_bytes()
    praat('Read from file: "call.TextGrid"\nSave as binary file: "call.TextGrid"\n')
    for data in (path.read_bytes(), whole[:-40], whole.replace(b"size = 3\n", b"size = 2\n"), b""):
        path.write_bytes(data)
        with pytest.raises(AffectError, match=r"Save as text file"):
            clips(path)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_edited_audacity_labels_come_back(timeline, tmp_path, caplog, encoding, newline):
    timeline.save(path := tmp_path / "call.txt")
    text = path.read_text("utf-8").replace("1): Ärger?", "1): Ärger").replace("0): ?", "0):Freude")
    added = [
        "\\\t100.000000\t3000.000000",
        "7,250000\t8,000000\tparty 1: Freude",
        "11.000000\t12.000000\tFreude",
        "12.000000\t12.000000\ta point",
        "12.000000\t13.000000\t",
    ]
    path.write_text(text + "\n".join(added), encoding, newline=newline)
    assert clips(path) == [
        [0, "1", 5, 7, "Freude"],
        [1, "A: b", 9, 11, "Ärger"],
        [0, "1", 7.25, 8, "Freude"],
        [MIX, "", 11, 12, "Freude"],
    ]
    assert "left out 3 row(s) that nobody reviewed" in caplog.text
    assert "left out 1 label(s) that mark a point" in caplog.text


def test_labels_find_the_recording_of_their_name(timeline, tmp_path):
    (tmp_path / "labels").mkdir()
    (path := tmp_path / "labels/call.txt").write_text("0\t1\tanger\n1\t2\tneutral\n")
    with pytest.raises(AffectError, match=r"no recording called 'call'.*data.audio_folder"):
        clips(path)
    config = DataConfig(str(path), audio_folder=str(tmp_path))
    assert set(read_corpus(config).column("path")) == {timeline.file}
    (tmp_path / "call.mp3").touch()
    with pytest.raises(AffectError, match="fits several recordings"):
        read_corpus(config)
    assert len(clips(path.rename(tmp_path / "call.wav.txt"))) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\t1\tchannel 0: anger\n", "did not mark the labels that nobody reviewed"),
        ("0\t1\tanger\n\nneutral\n", "line 3: expected a start, an end and a label"),
        ("0\t1\tanger\n3\t2\tneutral\n", "row 2: end 2 is not after the start"),
    ],
)
def test_bad_labels_are_named(timeline, tmp_path, text, message):
    (tmp_path / "call.txt").write_text(text)
    with pytest.raises(AffectError, match=message):
        clips(tmp_path / "call.txt")


@pytest.mark.parametrize(
    ("times", "warns"),
    [
        ((0.0, 2.464, 3.296, 13.0), True),
        ((0.113379, 2.461315, 3.297234, 5.123447), False),
        ((0, 4, 8, 12), False),
    ],
)
def test_one_partys_unmarked_predictions_get_a_warning(timeline, tmp_path, caplog, times, warns):
    (tmp_path / "call.txt").write_text("{:f}\t{:f}\tanger\n{:f}\t{:f}\tfear\n".format(*times))
    assert len(clips(tmp_path / "call.txt")) == 2
    assert ("as affect 0.3 saved" in caplog.text) == warns


def test_a_label_that_is_confirmed_in_several_formats_counts_once(timeline, tmp_path):
    for path in (tmp_path / "call.txt", tmp_path / "call.TextGrid"):
        timeline.save(path)
        path.write_text(path.read_text("utf-8").replace("Ärger?", "Ärger"), "utf-8")
    (tmp_path / "corrections.csv").write_text(
        "file,channel,party,start,end,label,prediction\n"
        f"{timeline.file},0,0,2,4,Ärger,Ärger\n{timeline.file},0,1,5,7,Freude,\n",
        "utf-8",
    )
    assert [start for _, _, start, _, _ in clips(tmp_path)] == [2, 5, 9]
