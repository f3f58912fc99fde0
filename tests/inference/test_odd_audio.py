"""Audio as people save it, and audio that is barely audio."""

import json
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from recordings import encode

import affect
from affect.audio import resample
from affect.data.corpora.synthetic import write_wav


def save(path, samples, codec, rate, layout):
    doubled = np.tile(resample(samples, 16000, rate), (av.AudioLayout(layout).nb_channels, 1))
    return encode(path, codec, rate, doubled, layout)


def test_one_recording_gives_one_answer_in_every_format_and_under_any_name(sentences, tmp_path):
    forms = [
        ("plain.wav", "pcm_s16le", 16000, "mono"),
        ("-é %d: 日本 ${x}.wav", "pcm_s24le", 96000, "stereo"),
        ("http:float.wav", "pcm_f32le", 44100, "mono"),
        ("a.flac", "flac", 22050, "stereo"),
        ("a.mp3", "libmp3lame", 44100, "stereo"),
        ("a.ogg", "libopus", 48000, "mono"),
        ("a.m4a", "aac", 48000, "stereo"),
        ("a.mp4", "aac", 32000, "mono"),
        ("a.webm", "libopus", 48000, "stereo"),
    ]
    files = [save(tmp_path / name, sentences[0], *form) for name, *form in forms]
    files += [
        shutil.copy(files[4], tmp_path / name) for name in ("really-mp3.wav", "no ending", "a.txt")
    ]
    files.append(shutil.copy(files[0], tmp_path / os.fsdecode(b"latin-\xe9.wav")))
    first, *others = affect.load().predict_files(files)
    for other in others:
        assert other.prediction == first.prediction
        assert other.probabilities == pytest.approx(first.probabilities, abs=0.06)


@pytest.mark.parametrize("timeline", [[], ["--timeline"]])
@pytest.mark.parametrize("shipped", [False, True])
def test_odd_audio_gives_no_nan_and_no_traceback(
    run_cli, model, sentences, tmp_path, shipped, timeline
):
    speech = sentences[0]
    write_wav(tmp_path / "full-scale.wav", np.sign(speech))
    write_wav(tmp_path / "20ms.wav", speech[4000:4320])
    write_wav(tmp_path / "bad-empty.wav", speech[:0])
    (tmp_path / "bad-nothing.wav").touch()
    for name, value in (("nan", np.nan), ("huge", 1e30)):
        soundfile.write(tmp_path / f"bad-{name}.wav", np.append(speech, value), 16000, "FLOAT")
    for ending, codec in (
        ("wav", "pcm_s16le"),
        ("flac", "flac"),
        ("mp3", "libmp3lame"),
        ("m4a", "aac"),
    ):
        file = save(tmp_path / f"cut.{ending}", speech, codec, 16000, "mono")
        os.truncate(file, file.stat().st_size * 2 // 3 + 1)
    chosen = [] if shipped else ["--model", model]
    status, printed, errors = run_cli("predict", tmp_path, "--format", "json", *chosen, *timeline)
    answered = {Path(record["file"]).name for record in json.loads(printed) if record["prediction"]}
    assert status == 1
    assert "NaN" not in printed
    assert {"full-scale.wav", "cut.wav", "cut.mp3", "cut.flac"} <= answered
    assert all(errors.count(file.name) == 1 for file in tmp_path.glob("bad-*"))
    assert "cut.m4a" in errors
