import json
import shutil

import numpy as np
import pytest
import torch

import affect
from affect import AffectError
from affect.models.folder import load_model
from affect.training.experiment import load_experiment
from affect.training.plan import Planner
from affect.training.starting_model import StartingModel

TINY = ["features.encoder=openai/whisper-tiny", "split.folds=2"]


@pytest.fixture(scope="module")
def start(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    lines = (f"{row['file']},{row['label']},{row['speaker']}" for row in rows[:48])
    (folder / "first.csv").write_text("\n".join(["file,label,speaker", *lines]))
    settings = [*TINY, "calibration.priors=neutral=0.7"]
    return affect.train("whisper", folder / "first.csv", folder / "run", settings).folder


@pytest.fixture
def corrections(rows, write_table):
    """Of other speakers and only two classes, with what sounds happy called angry."""
    names = {"happiness": "Angry", "neutral": "neutral"}
    kept = [row | {"label": names[row["label"]]} for row in rows[48:] if row["label"] in names]
    return write_table(kept)


def test_it_learns_the_corrections_and_keeps_the_other_classes(start, corrections, rows, tmp_path):
    result = affect.train(
        "corrections", corrections, tmp_path / "run", [f"model.start_from={start}"]
    )
    assert "from a model trained on first, with no exact copy" in result.metrics["protocol"]
    assert "neutral 0.7" in result.metrics["protocol"]
    before, after = affect.load(start), affect.load(result.folder)
    assert (after.classes, after.priors) == (before.classes, before.priors)

    def share(model, label, given):
        files = [row["file"] for row in rows[48:] if row["label"] == label]
        return np.mean([answer.prediction == given for answer in model.predict_files(files)])

    assert share(before, "happiness", "anger") < 0.5 < share(after, "happiness", "anger")
    assert share(after, "sadness", "sadness") >= share(before, "sadness", "sadness") - 0.25 > 0
    # What the first model was trained on is still known.
    protocol = affect.evaluate(result.folder, start.parent / "first.csv").metrics["protocol"]
    assert "trained on first+table, NOT speaker-independent" in protocol
    again = affect.train(result.config, out=tmp_path / "again")
    assert again.metrics["key"] == result.metrics["key"]


def test_the_change_is_where_the_penalised_loss_has_no_slope(start, rows, write_table, tmp_path):
    corrections = write_table(rows[48:64])
    settings = [f"model.start_from={start}", "model.penalty=0.5"]
    result = affect.train("corrections", corrections, tmp_path / "run", settings)
    plan = Planner().plan(load_experiment("corrections", settings).with_data(corrections))
    before, after = load_model(start), load_model(result.folder)
    answers = affect.load(result.folder).predict_files(plan.manifest.column("path"))
    errors = np.eye(4)[plan.manifest.targets()] - [list(a.probabilities.values()) for a in answers]
    frames = torch.tensor(plan.clips.frames[plan.clips.offsets])
    inputs = before.network.kernel_features(before.normalise(frames)).numpy()
    change = (after.network.output.weight - before.network.output.weight).detach().numpy()
    assert np.abs(change).max() > 0.1
    np.testing.assert_allclose(0.5 * change, errors.T @ inputs, atol=0.02)


def test_what_cannot_be_started_from_is_named(start, model, corrections, tmp_path):
    for settings, message in [
        ([f"model.start_from={model}"], "takes a ridge head"),
        ([f"model.start_from={start}", "features.layers=2"], "features are that model's"),
        ([f"model.start_from={start}", "data.rename=Angry=urgent"], "also has urgent"),
        (["model.start_from=nowhere"], "has no model.json"),
    ]:
        with pytest.raises(AffectError, match=message):
            affect.train("corrections", corrections, tmp_path / "run", settings)


def test_a_start_from_an_adapted_model_is_stated(start, corrections, tmp_path):
    spec = shutil.copytree(start / "model", tmp_path / "line") / "model.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"adapted_to": "three calls"}))
    experiment = load_experiment("corrections", [f"model.start_from={spec.parent}"])
    plan = Planner().plan(experiment.with_data(corrections))
    assert "adapted without labels to three calls" in plan.split.protocol


def test_one_calibration_setting_leaves_the_starting_models_others():
    experiment = load_experiment("corrections", ["calibration.context_seconds=5"])
    shipped = StartingModel.of(experiment)
    expected = vars(shipped.classifier.spec.calibration) | {"context_seconds": 5}
    assert vars(shipped.settings(experiment).calibration) == expected
