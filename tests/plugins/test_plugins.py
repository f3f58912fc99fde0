import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch

import affect
from affect import AffectError
from affect.features import FEATURE_SETS
from affect.models import NETWORKS
from affect.plugins.outside_code import describe_code
from affect.training.experiment import load_experiment
from affect.workflows.jobs import local

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text()
# The manual's network and feature set, and their entry points.
CLASSES = "import affect\n" + re.search(r"(?s)from dataclasses.*?(?=\nmine = )", PAGE)[0]
ENTRY_POINTS = re.search(r"(?s)```toml\n(.*?)```", PAGE)[1]
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "my-package"
version = "1.0"
"""
MINE = ["model.kind=pooled", "features.kind=spectrum", "split.folds=2", "trainer.max_epochs=2"]


@pytest.fixture(autouse=True)
def forget_registered_kinds():
    with patch.dict(NETWORKS), patch.dict(FEATURE_SETS):
        yield


def run_cell(source):
    """As a notebook does: in a `__main__` that has no file."""
    exec(source, names := {"__name__": "__main__"})
    return names


def test_an_installed_package_trains_predicts_embeds_and_exports(
    iemocap, rows, tmp_path, monkeypatch, run_cli
):
    (source := tmp_path / "source/my_package").mkdir(parents=True)
    (source / "__init__.py").write_text(CLASSES.replace("@affect.register\n", ""))
    (source.parent / "pyproject.toml").write_text(PROJECT + ENTRY_POINTS)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", *offline]
    subprocess.run([*pip, "--target", tmp_path / "site", source.parent], check=True)

    run, file = tmp_path / "run", rows[0]["file"]
    with monkeypatch.context() as installed, patch.dict(NETWORKS), patch.dict(FEATURE_SETS):
        installed.syspath_prepend(tmp_path / "site")
        installed.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
        (batch := tmp_path / "batch.yaml").write_text("experiments: [lstm]\nfolds: [1]")
        for command in (
            ["train", "lstm", "--data", iemocap, "--out", run, "model.hidden=5", *MINE],
            ["batch", batch, "--data", iemocap, "--out", tmp_path / "batch", *MINE],
            ["embed", file, "--model", run, "--out", tmp_path / "vector.npz"],
            ["export", run, tmp_path / "model.onnx"],
        ):
            status, _, errors = run_cli(*command)
            assert status == 0, errors
        # A new process, which knows the kinds from their entry points alone.
        predict = ["-m", "affect", "predict", file, "--model", run, "--format", "json"]
        (answer,) = json.loads(subprocess.check_output([sys.executable, *predict]))
    del sys.modules["my_package"]

    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(None, {"waveform": soundfile.read(file, dtype="float32")[0]})
    predicted = [value for key, value in answer.items() if key.startswith("p_")]
    np.testing.assert_allclose(exported, predicted, atol=1e-3)
    assert np.load(tmp_path / "vector.npz")["embedding"].shape == (1, 5)
    assert "my_package" not in (run / "model/model.json").read_text()

    status, _, errors = run_cli("predict", file, "--model", run)
    assert (status, errors.count("\n")) == (1, 1)
    assert re.search("'spectrum'.*install its package", errors)


def test_a_notebooks_classes_train_in_workers_but_not_under_ddp(
    iemocap, rows, tmp_path, monkeypatch
):
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    run_cell(CLASSES)
    here = affect.train("lstm", iemocap, tmp_path / "here", MINE).folder

    run_cell(CLASSES)
    with monkeypatch.context() as workers:
        one_worker = partial(local.in_workers, slots=[{"CUDA_VISIBLE_DEVICES": ""}])
        workers.setattr(local, "in_this_process", one_worker)
        there = affect.train("lstm", iemocap, tmp_path / "there", MINE).folder
    vectors = [affect.load(run).embed(rows[0]["file"]) for run in (here, there)]
    np.testing.assert_allclose(*vectors, atol=1e-5)

    ddp = [*MINE, "trainer.devices=2", "trainer.accelerator=cpu"]
    with pytest.raises(AffectError, match="In a notebook, set"):
        affect.train("lstm", iemocap, tmp_path / "ddp", ddp)


FEATURES = """
import functools, affect, dataclasses, numpy, torch
class Options:
    def __init__(self, gain):
        self.gain = gain
HELPER = {helper}

@dataclasses.dataclass(frozen=True)
class Mine(affect.FeatureSet):
    kind: str = "mine"
    def transform(self, samples):
        return HELPER, samples
"""


@pytest.mark.parametrize(
    "helper",
    [
        "{}",
        "lambda samples: samples * {}",
        "torch.hann_window(400) * {}",
        "numpy.ones(4) * {}",
        "torch.nn.AvgPool1d({})",
        "functools.partial(torch.clamp, max={})",
        "Options({})",
    ],
)
def test_edited_code_has_another_fingerprint_and_a_cell_run_again_the_same(helper):
    cells = [FEATURES.format(helper=helper.format(number)) for number in (2, 2, 3)]
    first, again, edited = (describe_code(run_cell(cell)["Mine"]) for cell in cells)
    assert first == again != edited


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["gone:Config"], "gone:Config cannot be loaded.*No module named"),
        (["json:loads"], "json:loads is no NetworkConfig"),
        (["affect.models.lstm:LstmConfig"], "must have the kind 'mine'"),
        (["one:Config", "two:Config"], "both have the kind 'mine'"),
        ([], "unknown model.kind 'mine'.*install its package"),
    ],
)
def test_a_broken_plug_in_gives_one_error(entries, message, tmp_path, monkeypatch):
    for number, entry in enumerate(entries):
        (about := tmp_path / f"plug{number}-1.0.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: plug{number}\nVersion: 1.0")
        (about / "entry_points.txt").write_text(f"[affect.networks]\nmine = {entry}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(AffectError, match=message):
        load_experiment("lstm", ["model.kind=mine"])
    assert load_experiment("lstm").model.kind == "lstm"


def test_what_cannot_be_a_network_is_refused(iemocap):
    def config(name):
        @dataclass(frozen=True)
        class Config(affect.NetworkConfig):
            kind: str = name

            def build(self, width, classes, waveform):
                return torch.nn.Linear(width, classes)

        return Config

    for schema, message in [
        (affect.Network, "takes a subclass"),
        (type("Plain", (affect.NetworkConfig,), {"kind": "plain"}), "needs @dataclass"),
        (config("lstm"), "is built in"),
        (config("my/net"), "is made of letters"),
    ]:
        with pytest.raises(AffectError, match=message):
            affect.register(schema)
    affect.register(config("mine"))
    with pytest.raises(AffectError, match="Linear must extend"):
        affect.EmotionModule(affect.SpeechDataModule(iemocap, overrides=["model.kind=mine"]))
