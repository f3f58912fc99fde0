import json
import subprocess
import sys

import numpy as np
import pytest

import affect
from affect.audio import resample
from affect.models.calibration import Posterior, Turn
from affect.models.folder import load_model, locate_model

QUICK = ["split.folds=2", "split.only=1", "trainer.max_epochs=2"]
# With torch made impossible to import.
RUNTIME = """
import json, sys
sys.modules["torch"] = None
import numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
clips = numpy.load("clips.npz").values()
answers = [session.run(None, {"waveform": clip})[0].tolist() for clip in clips]
print(json.dumps([session.get_modelmeta().custom_metadata_map, answers]))
"""


@pytest.mark.parametrize(
    ("experiment", "overrides", "rate"),
    [
        ("compare/lstm1-attention2-balanced", [], 8000),
        ("transformer", ["calibration.priors=anger=0.7", "calibration.sure_seconds=2"], 16000),
        ("iemocap/raw-classification", [], 16000),
        ("whisper", ["features.encoder=openai/whisper-tiny"], 16000),
        (None, [], 16000),
    ],
)
def test_onnxruntime_alone_gives_the_fp32_probabilities(
    experiment, overrides, rate, iemocap, sentences, tmp_path, run_cli
):
    model = "shipped"
    if experiment:
        model = affect.train(experiment, iemocap, tmp_path / "run", [*QUICK, *overrides]).folder
    assert run_cli("export", model, tmp_path / "model.onnx")[0] == 0
    speech = resample(np.concatenate(sentences), 16000, rate)
    clips = [np.resize(speech, int(seconds * rate) + 1) for seconds in (0.4, 7.3, 31)]
    np.savez(tmp_path / "clips.npz", *clips, np.zeros(1, "f4"), np.zeros(rate, "f4"))
    about, answers = json.loads(
        subprocess.check_output([sys.executable, "-c", RUNTIME], cwd=tmp_path)
    )

    predictor = affect.load(model, precision="32")
    assert (tuple(json.loads(about["classes"])), int(about["sample_rate"])) == (
        predictor.classes,
        rate,
    )
    expected = [list(predictor.predict(clip, rate).probabilities.values()) for clip in clips[:2]]
    # `predict` would cut the long clip into its speech, while the file hears it whole.
    classifier = load_model(locate_model(model), "32", "cpu")
    frames = classifier.spec.features.build().extract(clips[2], rate)
    raw = classifier.probabilities(frames, np.array([0]), np.array([len(frames)]))
    expected += Posterior(classifier.spec.calibrated)(raw, [Turn(0, 0, 31)]).tolist()
    np.testing.assert_allclose(answers[:3], expected, atol=1e-3)
    assert np.isfinite(answers).all()
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()


def test_an_opensmile_model_is_refused_with_the_reason(iemocap, tmp_path, run_cli):
    affect.train("iemocap/is09-classification", iemocap, tmp_path / "run", QUICK)
    status, _, errors = run_cli("export", tmp_path / "run", tmp_path / "model.onnx")
    assert status == 1
    assert "openSMILE" in errors
    assert not (tmp_path / "model.onnx").exists()
