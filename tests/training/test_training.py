import gc
import json
import signal
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import affect
from affect.runs.folder import RunFolder
from affect.training.estimators import GradientDescent
from affect.training.lightning.module import EmotionModule

QUICK = ["split.folds=2", "trainer.max_epochs=2", "windows.size=40", "windows.step=25"]


def probabilities(table):
    return table.filter(regex="^p_").to_numpy(float)


@pytest.fixture(scope="module")
def result(iemocap, tmp_path_factory):
    overrides = [
        "split.folds=2",
        "trainer.max_epochs=25",
        "trainer.keep=best",
        "split.validation=0.3",
    ]
    return affect.train("lstm", iemocap, tmp_path_factory.mktemp("run"), overrides)


def test_the_run_folder(result):
    table = pd.read_csv(result.folder / "predictions.csv")
    metrics = json.loads((result.folder / "metrics.json").read_text())
    assert list(table) == [
        *["file", "channel", "start", "end", "speaker", "fold", "label", "prediction"],
        *["p_anger", "p_happiness", "p_neutral", "p_sadness"],
    ]
    assert len(table) == table["file"].nunique() == 80
    assert (table.groupby("speaker")["fold"].nunique() == 1).all()
    parts = [table, *(part for _, part in table.groupby("fold"))]
    for scores, part in zip([metrics, *metrics["folds"]], parts, strict=True):
        assert scores["uar"] == pytest.approx(
            balanced_accuracy_score(part.label, part.prediction), abs=1e-6
        )
        assert scores["wa"] == pytest.approx(accuracy_score(part.label, part.prediction))
    assert result.uar > 0.5, "chance is 0.25, and these voices are easy"
    assert {path.name for path in (result.folder / "model").iterdir()} == {
        "heard.json",
        "model.json",
        "weights.safetensors",
    }


def assert_kept_the_best_epoch(result):
    for number, fold in enumerate(result.metrics["folds"], start=1):
        kept = fold["epochs"][fold["kept_epoch"] - 1]
        assert kept["val_uar"] == max(epoch["val_uar"] for epoch in fold["epochs"])
        # Scored again, on one device and from the saved model.
        table = result.predictions
        table = table[table["speaker"].isin(fold["validation_speakers"])]
        model = affect.load(result.folder / "folds" / str(number))
        right = [
            prediction.probabilities[label]
            for prediction, label in zip(
                model.predict_files(table["path"]), table["label"], strict=True
            )
        ]
        tolerance = 1e-4 if fold["trained_in"] == "32-true" else 0.02
        assert -np.log(right).mean() == pytest.approx(kept["val_loss"], abs=tolerance)


def test_the_best_validation_epoch_is_kept(result):
    assert_kept_the_best_epoch(result)


@pytest.mark.parametrize(
    "experiment",
    [
        "lstm",
        "transformer",
        "compare/lstm2",
        "iemocap/is09-classification",
        "iemocap/egemaps-regression",
        "iemocap/raw-regression",
    ],
)
def test_training_and_predict_give_the_same_probabilities(experiment, iemocap, tmp_path):
    result = affect.train(experiment, iemocap, tmp_path, QUICK)
    table = result.predictions.query("fold == '1'")
    model = affect.load(tmp_path / "folds" / "1")
    alone = [model.predict(path).record() for path in table["path"][:6]]
    together = [prediction.record() for prediction in model.predict_files(table["path"])]
    np.testing.assert_allclose(
        probabilities(pd.DataFrame(together)), probabilities(table), atol=1e-5
    )
    np.testing.assert_allclose(
        probabilities(pd.DataFrame(alone)), probabilities(table)[:6], atol=1e-5
    )
    notice = tmp_path / "model" / "NOTICE.txt"
    uses_opensmile = "is09" in experiment or "egemaps" in experiment
    assert (notice.exists() and "non-commercial" in notice.read_text()) == uses_opensmile


def test_the_saved_config_repeats_the_run_and_a_seed_changes_it(iemocap, tmp_path):
    first = affect.train("transformer", iemocap, tmp_path / "a", QUICK)
    again = affect.train(tmp_path / "a" / "config.yaml", out=tmp_path / "b")
    other = affect.train(tmp_path / "a" / "config.yaml", out=tmp_path / "c", overrides=["seed=1"])
    pd.testing.assert_frame_equal(first.predictions, again.predictions)
    assert first.predictions["fold"].equals(other.predictions["fold"])
    assert not np.allclose(probabilities(first.predictions), probabilities(other.predictions))


def test_test_speakers_have_no_effect_on_the_model(rows, write_table, tmp_path):
    rows = [row | {"split": "test" if row["speaker"] > "4" else "train"} for row in rows]
    changed = [row | {"label": "anger"} if row["split"] == "test" else row for row in rows[:-9]]
    weights = []
    for name, table in (("a", rows), ("b", changed)):
        affect.train("lstm", write_table(table), tmp_path / name, ["trainer.max_epochs=3"])
        weights.append((tmp_path / name / "model" / "weights.safetensors").read_bytes())
    assert weights[0] == weights[1]


def test_compare_scores_development_and_predicts_the_blind_part(compare, tmp_path):
    affect.train("compare/lstm1-attention2-balanced", compare, tmp_path, ["trainer.max_epochs=2"])
    scored, blind = (pd.read_csv(tmp_path / f"{name}predictions.csv") for name in ("", "blind_"))
    assert scored["file"].str.contains("devel_").tolist() == [True] * 18
    assert blind["file"].str.contains("test_").tolist() == [True] * 18
    assert set(blind["prediction"]) <= {"l", "m", "h"}


def test_patience_stops_early(iemocap, tmp_path):
    overrides = ["split.folds=2", "trainer.patience=1", "trainer.learning_rate=0.1"]
    result = affect.train("compare/lstm1", iemocap, tmp_path, overrides)
    assert all(len(f["epochs"]) == f["kept_epoch"] + 1 for f in result.metrics["folds"])


def test_two_processes_score_each_utterance_once(rows, write_table, tmp_path):
    # An odd number of clips, which DDP's own sampler would pad with duplicates.
    parts = {"1": "devel", "2": "test"}
    rows = [row | {"split": parts.get(row["speaker"][0], "train")} for row in rows[1:-1]]
    del rows[20]
    settings = ["trainer.devices=2", "trainer.accelerator=cpu", "trainer.max_epochs=3"]
    command = ["train", "compare/lstm1", "--data", write_table(rows), "--out", tmp_path / "run"]
    command = [sys.executable, "-m", "affect", *command, *settings, "trainer.precision=32"]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    said = [line for line in done.stderr.splitlines() if line and "%|" not in line]
    assert done.returncode == 0, said
    assert all(line.startswith("warning:") for line in said), said
    result = RunFolder.load(tmp_path / "run")
    (fold,) = result.metrics["folds"]
    assert result.predictions["file"].tolist() == [r["file"] for r in rows if r["split"] == "test"]
    assert (fold["devices"], len(fold["epochs"])) == (2, 3)
    assert fold["epochs"][-1]["train_loss"] < fold["epochs"][0]["train_loss"]
    kept, on_one_device = fold["epochs"][fold["kept_epoch"] - 1], result.metrics["development"]
    assert on_one_device["utterances"] == 15
    assert kept["val_loss"] == pytest.approx(on_one_device["loss"], abs=1e-5)


def test_it_trains_inside_a_slurm_allocation(iemocap, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_JOB_NAME", "mine")
    assert len(affect.train("lstm", iemocap, tmp_path, QUICK).predictions) == 80


def test_each_epoch_has_new_batches(iemocap, tmp_path, monkeypatch):
    step, batches = EmotionModule.training_step, []

    def record(module, batch, index):
        batches.append(tuple(batch.windows.tolist()))
        return step(module, batch, index)

    monkeypatch.setattr(EmotionModule, "training_step", record)
    affect.train("lstm", iemocap, tmp_path, [*QUICK, "split.only=1", "trainer.accelerator=cpu"])
    assert len(set(batches)) == len(batches) > 4


def test_sigterm_is_not_taken_for_success(iemocap, tmp_path, monkeypatch, run_cli):
    def terminate(module):
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(EmotionModule, "on_train_epoch_start", terminate)
    assert run_cli("train", "lstm", "--data", iemocap, "--out", tmp_path, *QUICK)[0] == 130


def test_a_finished_fit_leaves_no_network_behind(iemocap, tmp_path, monkeypatch):
    fit, networks, alive = GradientDescent.fit, [], []

    def remember(*given):
        alive.append(sum(network() is not None for network in networks))
        classifier, fitting = fit(*given)
        networks.append(weakref.ref(classifier))
        return classifier, fitting

    monkeypatch.setattr(GradientDescent, "fit", remember)
    gc.disable()
    try:
        affect.train("lstm", iemocap, tmp_path, QUICK)
    finally:
        gc.enable()
    assert alive == [0, 0, 0]
