import shutil

import numpy as np
import pytest
import soundfile
from mlflow import MlflowClient

import affect
from affect import AffectError
from affect.report.page import write_report
from affect.runs.folder import RunFolder
from affect.scoring.false_alarms import negative_classes


@pytest.fixture(scope="module")
def result(model, iemocap, calls, tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluation")
    return affect.evaluate(model, iemocap, out, ["data.classes=anger,sadness"], conversations=calls)


@pytest.mark.parametrize("point", [None, 9, 14])
def test_each_point_is_what_predict_gives_with_those_priors(result, model, calls, point):
    scores = result.metrics["conversations"]
    scores = scores if point is None else scores["curve"][point]
    predictor = affect.load(model, priors=f"neutral={scores['neutral_prior']}")
    rows = [row for file in calls.iterdir() for row in predictor.timeline(file).rows]
    alarms = [row.prediction in ("anger", "sadness") for row in rows]
    expected = np.average(alarms, weights=[row.end - row.start for row in rows])
    assert scores["false_alarms"] == pytest.approx(expected, abs=1e-3)
    # Out of all four classes, though the data has two.
    table = result.predictions
    given = [answer.prediction for answer in predictor.predict_files(table["path"])]
    finds = (table["label"] == given).groupby(table["label"]).mean().to_dict()
    assert scores["finds"] == pytest.approx(finds)


def test_a_higher_neutral_prior_never_adds_a_false_alarm_or_a_find(result):
    curve = result.metrics["conversations"]["curve"]
    values = np.array([[point["false_alarms"], *point["finds"].values()] for point in curve])
    assert (np.diff(values, axis=0) <= 1e-9).all()
    assert values[0].sum() > values[-1].sum()


def test_it_is_printed_logged_and_repeatable(result, tmp_path, run_cli):
    scores = result.metrics["conversations"]
    status, printed, _ = run_cli(*result.metrics["command"][1:], "--out", tmp_path)
    assert (status, RunFolder.load(tmp_path).metrics["key"]) == (0, result.metrics["key"])
    assert f"{100 * scores['false_alarms']:.1f}% a false alarm (anger, sadness)" in printed
    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name("iemocap").experiment_id])
    assert scores["false_alarms"] in [run.data.metrics.get("false_alarms") for run in runs]


def test_the_report_has_a_curve_for_each_class_and_fits_a_phone(result, page):
    write_report(result)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(result.report.as_uri())
    page.get_by_text("By recording").click()
    assert page.locator(".curves figure").count() == 2
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_other_priors_or_recordings_are_another_run(result, model, iemocap, calls, tmp_path):
    changed = shutil.copytree(calls, tmp_path / "calls")
    soundfile.write(changed / "silent.wav", np.zeros(8000), 8000)
    settings = ["data.classes=anger,sadness"]
    more = affect.evaluate(model, iemocap, None, settings, conversations=changed)
    assert more.metrics["conversations"]["recordings"][-1]["file"].endswith("silent.wav")
    other = affect.evaluate(model, iemocap, None, settings, priors="anger=0.5", conversations=calls)
    assert other.metrics["protocol"].endswith("with the priors anger 0.75 / sadness 0.25")
    assert result.metrics["protocol"].endswith("with equal priors")
    assert len({run.metrics["key"] for run in (result, more, other)}) == 3


def test_conversations_that_cannot_serve_are_named(model, iemocap, calls, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    for audio, settings, message in [
        (tmp_path, [], "hold no speech"),
        (tmp_path / "gone", [], "do not exist"),
        (calls, ["data.neutral_label=calm"], "data.neutral_label"),
    ]:
        with pytest.raises(AffectError, match=message):
            affect.evaluate(model, iemocap, None, settings, conversations=audio)


def test_without_a_known_negative_class_all_but_neutral_are_false_alarms():
    assert negative_classes(["Angry", "joy", "neutral"], "neutral") == ["Angry"]
    assert negative_classes(["complaint", "ok", "urgent"], "ok") == ["complaint", "urgent"]
