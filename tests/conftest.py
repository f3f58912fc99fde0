import csv
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import settings
from waiting import wait_until

import affect
from affect.audio import decode, resample
from affect.cli import main
from affect.data.corpora.synthetic import make_compare, make_iemocap
from affect.data.loading import DataConfig, read_corpus

# Test processes share the cores, and a thread that spins while it waits takes one from another.
# torch reads this when it is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test touches the user's cache, corpora or MLflow store."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECT_CACHE", str(home / "cache"))
        patch.setenv("AFFECT_DATA", str(home / "data"))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlruns/mlflow.db")
        patch.chdir(home)
        yield home


@pytest.fixture(autouse=True)
def no_global_tracking_uri():
    """Lightning's MLFlowLogger sets one, which would outrank later tests' MLFLOW_TRACKING_URI."""
    uri = os.environ["MLFLOW_TRACKING_URI"]
    yield
    if mlflow := sys.modules.get("mlflow"):
        mlflow.set_tracking_uri(None)
    os.environ["MLFLOW_TRACKING_URI"] = uri


@pytest.fixture(scope="session")
def iemocap(tmp_path_factory):
    return make_iemocap(tmp_path_factory.mktemp("iemocap"), turns=5, seconds=(0.4, 1.2))


@pytest.fixture(scope="session")
def compare(tmp_path_factory):
    return make_compare(tmp_path_factory.mktemp("compare"), speakers=2, seconds=0.6)


@pytest.fixture(scope="session")
def rows(iemocap):
    """The synthetic voices as rows of a user's table: 80 clips, 4 classes, 10 speakers."""
    table = read_corpus(DataConfig(str(iemocap))).table
    return [{"file": r.path, "label": r.label, "speaker": r.speaker} for r in table.itertuples()]


@pytest.fixture
def write_table(tmp_path):
    def write(rows, name="table.csv"):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / name

    return write


@pytest.fixture
def run_cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def program():
    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def page(program):
    from playwright.sync_api import sync_playwright  # not needed where only the GPU tests run

    flags = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        yield browser.new_page()
        browser.close()


@pytest.fixture(scope="session")
def sentences(program, tmp_path_factory):
    """Synthesised speech at 16 kHz, each with no silence around it."""
    texts = {
        "en-us": "I have been waiting for my order all morning",
        "en-us+f3": "Let me look into your order now",
        "en-gb+m3": "Nobody rang me and nobody wrote",
        "en-gb+f2": "We will send you a new one tomorrow",
    }
    file, spoken = tmp_path_factory.mktemp("speech") / "spoken.wav", []
    for voice, text in texts.items():
        subprocess.run([program("espeak-ng"), "-v", voice, "-w", file, text], check=True)
        samples = resample(*decode(file), 16000)
        loud = np.flatnonzero(np.abs(samples) > 0.01)
        spoken.append(0.7 * samples[loud[0] : loud[-1]])
    return spoken


@pytest.fixture(scope="session")
def calls(sentences, tmp_path_factory):
    """A folder of three two-party calls, with over a minute of speech in all."""
    import soundfile  # not needed where only the GPU tests run

    folder, random = tmp_path_factory.mktemp("calls"), np.random.default_rng(0)
    for number in range(3):
        turns = []
        for turn in range(11):
            speed = 100 * int(random.integers(140, 180))
            spoken = np.pad(resample(sentences[turn % 4], speed, 8000), 2000)
            turns.append(np.outer(spoken, np.eye(2)[turn % 2]) * random.uniform(0.3, 1))
        soundfile.write(folder / f"{number}.wav", np.concatenate(turns), 8000)
    return folder


@pytest.fixture(scope="session")
def model(iemocap, tmp_path_factory):
    """A small LSTM's model folder."""
    overrides = ["split.folds=2", "trainer.max_epochs=2"]
    return affect.train("lstm", iemocap, tmp_path_factory.mktemp("run"), overrides).folder / "model"


@pytest.fixture
def slurm(program, monkeypatch):
    program("slurmd")
    if os.geteuid():
        pytest.skip("slurmd needs root")
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("SLURM_PORT", str(free.getsockname()[1]))
    # Not under tmp_path, which is too long for the path of a socket.
    with TemporaryDirectory() as folder:
        monkeypatch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        with subprocess.Popen([Path(__file__).with_name("one-node-slurm"), folder]) as cluster:
            try:
                wait_until(Path(folder, "slurmd.pid").exists, 30)
                wait_until(lambda: "idle" in subprocess.getoutput("sinfo"), 30)
                yield
                wait_until(lambda: not subprocess.getoutput("squeue --noheader"), 60)
            finally:
                cluster.terminate()
