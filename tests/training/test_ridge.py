import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.class_weight import compute_sample_weight

import affect
from affect import AffectError
from affect.features.encoders.pretrained import Encoder
from affect.models.folder import load_model
from affect.training.experiment import load_experiment
from affect.training.plan import Planner

TINY = ["features.encoder=openai/whisper-tiny", "split.folds=2"]


def probabilities(table):
    return pd.DataFrame(table).filter(regex="^p_").to_numpy(float)


@pytest.fixture(scope="module")
def table(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "voices.csv"
    # Every seventh is left out, so that the classes are uneven.
    pd.DataFrame([row for n, row in enumerate(rows) if n % 7]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def result(table, tmp_path_factory):
    return affect.train("whisper", table, tmp_path_factory.mktemp("run"), TINY)


def test_it_learns_and_its_model_names_the_encoder(result):
    features = json.loads((result.folder / "model/model.json").read_text())["features"]
    assert result.uar > 0.55
    assert (features["encoder"], len(features["revision"])) == ("openai/whisper-tiny", 40)
    assert "temperature" in (result.folder / "report.html").read_text()
    tested = result.predictions.query("fold == '1'")
    answers = affect.load(result.folder / "folds/1").predict_files(tested["path"])
    np.testing.assert_allclose(
        probabilities([answer.record() for answer in answers]), probabilities(tested), atol=1e-3
    )


def test_with_shuffled_labels_the_score_is_chance(rows, write_table, tmp_path):
    scores = []
    for seed in range(4):
        labels = np.random.default_rng(seed).permutation([row["label"] for row in rows])
        table = write_table([row | {"label": new} for row, new in zip(rows, labels, strict=True)])
        shuffled = affect.train("whisper", table, tmp_path / str(seed), TINY)
        scores.append((shuffled.uar, probabilities(shuffled.predictions).max(axis=1).mean()))
    uar, confidence = np.mean(scores, axis=0)
    assert uar == pytest.approx(0.25, abs=0.08)
    assert confidence < 0.4


@pytest.mark.parametrize("landmarks", [4096, 0])
def test_the_head_and_its_validation_equal_scikit_learns(table, tmp_path, landmarks):
    overrides = [*TINY, "model.penalty=0.2", f"model.landmarks={landmarks}", "trainer.batch_size=9"]
    result = affect.train("whisper", table, tmp_path, overrides)
    plan = Planner().plan(load_experiment("whisper", overrides).with_data(table))
    fold, labels, x = (
        plan.split.folds[0],
        plan.manifest.targets(),
        plan.clips.frames[plan.clips.offsets],
    )
    x = ((x - x[fold.train].mean(axis=0)) / x[fold.train].std(axis=0)).clip(-20, 20)
    kernel = 1 + (rbf_kernel(x, gamma=0.3 / x.shape[1]) if landmarks else x @ x.T / x.shape[1])
    weights = np.zeros(len(x))
    weights[fold.train] = compute_sample_weight("balanced", labels[fold.train])

    def outputs(train, test):
        ridge = KernelRidge(0.2, kernel="precomputed")
        ridge.fit(kernel[np.ix_(train, train)], np.eye(4)[labels[train]], weights[train])
        return torch.tensor(ridge.predict(kernel[np.ix_(test, train)]))

    fit = result.metrics["folds"][0]["solved"]
    expected = (outputs(fold.train, fold.test) / fit["temperature"]).softmax(dim=1)
    np.testing.assert_allclose(
        probabilities(result.predictions.loc[fold.test]), expected, atol=0.01
    )

    speakers, losses = plan.manifest.column("speaker")[fold.train], []
    for speaker in set(speakers):
        rest, own = fold.train[speakers != speaker], fold.train[speakers == speaker]
        logits = outputs(rest, own) / fit["temperature"]
        losses += (-logits.log_softmax(dim=1)[range(len(own)), labels[own]]).tolist()
    assert fit["val_loss"] == pytest.approx(np.mean(losses), abs=0.01)


def test_no_speed_up_moves_the_probabilities_far(rows, write_table, tmp_path, monkeypatch):
    """Each against the run before it, from transformers' padded call in fp32 to the default."""
    table = write_table(rows[:32])
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-base").encoder
    # The top layer is not among those that are compared.
    del encoder.layers[5:]
    encoder.layer_norm, bands = torch.nn.Identity(), transformers.WhisperFeatureExtractor()

    @torch.no_grad()
    def padded(ours, samples):
        inputs = bands(samples, sampling_rate=16000, return_tensors="pt").input_features
        hidden = encoder(inputs, output_hidden_states=True).hidden_states
        layers = ours.features.layer_numbers
        own = torch.cat([hidden[n] for n in layers])[:, : -(-len(samples) // 320)]
        return torch.layer_norm(own, own.shape[2:]).mean(dim=1).view(1, -1).numpy()

    def alone(ours, samples):
        return ours(torch.tensor(samples)).numpy()

    def run(name, one=None, precision="32"):
        with monkeypatch.context() as patch:
            patch.setenv("AFFECT_CACHE", str(tmp_path / "cache" / name))
            if one:
                patch.setattr(
                    Encoder, "compute_all", lambda ours, clips: (one(ours, c) for c in clips)
                )
            trained = affect.train(
                "whisper-fast",
                table,
                tmp_path / name,
                [f"trainer.precision={precision}", "model.penalty=0.1"],
            )
        return probabilities(trained.predictions)

    runs = [
        run("padded", padded),
        run("alone", alone),
        run("packed"),
        run("default", precision="auto"),
    ]
    no_padding, packing, precision = np.abs(np.diff(runs, axis=0))
    assert no_padding.mean() < 0.07
    assert no_padding.max() < 0.35
    assert packing.max() < 1e-3
    assert precision.max() < 0.08


def test_test_speakers_have_no_effect_on_the_head(table, result, tmp_path):
    changed = pd.read_csv(table, dtype=str).assign(fold=result.predictions["fold"])
    weights = []
    for name in ("as given", "relabelled"):
        changed.to_csv(tmp_path / "t.csv", index=False)
        affect.train("whisper", tmp_path / "t.csv", tmp_path / name, TINY)
        weights.append((tmp_path / name / "folds/1/model/weights.safetensors").read_bytes())
        changed.loc[changed["fold"] == "1", "label"] = np.resize(
            ["anger", "sadness"], sum(changed["fold"] == "1")
        )
    assert weights[0] == weights[1]


def test_asking_for_two_devices_solves_the_same_head_on_one(table, result, tmp_path):
    overrides = [*TINY, "trainer.devices=2", "trainer.accelerator=cpu", "split.only=1"]
    asked = affect.train("whisper", table, tmp_path, overrides)
    assert asked.metrics["folds"][0]["devices"] == 1
    alone = result.predictions.query("fold == '1'")
    np.testing.assert_allclose(probabilities(asked.predictions), probabilities(alone), atol=1e-3)


def test_speaker_means_are_named_and_need_the_speaker_to_predict(table, tmp_path, run_cli):
    result = affect.train("whisper", table, tmp_path, [*TINY, "features.normalisation=speaker"])
    assert "mean subtracted" in (tmp_path / "report.html").read_text()
    own = result.predictions.query("speaker == speaker.iloc[0]")
    model = affect.load(tmp_path / "folds" / own["fold"].iloc[0])
    with pytest.raises(AffectError, match="--speaker"):
        model.predict(own["path"].iloc[0])
    answers = model.for_speaker(own["path"]).predict_files(own["path"])
    np.testing.assert_allclose(
        probabilities([answer.record() for answer in answers]), probabilities(own), atol=1e-3
    )


def test_invariance_brings_a_clips_copies_together(table, tmp_path):
    def spread(invariance):
        overrides = [*TINY, "model.penalty=1", f"model.invariance={invariance}"]
        affect.train("whisper-portable", table, tmp_path / str(invariance), overrides)
        clips = Planner().plan(load_experiment("whisper-portable", TINY).with_data(table)).clips
        with torch.no_grad():
            frames = torch.tensor(clips.frames[clips.offsets, None])
            logits = load_model(tmp_path / str(invariance))(frames, torch.ones(len(frames)))
        return logits.view(4, -1, 4).std(dim=0).mean() / logits.std(dim=0).mean()

    assert spread(30) < spread(0) / 2


def test_held_out_corpora_are_what_the_temperature_is_fitted_on(rows, write_table, tmp_path):
    tables = [write_table(rows[:32], "a.csv"), write_table(rows[32:], "b.csv")]
    overrides = [*TINY, "model.held_out=corpora", "model.landmarks=0", "model.penalty=0.2"]
    result = affect.train("whisper", tables, tmp_path / "run", overrides)
    plan = Planner().plan(load_experiment("whisper", overrides).with_data(*tables))
    train = plan.split.folds[0].train
    x, labels = plan.clips.frames[plan.clips.offsets][train], plan.manifest.targets()[train]
    x, corpus = (x - x.mean(axis=0)) / x.std(axis=0), plan.manifest.column("corpus")[train]
    kernel, fit = 1 + x @ x.T / x.shape[1], result.metrics["folds"][0]["solved"]
    weights = compute_sample_weight("balanced", np.char.add(corpus.astype(str), labels.astype(str)))
    losses = []
    for own in (corpus == "a", corpus == "b"):
        ridge = KernelRidge(0.2, kernel="precomputed")
        ridge.fit(kernel[np.ix_(~own, ~own)], np.eye(4)[labels[~own]], weights[~own])
        logits = torch.tensor(ridge.predict(kernel[np.ix_(own, ~own)])) / fit["temperature"]
        losses += (-logits.log_softmax(dim=1)[range(own.sum()), labels[own]]).tolist()
    assert fit["val_loss"] == pytest.approx(np.mean(losses), abs=0.01)
    with pytest.raises(AffectError, match="needs two data sets"):
        affect.train("whisper", tables[1], tmp_path / "one", overrides)


def test_neutral_weight_narrows_that_output_alone(table, tmp_path):
    def outputs(weight):
        overrides = [*TINY, "model.penalty=1", f"model.neutral_weight={weight}"]
        fold = affect.train("whisper", table, tmp_path / str(weight), overrides).metrics["folds"][0]
        clips = Planner().plan(load_experiment("whisper", TINY).with_data(table)).clips
        frames = torch.tensor(clips.frames[clips.offsets, None])
        logits = load_model(tmp_path / str(weight) / "folds/1")(frames, torch.ones(len(frames)))
        return logits.detach().numpy() * fold["solved"]["temperature"] - 0.25

    lifts = outputs(0.5) - outputs(1) * [1, 1, 0.5, 1]
    np.testing.assert_allclose(lifts, np.tile([0, 0, lifts[0, 2], 0], (len(lifts), 1)), atol=1e-3)
    assert 0 < lifts[0, 2] < 0.3


def test_attention_pooling_runs_on_the_encoders_frames(table, tmp_path):
    frames = ["features=whisper-base", *TINY, "features.level=frames", "trainer.max_epochs=2"]
    affect.train("lstm", table, tmp_path, frames)
    assert "Where the model listened" in (tmp_path / "report.html").read_text()


def test_a_penalty_too_small_to_solve_with_is_named(table, tmp_path):
    with pytest.raises(AffectError, match=r"raise model\.penalty"):
        affect.train(
            "whisper", table, tmp_path, [*TINY, "model.penalty=1e-12", "model.landmarks=0"]
        )
