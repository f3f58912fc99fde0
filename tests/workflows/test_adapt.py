import json
import shutil

import numpy as np
import pytest
import soundfile

import affect
from affect import AffectError
from affect.inference.adaptation import party_capped_weights


def with_spec(model, folder, **changes):
    spec = shutil.copytree(model, folder) / "model.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | changes))
    return folder


def offsets(folder):
    return json.loads((folder / "model.json").read_text())["offsets"]


def test_a_model_that_hears_sadness_everywhere_is_centred(model, calls, tmp_path, run_cli):
    gloomy = with_spec(model, tmp_path / "gloomy", training_priors=[1, 1, 1, 1e-6])
    options = ("--model", gloomy, "--priors", "equal", "--out", tmp_path / "line")
    status, printed, _ = run_cli("adapt", calls, *options)
    assert status == 0
    assert printed.splitlines()[2].split() == ["before", "0%", "0%", "0%", "100%"]

    adapted = affect.load(tmp_path / "line")
    rows = [row for file in sorted(calls.iterdir()) for row in adapted.timeline(file).rows]
    lengths = [row.end - row.start for row in rows]
    neutral = np.average([row.prediction == "neutral" for row in rows], weights=lengths)
    assert neutral > 0.5
    assert printed.splitlines()[3].split()[3] == f"{neutral:.0%}"
    assert f"{sum(lengths):.0f} s of speech in 3 recordings" in printed


def test_adapting_again_starts_afresh_and_a_score_says_so(model, calls, iemocap, tmp_path):
    once = affect.adapt(model, calls, tmp_path / "once", force=True).folder
    twice = affect.adapt(once, calls, tmp_path / "twice", force=True).folder
    assert offsets(twice) == pytest.approx(offsets(once), abs=1e-4)
    protocol = affect.evaluate(twice, iemocap).metrics["protocol"]
    assert "NOT speaker-independent" in protocol
    assert "adapted without labels to" in protocol


def test_the_voices_on_one_channel_count_as_one_party(model, calls, tmp_path, monkeypatch):
    def record(seconds):
        parties.append(len(seconds))
        return party_capped_weights(seconds)

    parties = []
    monkeypatch.setattr("affect.workflows.adapt.party_capped_weights", record)
    for file in calls.iterdir():
        soundfile.write(tmp_path / file.name, soundfile.read(file)[0].sum(axis=1), 8000)
    assert len(affect.load(model).timeline(tmp_path / "0.wav").parties()) > 1
    affect.adapt(model, tmp_path, tmp_path / "line", force=True)
    assert parties == [3]


def test_speech_that_sounds_angry_is_not_taken_as_normal(model, calls, tmp_path):
    angry = with_spec(model, tmp_path / "angry", calibration={"priors": "anger=0.9999999"})
    with pytest.raises(AffectError, match="100% of this speech sounds angry"):
        affect.adapt(angry, calls, tmp_path / "line")
    assert not (tmp_path / "line").exists()
    assert affect.adapt(angry, calls, tmp_path / "line", force=True).before["anger"] == 1


def test_what_cannot_serve_is_refused_and_nothing_is_written(model, calls, sentences, tmp_path):
    first, second, third = sorted(calls.iterdir())
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(16000), 16000)
    (broken := tmp_path / "broken.wav").write_text("not audio")
    short = [tmp_path / f"{number}.wav" for number in range(3)]
    for file, samples in zip(short, sentences, strict=False):
        soundfile.write(file, samples, 16000)
    for audio, options, message in [
        ([first], {}, "3 or more recordings"),
        ([first, first, second], {}, "There are 2"),
        ([first, second, silent], {}, "There are 2"),
        (short, {}, r"hold \d s of speech, and adapt needs 60"),
        ([first, second, third, broken], {}, r"broken\.wav"),
        ([first, second, tmp_path / "gone.wav"], {}, r"gone\.wav"),
        (calls, {"neutral": "calm"}, "'calm', but the model has no such class"),
    ]:
        with pytest.raises(AffectError, match=message):
            affect.adapt(model, audio, tmp_path / "line", **options)
    assert not (tmp_path / "line").exists()
    with pytest.raises(AffectError, match="exists"):
        affect.adapt(model, calls, model)
