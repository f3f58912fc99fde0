"""Tables and audio as people save them, data that cannot be split, and input past the limits."""

import csv
import json
import os
import resource
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from mlflow import MlflowClient
from recordings import encode

import affect
from affect import AffectError
from affect.audio import resample
from affect.data.corpora.synthetic import write_wav

QUICK = ["split.folds=2", "trainer.max_epochs=1"]
WORDS = {"anger": "no", "happiness": "None", "neutral": "neutral", "sadness": "traurig ä"}


def test_every_saved_form_trains_to_the_clean_tables_predictions(rows, tmp_path):
    (tmp_path / "Tön").mkdir()
    table = pd.DataFrame(rows[:32])
    table["file"] = [
        os.path.relpath(shutil.copy(f, tmp_path / "Tön"), tmp_path) for f in table["file"]
    ]
    table["speaker"] = ["0" * n + "7" for n in pd.factorize(table["speaker"])[0]]
    table = table.assign(label=table["label"].map(WORDS), start=0.05, end=0.35)
    table.to_csv(tmp_path / "clean.csv", index=False)
    table.to_csv(tmp_path / "tabs.tsv", sep="\t", index=False)
    table.to_excel(tmp_path / "sheet.xlsx", index=False, startrow=2)
    messy = table.assign(file=table["file"].str.replace("/", "\\"))
    messy.loc[::5, "label"] = " " + messy["label"].str.upper()
    messy.columns = [" Path", "Emotion ", "Speaker ID", "START", "End"]
    text = messy.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "messy.csv").write_bytes(f"\ufeffMy study\r\n\r\n{text};;;;\r\n".encode())

    names = ["clean.csv", "tabs.tsv", "sheet.xlsx", "messy.csv"]
    clean, *others = (
        affect.train("lstm", tmp_path / n, tmp_path / f"{n}-run", QUICK) for n in names
    )
    assert (set(clean.classes), clean.metrics["speakers"]) == (set(WORDS.values()), 4)
    for other in others:
        pd.testing.assert_frame_equal(*(r.predictions.drop(columns="file") for r in (clean, other)))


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


@pytest.mark.parametrize(
    "experiment", ["lstm", "iemocap/raw-classification", "functionals", "whisper-fast"]
)
def test_odd_clips_train_without_nan(experiment, rows, write_table, tmp_path):
    odd = {
        "full": np.resize([1.0] * 20 + [-1.0] * 20, 8000),
        "short": np.ones(320) / 9,
        "mute": np.zeros(800),
    }
    for name, samples in odd.items():
        write_wav(tmp_path / f"{name}.wav", samples)
    table = write_table(rows[:32] + [rows[0] | {"file": f"{name}.wav"} for name in odd])
    result = affect.train(experiment, table, tmp_path / "run", QUICK)
    assert np.isfinite(result.probabilities(result.predictions)).sum() == 35 * 4


@pytest.mark.parametrize(
    ("change", "overrides", "message"),
    [
        ({"label": "calm"}, [], "at least two classes"),
        ({"speaker": "solo"}, [], "has one speaker"),
        ({}, ["split.folds=11"], "more than the 10 speakers"),
        ({}, ["features.normalisation=neutral", "data.neutral_label=calm"], "needs a class 'calm'"),
        ({}, ["split.test_speakers=Ses01F;nobody"], "Check: .*nobody"),
    ],
)
def test_data_that_cannot_work_is_refused(rows, write_table, change, overrides, message):
    with pytest.raises(AffectError, match=message):
        affect.train("lstm", write_table([row | change for row in rows]), None, overrides)


@pytest.mark.parametrize("experiment", ["lstm", "whisper-fast"])
def test_a_class_of_one_speaker_is_never_recognised_and_that_is_said(
    experiment, rows, write_table, tmp_path, caplog
):
    table = write_table([rows[0] | {"label": "zest"}, *rows[1:16]])
    result = affect.train(experiment, table, tmp_path / "run", QUICK)
    assert "tests 'zest' but has no clip of it to train on" in caplog.text
    assert result.metrics["recall"][-1] == 0


def test_text_stays_text_in_files_and_mlflow(rows, write_table, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    words = {
        "anger": "=1+1",
        "happiness": "${oc.env:SECRET}",
        "neutral": "???",
        "sadness": "a'b\"/..",
    }
    name = "it's ${oc.env:SECRET} %_.csv"
    table = write_table(
        [r | {"label": words[r["label"]], "speaker": "@" + r["speaker"]} for r in rows], name
    )
    result = affect.train("lstm", table, tmp_path / "run", [*QUICK, "name=${oc.env:SECRET}' or 1"])
    assert affect.load(result.folder).classes == tuple(sorted(words.values()))
    assert affect.train(result.folder / "config.yaml", None, result.folder).uar == result.uar
    with (result.folder / "predictions.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[:1] in ("=", "@")]
    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name(table.stem).experiment_id])
    assert "${oc.env:SECRET}' or 1" in [run.info.run_name for run in runs]
    assert "leaked" not in str(runs)
    assert not [f for f in result.folder.rglob("*.*") if b"leaked" in f.read_bytes()]


def test_a_model_folder_runs_no_code(model, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    copy = shutil.copytree(model, tmp_path / "model")
    torch.save(Payload(), copy / "weights.safetensors")
    with pytest.raises(AffectError, match="damaged"):
        affect.load(copy)
    # Nor through an encoder's folder that it names.
    (tmp_path / "config.json").write_text('{"model_type": "wav2vec2"}')
    torch.save(Payload(), tmp_path / "pytorch_model.bin")
    spec = json.loads((copy / "model.json").read_text())
    spec["features"] = {"kind": "pretrained", "encoder": str(tmp_path)}
    (copy / "model.json").write_text(json.dumps(spec))
    with pytest.raises(AffectError, match=r"no model\.safetensors"):
        affect.load(copy)
    assert not (tmp_path / "ran").exists()


def hours_of_silence(path, hours):
    """A sparse file, which takes no room."""
    size = int(hours * 3600) * 16000
    header = (b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, 8000, 16000, 2, 16, b"data", size)
    path.write_bytes(struct.pack("<4sI8sIHHIIHH4sI", *header))
    os.truncate(path, size + 44)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("rows", "over 1,000,000 rows"),
        ("bytes", "over 500 MB"),
        ("clip", "clips over 30 minutes"),
        ("file", "lasts over 4 hours"),
    ],
)
def test_past_a_limit_it_is_refused_within_a_cap_on_memory_and_time(
    rows, write_table, tmp_path, case, message
):
    table = write_table([*rows[:16], rows[0] | {"file": "long.wav"}])
    hours_of_silence(tmp_path / "long.wav", 24 if case == "file" else 0.6)
    if case == "rows":
        table.write_text("file,label\n" + "a.wav,x\n" * 3_000_000)
    elif case == "bytes":
        os.truncate(table, 10**10)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "affect", "check", table]
    env = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env=env)
    assert done.returncode == 1
    assert message in done.stdout + done.stderr
