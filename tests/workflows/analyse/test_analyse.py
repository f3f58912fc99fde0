import csv
import os
import shutil
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import soundfile
from waiting import wait_until

import affect
from affect.errors import AffectError
from affect.inference.predictor import Predictor
from affect.storage import exclusive

TABLES = ("calls.csv", "parties.csv", "segments.csv")


def read(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tables(out):
    return [(out / name).read_text() for name in TABLES]


@pytest.fixture
def folder(sentences, tmp_path):
    """Three short calls with a party on each channel."""
    (folder := tmp_path / "recordings").mkdir()
    for number in range(3):
        turns = [np.outer(np.pad(sentences[number + n], 8000), np.eye(2)[n]) for n in (0, 1)]
        soundfile.write(folder / f"{number}.wav", np.concatenate(turns), 16000)
    return folder


def test_every_recording_gets_a_row_and_the_segments_are_the_timelines(
    folder, model, run_cli, tmp_path
):
    soundfile.write(folder / "quiet.wav", np.zeros(8000), 8000)
    (folder / "broken.wav").write_text("no audio")
    (folder / "2.wav").write_bytes((folder / "2.wav").read_bytes()[:-8000])
    out, options = tmp_path / "out", ["--model", model, "--priors", "anger=0.7"]
    status, printed, errors = run_cli("analyse", folder, "--out", out, *options)
    assert status == 0
    assert "5 call(s): 3 ok, 1 silent, 1 unreadable" in printed
    assert "broken.wav: cannot be read as audio" in errors

    calls, parties = read(out / "calls.csv"), read(out / "parties.csv")
    assert [call["status"] for call in calls] == ["ok", "ok", "ok", "silent", "unreadable"]
    assert [call["rank"] for call in calls] == ["1", "2", "3", "", ""]
    assert [call["score"] for call in calls] == sorted((c["score"] for c in calls), reverse=True)
    for call in calls[:3]:
        own = [float(party["score"]) for party in parties if party["file"] == call["file"]]
        assert (len(own), max(own)) == (2, float(call["score"]))
        assert (out / call["page"]).is_file()
        assert ("cut short" in call["problem"]) == call["file"].endswith("2.wav")

    files = [call["file"] for call in calls[:3]]
    expected = run_cli("predict", *files, "--timeline", "--format", "csv", *options)[1]
    rows = zip(read(out / "segments.csv"), csv.DictReader(expected.splitlines()), strict=True)
    for ours, theirs in rows:
        assert list(ours) == list(theirs)
        assert list(ours.values())[:6] == list(theirs.values())[:6]
        assert float(ours["p_anger"]) == pytest.approx(float(theirs["p_anger"]), abs=1e-4)


def test_a_second_run_does_only_what_is_new_changed_or_damaged(folder, model, caplog):
    out = folder / "inside"

    def analyse():
        return affect.analyse(model, folder, out, copy_audio=True)

    first, before = analyse(), tables(out)
    assert (first.analysed, analyse().analysed, tables(out)) == (3, 0, before)

    (out / first.calls[0]["page"]).unlink()
    (out / first.calls[1]["page"]).with_suffix(".json").write_text("{")
    assert (analyse().analysed, tables(out)) == (2, before)

    shutil.copy(folder / "0.wav", folder / "1.wav")
    (folder / "2.wav").rename(folder / "3.wav")
    (out / "calls/mine.csv").touch()
    assert analyse().analysed == 2
    assert "The pages of 1 are removed" in caplog.text
    assert {path.name[0] for path in (out / "calls").iterdir()} == {"0", "1", "3", "m"}
    affect.analyse(model, folder, folder.parent / "fresh")
    assert tables(out) == tables(folder.parent / "fresh")


def test_other_settings_reuse_nothing_and_another_ranking_reuses_all(folder, model, tmp_path):
    out, mine = tmp_path / "out", shutil.copytree(model, tmp_path / "mine")
    affect.analyse(mine, folder, out)
    assert affect.analyse(mine, folder, out, negative="sadness").analysed == 0
    assert affect.analyse(mine, folder / "0.wav", out).analysed == 0
    assert affect.analyse(mine, folder, out).analysed == 0
    (mine / "model.json").write_text((mine / "model.json").read_text().replace("happiness", "joy"))
    assert affect.analyse(mine, folder, out).analysed == 3
    options = {}
    for name, value in [("priors", "neutral=0.9"), ("parties", "agent,caller"), ("only", "caller")]:
        options[name] = value
        assert affect.analyse(mine, folder, out, **options).analysed == 3

    assert {call["party"] for call in read(out / "calls.csv")} == {"caller"}
    for name, column in [("parties.csv", "score"), ("segments.csv", "p_anger")]:
        labelled = {(row["party"], bool(row[column])) for row in read(out / name)}
        assert labelled == {("agent", False), ("caller", True)}


def test_a_call_that_does_not_fit_the_options_gets_a_row(folder, model, run_cli, tmp_path):
    arguments = ["analyse", folder, "--model", model, "--out", tmp_path / "out"]
    assert run_cli(*arguments, "--parties", "channels", "--only", "5")[0] == 0
    assert {call["status"] for call in read(tmp_path / "out/calls.csv")} == {"unlabelled"}
    (tmp_path / "who.rttm").write_text("SPEAKER 0 1 0.5 2.0 <NA> <NA> agent <NA> <NA>\n")
    assert run_cli(*arguments, "--parties", tmp_path / "who.rttm")[0] == 1
    calls = read(tmp_path / "out/calls.csv")
    assert [call["status"] for call in calls] == ["ok", "failed", "failed"]
    assert "has no turns of the recording '1'" in calls[1]["problem"]


def test_a_call_that_fails_stops_no_other_and_is_tried_again(folder, model, tmp_path):
    out, timeline = tmp_path / "out", Predictor.timeline

    def fail_on_one(predictor, audio, *options):
        if audio.file.endswith("1.wav"):
            raise MemoryError
        return timeline(predictor, audio, *options)

    with patch.object(Predictor, "timeline", fail_on_one):
        calls = affect.analyse(model, folder, out).calls
    assert [call["problem"] for call in calls] == ["", "", "MemoryError()"]
    assert affect.analyse(model, folder, out).analysed == 1


def test_killed_and_restarted_the_tables_are_the_same(folder, model, tmp_path):
    for number in range(3, 40):
        os.link(folder / f"{number % 3}.wav", folder / f"{number}.wav")
    out = tmp_path / "killed"
    command = [sys.executable, "-m", "affect", "analyse", folder, "--model", model, "--out", out]
    with subprocess.Popen(command) as running:
        wait_until(lambda: any(out.glob("calls/*.json")), 120)
        running.kill()
    assert 0 < affect.analyse(model, folder, out).analysed < 40
    affect.analyse(model, folder, tmp_path / "whole")
    assert tables(out) == tables(tmp_path / "whole")


def test_slurm_gives_the_same_tables(slurm, folder, model, run_cli, tmp_path):
    (folder / "broken.wav").write_text("no audio")
    arguments = ["analyse", folder, "--model", model, "--out"]
    assert run_cli(*arguments, tmp_path / "there", "--slurm", "slurm.memory_gb=1")[0] == 0
    assert any((tmp_path / "there/slurm").glob("*.out"))
    run_cli(*arguments, tmp_path / "here")
    assert tables(tmp_path / "there") == tables(tmp_path / "here")


def test_a_tables_columns_come_through_as_text(folder, model, write_table, tmp_path):
    cells = {"Agent ID": "007", "status": "closed", "=note": "=1+1", "class": "a", "category": "b"}
    table = write_table([{"Path": f"recordings/{n}.wav", **cells} for n in (0, 1, 9)])
    affect.analyse(model, table, tmp_path / "out")
    for name in TABLES:
        row = read(tmp_path / "out" / name)[0]
        assert list(row)[-5:] == ["Agent ID", "other_status", "'=note", "class", "category"]
        assert list(row.values())[-5:] == ["007", "closed", "'=1+1", "a", "b"]
    last = read(tmp_path / "out/calls.csv")[-1]
    assert (last["file"], last["status"]) == ("recordings/9.wav", "unreadable")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["recordings/0.wav", "./recordings/0.wav"], r"row 3: \./recordings/0\.wav is listed"),
        (["recordings/0.wav", ""], "row 3: the file is empty"),
        (["elsewhere/7.wav"], "none of the files"),
    ],
)
def test_a_bad_table_is_refused(files, message, folder, model, write_table, tmp_path):
    table = write_table([{"file": file, "agent": "a"} for file in files])
    with pytest.raises(AffectError, match=message):
        affect.analyse(model, table, tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["missing.wav"], "do not exist"),
        (["--only", "caller"], "no party is called 'caller'"),
        (["--negative", "angst"], "no such class"),
        (["--priors", "lots"], "priors are"),
        (["--language", "en"], "goes with --words"),
        (["slurm.minutes=5"], "goes with --slurm"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(options, message, folder, model, run_cli):
    out = folder.parent / "out"
    status, _, errors = run_cli("analyse", folder, "--model", model, "--out", out, *options)
    assert (status, message in errors, out.exists()) == (1, True, False)


def test_it_writes_only_to_a_folder_of_its_own(folder, model, tmp_path):
    (out := tmp_path / "site").mkdir()
    (out / "index.html").write_text("mine")
    with pytest.raises(AffectError, match="not the folder of an analysis"):
        affect.analyse(model, folder, out)
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
    with exclusive(tmp_path / "busy"), pytest.raises(AffectError, match="another command"):
        affect.analyse(model, folder, tmp_path / "busy")


def test_words_come_from_each_segments_own_channel(folder, model, tmp_path):
    out, tiny = tmp_path / "out", "openai/whisper-tiny"
    affect.analyse(model, folder / "0.wav", out, words="all", words_model=tiny)
    first, second = (row["words"].lower() for row in read(out / "segments.csv"))
    assert ("waiting" in first, "look" in second, "look" in first) == (True, True, False)

    call = affect.analyse(model, folder / "0.wav", out, words=True, words_model=tiny).calls[0]
    said = [row["words"] for row in read(out / "segments.csv") if row["words"]]
    assert said == [call["words"]]
    assert max(call["words"].split(), key=len) in (out / call["page"]).read_text()
    with pytest.raises(AffectError, match="--language is one of"):
        affect.analyse(model, folder, out, words="all", words_model=tiny, language="klingon")
