import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import affect
from affect.audio import decode
from affect.data.corpora.synthetic import write_wav
from affect.text.columns import percent

ROOT = Path(__file__).parents[2]
TOO_FEW_GPUS = "this machine has" if torch.cuda.is_available() else "CUDA was asked for"


def test_train_prints_the_scores_and_takes_overrides_anywhere(run_cli, iemocap, tmp_path):
    status, printed, _ = run_cli(
        "train",
        "lstm",
        "split.folds=2",
        "--data",
        iemocap,
        "trainer.max_epochs=1",
        "--out",
        tmp_path,
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert status == 0
    assert f"UAR {percent(metrics['uar'])}" in printed
    assert f"WA {percent(metrics['wa'])}" in printed
    assert [len(fold["epochs"]) for fold in metrics["folds"]] == [1, 1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train lsmt", "Did you mean 'lstm'"),
        ("train lstm", "add --data"),
        ("train lstm --data nowhere", "nowhere does not exist"),
        ("train iemocap/raw-regression", "licensed"),
        ("train lstm trainer.accelerator=cuda trainer.devices=99", TOO_FEW_GPUS),
        ("train lstm trainer.accelerator=mps trainer.devices=99", "this machine has"),
        ("predict a.wav --model nowhere", "no model.json"),
        ("predict -", "--timeline"),
        ("predict - --html page.html", "needs a file"),
        ("predict a.wav b.wav --html page.html", "one recording"),
        (f"predict a.wav --labels {__file__}", "would be overwritten"),
        ("predict a.wav --labels a.txt --textgrid a.txt", "its own file"),
        ("train lstm trainer.batch_size=100000", "at most 8192"),
        ("evaluate shipped --data emodb split.folds=3", "no effect here"),
    ],
)
def test_a_mistake_is_one_message(run_cli, command, message):
    status, printed, errors = run_cli(*command.split())
    assert (status, printed, errors.count("\n")) == (1, "", 1)
    assert message in errors


def test_predict_answers_in_order_and_names_what_it_cannot_read(run_cli, model, rows, tmp_path):
    write_wav(tmp_path / "silence.wav", np.zeros(8000))
    files = [rows[9]["file"], str(tmp_path / "silence.wav"), rows[0]["file"]]
    status, printed, errors = run_cli(
        "predict", "gone.wav", *files, "--model", model, "--format", "csv"
    )
    records = list(csv.DictReader(io.StringIO(printed)))
    assert status == 1
    assert "gone.wav" in errors
    assert [record["file"] for record in records] == files
    assert list(records[0])[:3] == ["file", "prediction", "p_anger"]
    assert [bool(record["prediction"]) for record in records] == [True, False, True]

    as_json = json.loads(run_cli("predict", *files, "--model", model.parent, "--format", "json")[1])
    assert [{k: str(v or "") for k, v in record.items()} for record in as_json] == records
    assert "silence.wav" in run_cli("predict", tmp_path, "--model", model)[1]


def test_an_array_gives_what_its_file_gives(model, rows):
    predictor, (samples, rate) = affect.load(model), decode(Path(rows[0]["file"]))
    expected = predictor.predict(rows[0]["file"]).probabilities
    assert predictor.predict((samples * 32768).astype("i2"), rate).probabilities == expected
    assert sum(expected.values()) == pytest.approx(1)
    with pytest.raises(affect.AffectError, match="rate"):
        predictor.predict(samples)


def test_the_wheel_works_outside_the_checkout(iemocap, sentences, tmp_path):
    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    assert python("-c", "import affect; print(affect.__file__)").startswith(str(tmp_path))
    overrides = ["features=is09", "split.folds=2", "trainer.max_epochs=1"]
    write_wav(tmp_path / "call.wav", np.pad(sentences[0], 16000))
    assert "happiness" in python("-m", "affect", "predict", "call.wav", "--html", "call.html")
    assert "UAR" in python("-m", "affect", "train", "lstm", "--data", iemocap, *overrides)


def test_a_lack_of_memory_is_one_message(run_cli, iemocap, tmp_path):
    errors = run_cli(
        "train",
        "lstm",
        "--data",
        iemocap,
        "--out",
        tmp_path,
        "model.cells=9000000000",
        "split.only=1",
        "trainer.max_epochs=1",
    )[2]
    assert "error: out of memory" in errors
