"""Training on tables as people save them, on odd clips, and on data that cannot be split."""

import csv
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import affect
from affect import AffectError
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
