"""What a run logs to MLflow, and what happens when its folder is used again."""

import os

import pytest
from mlflow import MlflowClient

import affect
from affect import AffectError
from affect.runs.folder import RunFolder
from affect.training.estimators import GradientDescent

QUICK = ["split.folds=2", "trainer.max_epochs=2", "windows.size=40", "windows.step=25"]


@pytest.fixture(scope="module")
def result(iemocap, tmp_path_factory):
    overrides = ["split.folds=2", "trainer.max_epochs=4", "split.validation=0.3"]
    return affect.train("lstm", iemocap, tmp_path_factory.mktemp("run"), overrides)


def mlflow_runs(result):
    client = MlflowClient()
    experiment = client.get_experiment_by_name("iemocap").experiment_id
    return client.search_runs([experiment], f"tags.run_folder = '{result.folder}'")


def test_mlflow_has_a_parent_and_a_child_per_fold(result):
    client, runs = MlflowClient(), {run.data.tags["part"]: run for run in mlflow_runs(result)}
    name = runs["all"].info.run_name
    endings = {part: run.info.run_name.removeprefix(name) for part, run in runs.items()}
    assert endings == {"all": "", "1": " fold 1", "2": " fold 2", "final": " final model"}
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    parent, child = runs["all"], runs["2"]
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert parent.data.metrics["uar"] == result.uar
    assert child.data.metrics["uar"] == result.metrics["folds"][1]["uar"]
    curve = client.get_metric_history(child.info.run_id, "val_loss")
    epochs = result.metrics["folds"][1]["epochs"]
    assert [(p.step, p.value) for p in curve] == [
        (n + 1, e["val_loss"]) for n, e in enumerate(epochs)
    ]
    for run in (parent, child):
        assert (run.data.params["seed"], run.data.params["split.folds"]) == ("0", "2")
        for tag in ("mlflow.source.git.commit", "data_fingerprint", "hardware", "trained_in"):
            assert run.data.tags[tag]
    artifacts = {item.path for item in client.list_artifacts(parent.info.run_id)}
    assert {"config.yaml", "predictions.csv", "metrics.json", "model", "report.html"} <= artifacts


def test_a_class_or_fold_score_is_named_as_one(result):
    (logged,) = (run.data.metrics for run in mlflow_runs(result) if run.data.tags["part"] == "all")
    table = result.predictions
    hits = table["label"] == table["prediction"]
    for label, recall in hits.groupby(table["label"]).mean().items():
        assert logged[f"within_class.{label}.recall"] == pytest.approx(recall)
    for fold, wa in hits.groupby(table["fold"]).mean().items():
        assert logged[f"within_fold.{fold}.wa"] == pytest.approx(wa)
    assert not [key for key in logged if key.startswith(("class_", "fold_"))]


def test_a_folds_duration_is_its_fits(result):
    runs = {run.data.tags["part"]: run.info for run in mlflow_runs(result)}
    for part, fold in enumerate(result.metrics["folds"], start=1):
        info = runs[str(part)]
        assert info.end_time - info.start_time == round(1000 * fold["seconds"])


def test_another_runs_folder_is_never_overwritten(result, iemocap, tmp_path):
    before = (result.folder / "config.yaml").read_bytes()
    with pytest.raises(AffectError, match="other settings"):
        affect.train("transformer", iemocap, result.folder, QUICK)
    assert (result.folder / "config.yaml").read_bytes() == before
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(AffectError, match="not a run's folder"):
        affect.train("lstm", iemocap, tmp_path, QUICK)
    assert os.listdir(tmp_path) == ["thesis.tex"]


def test_a_stopped_run_goes_on_in_the_same_mlflow_runs(iemocap, tmp_path, monkeypatch):
    fit, fitted = GradientDescent.fit, []

    def stop_on_the_second(estimator, data, folder):
        fitted.append(data.fold.name)
        outcome = fit(estimator, data, folder)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return outcome

    monkeypatch.setattr(GradientDescent, "fit", stop_on_the_second)
    with pytest.raises(KeyboardInterrupt):
        affect.train("lstm", iemocap, tmp_path, QUICK)
    stopped = RunFolder(tmp_path)
    assert {r.data.tags["part"]: r.info.status for r in mlflow_runs(stopped)}["all"] == "KILLED"

    result = affect.train("lstm", iemocap, tmp_path, QUICK)
    assert fitted == ["1", "2", "2", "final"]
    assert [run.info.status for run in mlflow_runs(result)] == ["FINISHED"] * 4


def test_missing_outputs_are_written_again_without_training(iemocap, tmp_path, monkeypatch):
    affect.train("lstm", iemocap, tmp_path, QUICK)
    monkeypatch.setattr(GradientDescent, "fit", lambda *given: pytest.fail("trained again"))
    for name in ("report.html", "model/weights.safetensors", "predictions.csv"):
        before = (tmp_path / name).read_bytes()
        (tmp_path / name).unlink()
        result = affect.train("lstm", iemocap, tmp_path, QUICK)
        assert (tmp_path / name).read_bytes() == before
    assert [run.info.status for run in mlflow_runs(result)] == ["FINISHED"] * 4
