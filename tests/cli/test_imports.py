"""A command loads only the libraries that it needs."""

import subprocess
import sys

import pytest

import affect

LIGHTNING = {"pytorch_lightning", "lightning_fabric"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "affect", *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in report.splitlines()}


def test_help_imports_no_torch():
    modules = imported_by("--help")
    assert "affect.cli" in modules
    assert not modules & {"torch", "numpy", "pandas"}


def test_predict_imports_neither_lightning_nor_mlflow(model, rows):
    modules = imported_by("predict", rows[0]["file"], "--model", model)
    assert "torch" in modules
    assert not modules & {"pytorch_lightning", "mlflow", "torchmetrics", "pandas"}


@pytest.fixture(scope="module")
def runs(iemocap, model, tmp_path_factory):
    settings = ["split.folds=2", "trainer.max_epochs=1"]
    other = affect.train("transformer", iemocap, tmp_path_factory.mktemp("other"), settings)
    return model.parent, other.folder


def test_evaluate_imports_no_lightning(model, rows, write_table, tmp_path):
    table = write_table(rows[:8])
    modules = imported_by("evaluate", model, "--data", table, "--out", tmp_path / "out")
    assert "torch" in modules
    assert not modules & LIGHTNING


def test_fuse_imports_no_lightning(runs, tmp_path):
    modules = imported_by("fuse", *runs, "--out", tmp_path / "out")
    assert "affect.workflows.fuse" in modules
    assert not modules & LIGHTNING


def test_compare_imports_no_torch(runs):
    modules = imported_by("compare", *runs)
    assert "affect.report.comparison" in modules
    assert not modules & {"torch", *LIGHTNING}


def test_a_ridge_run_imports_no_lightning(rows, write_table, tmp_path):
    data = "--data", write_table(rows[:32]), "--out", tmp_path / "out"
    modules = imported_by("train", "egemaps", *data, "split.folds=2")
    assert "affect.training.estimators.ridge" in modules
    assert not modules & LIGHTNING
