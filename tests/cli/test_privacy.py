"""No telemetry: a user's first commands contact nobody, and leave only two caches."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import affect

COMMANDS = """
import sys
from affect.cli import main

corpus, speech = sys.argv[1:]
settings = ["split.folds=2", "trainer.max_epochs=1"]
assert main(["train", "lstm", "--data", corpus, "--out", "run", *settings]) == 0
assert main(["predict", speech, "--model", "run", "--timeline"]) == 0
assert main(["export", "run", "model.onnx"]) == 0
"""
# The features, and matplotlib's list of fonts.
CACHES = ("home/.cache/affect/", "home/.cache/matplotlib/fontlist-")
# A network namespace with no route, so that a failure sends nothing either.
NO_NETWORK = ["unshare", "--map-root-user", "--net"]
# Native libraries do not go through Python's sockets.
TRACE = ["--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg"]


@pytest.fixture(scope="module")
def machine(program, iemocap, sentences, tmp_path_factory):
    """The folders `home` and `temp`, and the file `calls`, after the commands."""
    program("unshare")
    if subprocess.run([*NO_NETWORK, "true"], check=False).returncode:
        pytest.skip("this system allows no network namespace")
    root = tmp_path_factory.mktemp("machine")
    for name in ("home", "temp", "project"):
        (root / name).mkdir()
    soundfile.write(root / "speech.wav", sentences[0], 16000)
    # Nothing else is inherited: libraries keep quiet when they see CI's or pytest's variables.
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(Path(affect.__file__).parents[1]),
        "HOME": str(root / "home"),
        "TMPDIR": str(root / "temp"),
        "OMP_NUM_THREADS": "1",
    }
    traced = [*NO_NETWORK, program("strace"), *TRACE, "--output", root / "calls"]
    command = [*traced, sys.executable, "-c", COMMANDS, iemocap, root / "speech.wav"]
    subprocess.run(command, cwd=root / "project", env=environment, check=True)
    return root


def test_no_connection_is_attempted(machine):
    calls = (machine / "calls").read_text().splitlines()
    assert "exited with 0" in calls[-1]
    assert [call for call in calls if "AF_INET" in call] == []


def test_no_stray_file_is_left(machine):
    left = [*(machine / "home").rglob("*"), *(machine / "temp").rglob("*")]
    files = [path.relative_to(machine).as_posix() for path in left if path.is_file()]
    assert [file for file in files if not file.startswith(CACHES)] == []
