"""What users stored must open in every later release. Never regenerate these folders."""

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

STORED = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.mark.parametrize("name", ["lstm", "transformer", "ridge"])
def test_a_stored_run_opens_and_its_model_answers_as_it_did(name, tmp_path):
    result = RunFolder.load(shutil.copytree(STORED / name, tmp_path / name))
    row = result.predictions.iloc[0]
    answer = affect.load(result.folder).predict(STORED / "clip.wav").record()
    for column in (f"p_{label}" for label in result.classes):
        assert answer[column] == pytest.approx(row[column], abs=1e-4)
    assert load_experiment(result.folder / "config.yaml").model.kind == name
    write_report(result)
    assert percent(result.uar) in (result.folder / "report.html").read_text()


def test_stored_runs_can_be_compared(run_cli):
    assert "within noise" in run_cli("compare", STORED / "lstm", STORED / "transformer")[1]


def test_a_stored_mlflow_store_opens_whole_and_takes_new_runs(iemocap, tmp_path, monkeypatch):
    # It was written in /project, and has been moved since.
    dump = (STORED / "mlflow.sql").read_text()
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
