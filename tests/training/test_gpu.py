"""What only a CUDA device runs, against the same work on the CPU."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import affect
from affect.audio import decode
from affect.features import Pretrained
from affect.training.lightning import checkpoints, replay
from affect.training.lightning.replay import ReplayedModule

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

ONE_FOLD = ["split.folds=2", "split.only=1", "trainer.max_epochs=6", "trainer.batch_size=8"]


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    """Random weights in whisper-tiny's shapes, so that no network is needed."""
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("whisper")
    transformers.WhisperModel(transformers.WhisperConfig(decoder_layers=0)).save_pretrained(folder)
    return str(folder)


def losses(result):
    return [epoch["train_loss"] for epoch in result.metrics["folds"][0]["epochs"]]


def assert_as_on_the_cpu(features, clips, error):
    exact = replace(features, precision="32", accelerator="cpu").build().extract_all(clips)
    for found, expected in zip(features.build().extract_all(clips), exact, strict=True):
        assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize("precision", ["32", "16-mixed", "bf16-mixed"])
@pytest.mark.parametrize(
    ("experiment", "no_dropout"),
    [
        ("compare/lstm2-attention2", "model.keep_probability=1"),
        ("iemocap/is09-classification", "model.dropout=0"),
        ("iemocap/raw-regression", "model.dropout=0"),
    ],
)
def test_without_random_draws_it_learns_as_the_cpu_does(
    experiment, no_dropout, precision, resident, iemocap, tmp_path, monkeypatch
):
    settings = [*ONE_FOLD, no_dropout, "trainer.schedule=cosine", "trainer.learning_rate=0.002"]
    on_cpu = ["trainer.accelerator=cpu", "trainer.precision=32"]
    expected = losses(affect.train(experiment, iemocap, tmp_path / "cpu", settings + on_cpu))
    monkeypatch.setattr(replay, "frames_stay_on_gpu", lambda *_: resident)
    settings.append(f"trainer.precision={precision}")
    found = losses(affect.train(experiment, iemocap, tmp_path / "gpu", settings))
    assert found == pytest.approx(expected, abs=0.1 * (expected[0] - expected[-1]))


@pytest.mark.parametrize("experiment", ["lstm", "transformer", "compare/lstm2"])
def test_a_stopped_fit_goes_on_with_the_same_draws(experiment, iemocap, tmp_path, monkeypatch):
    settings = [*ONE_FOLD, "trainer.precision=32"]
    whole = affect.train(experiment, iemocap, tmp_path / "whole", settings)
    step, epochs = ReplayedModule.training_step, []

    def stop_in_the_fourth_epoch(module, batch, index):
        epochs.extend([module.current_epoch] * (index == 1))
        if len(epochs) == 4 and index == 1:
            raise KeyboardInterrupt
        return step(module, batch, index)

    monkeypatch.setattr(checkpoints, "_GPU_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(ReplayedModule, "training_step", stop_in_the_fourth_epoch)
    with pytest.raises(KeyboardInterrupt):
        affect.train(experiment, iemocap, tmp_path / "stopped", settings)
    resumed = affect.train(experiment, iemocap, tmp_path / "stopped", settings)
    assert epochs[:8] == [0, 1, 2, 3, 3, 4, 5, 0]
    # cuDNN keeps the generator for the dropout between two LSTM layers to itself.
    tolerance = 0.05 if experiment == "compare/lstm2" else 2e-3
    assert losses(resumed) == pytest.approx(losses(whole), abs=tolerance)


@pytest.mark.parametrize(("precision", "error"), [("32", 1e-3), ("auto", 5e-3), ("bf16", 3e-2)])
@pytest.mark.parametrize("level", ["clip", "frames"])
def test_whisper_hears_what_it_does_on_the_cpu(rows, precision, error, level, whisper):
    clips = [decode(Path(row["file"])) for row in rows[:12]]
    clips.append((np.resize(clips[0][0], 40 * clips[0][1]), clips[0][1]))
    features = Pretrained(encoder=whisper, level=level, precision=precision)
    features = replace(features, skip_silence=True, equal_loudness=True, noise_floor=20)
    assert_as_on_the_cpu(features, clips, error)


def test_what_overflows_fp16_is_encoded_in_fp32(rows, whisper, tmp_path):
    model = transformers.WhisperModel.from_pretrained(whisper)
    model.encoder.layers[0].fc2.bias.data[0] = 1e6
    model.save_pretrained(tmp_path)
    clips = [decode(Path(row["file"])) for row in rows[:3]]
    assert_as_on_the_cpu(Pretrained(encoder=str(tmp_path), precision="16"), clips, 1e-3)


def test_the_ridge_head_predicts_as_on_the_cpu(iemocap, tmp_path):
    settings = ["split.folds=2", "model=ridge", "augment.copies=1", "model.invariance=1"]
    on_gpu, on_cpu = (
        affect.train(
            "functionals", iemocap, tmp_path / device, [*settings, f"trainer.accelerator={device}"]
        ).predictions.filter(like="p_")
        for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.01)


def test_wav2vec2_hears_what_it_does_on_the_cpu(rows, tmp_path):
    torch.manual_seed(0)
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(num_hidden_layers=3)).save_pretrained(
        tmp_path
    )
    clips = [decode(Path(row["file"])) for row in rows[:4]]
    assert_as_on_the_cpu(Pretrained(encoder=str(tmp_path)), clips, 0.01)


def run_python(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_card_without_kernels_trains_on_the_cpu(iemocap, tmp_path):
    code = f"import affect; affect.train('lstm', {str(iemocap)!r}, {str(tmp_path)!r}, {ONE_FOLD})"
    # With these, the driver ignores the compiled kernels and may compile no others.
    done = run_python(code, CUDA_FORCE_PTX_JIT="1", CUDA_DISABLE_PTX_JIT="1")
    assert done.stderr.count("Using the CPU") == 1


def test_a_forked_child_encodes_on_the_cpu(whisper):
    done = run_python(
        "import multiprocessing, numpy; from affect.features import Pretrained\n"
        f"features = Pretrained(encoder={whisper!r}); built = features.build()\n"
        "def encode(): return built.extract(numpy.ones(800, 'f4'), 16000), features.device\n"
        "print(encode()[1], multiprocessing.get_context('fork').Pool(1).apply(encode)[1])"
    )
    assert done.stdout == "cuda cpu\n"
    assert "'spawn'" in done.stderr
