"""What a command's output may replace, and output that nobody reads."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import affect
from affect import AffectError
from affect.inference.prediction import Prediction
from affect.inference.timeline.rows import Timeline


@pytest.fixture
def recording(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.zeros(8000), 8000)
    return str(tmp_path / "call.wav")


def timeline(recording, label):
    row = Prediction(recording, 0, 0.1, 0.9, prediction=label, probabilities={label: 1})
    return Timeline(recording, 1.0, (label,), [row])


@pytest.mark.parametrize("name", ["call.txt", "call.TextGrid", "call.html"])
def test_only_an_unedited_timeline_is_replaced(recording, tmp_path, name):
    path = tmp_path / name
    path.touch()
    timeline(recording, "anger").save(path)
    timeline(recording, "fear").save(path)
    corrected = path.read_text().replace("fear", "joy")
    assert "joy" in corrected
    path.write_text(corrected)
    with pytest.raises(AffectError, match="force=True"):
        timeline(recording, "sadness").save(path)
    assert path.read_text() == corrected
    timeline(recording, "sadness").save(path, force=True)
    assert "sadness" in path.read_text()


@pytest.mark.parametrize(
    ("option", "name"), [("--labels", "a.txt"), ("--textgrid", "a.TextGrid"), ("--html", "a.html")]
)
def test_a_users_file_is_refused_before_the_model_loads(run_cli, recording, tmp_path, option, name):
    (tmp_path / name).write_text("Hello, how can I help?")
    status, _, errors = run_cli("predict", recording, option, tmp_path / name, "--model", "gone")
    assert (status, "--force" in errors) == (1, True)
    assert (tmp_path / name).read_text() == "Hello, how can I help?"


def test_force_replaces_any_file_but_the_recording(run_cli, model, recording, tmp_path):
    (tmp_path / "a.TextGrid").write_text("mine")
    command = ("predict", recording, "--model", model, "--force", "--textgrid")
    assert run_cli(*command, tmp_path / "a.TextGrid")[0] == 0
    assert "ooTextFile" in (tmp_path / "a.TextGrid").read_text()
    assert "the recording itself" in run_cli(*command, recording)[2]
    assert soundfile.info(recording).frames == 8000


@pytest.mark.parametrize("command", ["cache", "--help"])
def test_a_closed_pipe_ends_a_command_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [sys.executable, "-m", "affect", command],
        stdout=writing,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": ""},
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("function", "command"), [("load", "predict a.wav"), ("evaluate", "evaluate shipped --data a")]
)
def test_the_device_is_the_callers_choice(run_cli, monkeypatch, function, command):
    def stop(*_, device, **others):
        raise AffectError(f"on {device}")

    monkeypatch.setattr(affect, function, stop)
    assert run_cli(*command.split())[2] == "error: on auto\n"
    assert run_cli(*command.split(), "--device", "cpu")[2] == "error: on cpu\n"
