"""What users stored must open in every later release. Never regenerate these folders."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient

import affect
from affect.report.page import write_report
from affect.runs.folder import RunFolder
from affect.text.columns import percent
from affect.training.experiment import load_experiment

STORED = Path(__file__).parents[1] / "stored"
RUNS = [
    *(f"format-1/{name}" for name in ("lstm", "transformer", "ridge")),
    *(f"format-2/{name}" for name in ("lstm", "ridge")),
]


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_opens_and_its_model_answers_as_it_did(name, tmp_path):
    stored = STORED / name
    result = RunFolder.load(shutil.copytree(stored, tmp_path / "run"))
    assert stored.parent.name == f"format-{result.metrics['format_version']}"
    row = result.predictions.iloc[0]
    answer = affect.load(result.folder).predict(stored.parent / "clip.wav").record()
    for column in (f"p_{label}" for label in result.classes):
        assert answer[column] == pytest.approx(row[column], abs=1e-4)
    assert load_experiment(result.folder / "config.yaml").model.kind == stored.name
    write_report(result)
    assert percent(result.uar) in (result.folder / "report.html").read_text()


def test_a_stored_adapted_model_keeps_its_priors_and_offsets():
    model = affect.load(STORED / "format-2/adapted")
    assert model.priors == pytest.approx({"anger": 0.4, "neutral": 0.6})
    answer = model.predict(STORED / "format-2/clip.wav")
    assert answer.probabilities["anger"] == pytest.approx(0.39003, abs=1e-4)


@pytest.mark.parametrize("version", ["format-1", "format-2"])
def test_a_stored_ridge_run_shows_its_solved_head(version, tmp_path):
    result = RunFolder.load(shutil.copytree(STORED / version / "ridge", tmp_path / "run"))
    (fold,) = json.loads((result.folder / "metrics.json").read_text())["folds"]
    head = fold["epochs"][0] if version == "format-1" else fold["solved"]
    write_report(result)
    page = result.report.read_text()
    assert f"<td>{head['penalty']:g}</td><td>{head['temperature']:.3f}</td>" in page
    assert "Learning curves" not in page


@pytest.mark.parametrize(
    "names",
    [("format-1/lstm", "format-1/transformer"), ("format-2/lstm", "format-2/ridge")],
)
def test_stored_runs_can_be_compared(run_cli, names):
    assert "within noise" in run_cli("compare", *(STORED / name for name in names))[1]


def test_a_stored_mlflow_store_opens_whole_and_takes_new_runs(iemocap, tmp_path, monkeypatch):
    # It was written in /project, and has been moved since.
    dump = (STORED / "format-1/mlflow.sql").read_text()
    report = tmp_path / "artifacts/7cbd99ad3b054e8a845328e434c35214/artifacts/report.html"
    report.parent.mkdir(parents=True)
    report.touch()
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.executescript(dump)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    # The manual's step after an upgrade of MLflow.
    subprocess.run([sys.executable, "-m", "mlflow", "db", "upgrade", uri], check=True)
    affect.train("lstm", iemocap, tmp_path / "run", ["split.folds=2", "trainer.max_epochs=1"])
    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name("iemocap").experiment_id])
    old = {run.info.run_name: run for run in runs if run.data.params["name"] == "stored"}
    assert (len(runs), set(old)) == (7, {"stored", "stored fold 1", "stored final model"})
    assert old["stored"].data.metrics["uar"] == 0.6875
    assert old["stored fold 1"].data.tags["mlflow.parentRunId"] == old["stored"].info.run_id
    assert len(client.get_metric_history(old["stored fold 1"].info.run_id, "train_loss")) == 2

    stored = old["stored"]
    assert [item.path for item in client.list_artifacts(stored.info.run_id)] == ["report.html"]
    assert all(run.info.artifact_uri.startswith(tmp_path.as_uri()) for run in runs)
    # Its series over classes and folds have names now, and keep their history.
    assert stored.data.metrics["within_class.neutral.recall"] == pytest.approx(1 / 6)
    assert stored.data.metrics["within_fold.1.uar"] == 0.6875
    assert not {"class_recall", "class_precision", "fold_uar", "fold_wa"} & set(stored.data.metrics)
    assert len(client.get_metric_history(stored.info.run_id, "class_recall")) == 4
