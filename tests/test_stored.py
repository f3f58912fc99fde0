"""What users stored must open in every later release. Never regenerate these folders."""

import shutil
from pathlib import Path

import pytest

import affect
from affect.report.page import write_report
from affect.results import Result
from affect.text_table import percent
from affect.training.experiment import load_experiment

STORED = Path(__file__).with_name("stored") / "format-1"


@pytest.mark.parametrize("name", ["lstm", "transformer", "ridge"])
def test_a_stored_run_opens_and_its_model_answers_as_it_did(name, tmp_path):
    result = Result.load(shutil.copytree(STORED / name, tmp_path / name))
    row = result.predictions.iloc[0]
    answer = affect.load(result.folder).predict(STORED / "clip.wav").record()
    for column in (f"p_{label}" for label in result.classes):
        assert answer[column] == pytest.approx(row[column], abs=1e-4)
    assert load_experiment(result.folder / "config.yaml").model.kind == name
    write_report(result)
    assert percent(result.uar) in (result.folder / "report.html").read_text()


def test_stored_runs_can_be_compared(run_cli):
    assert "within noise" in run_cli("compare", STORED / "lstm", STORED / "transformer")[1]
