"""From the index of many calls to a model that is trained on corrections."""

import numpy as np
import pandas as pd
import pytest
import soundfile

import affect

expect = pytest.importorskip("playwright.sync_api").expect

QUICK = ["trainer.max_epochs=1", "split.folds=2"]


def assert_space_plays_only(page, start, end):
    audio = page.locator("audio")
    expect(audio).to_have_js_property("readyState", 4)
    page.keyboard.press("Space")
    expect(audio).to_have_js_property("currentTime", end, timeout=20_000)
    played = audio.evaluate("({ paused, played }) => [paused, played.start(0), played.end(0)]")
    assert played == [True, pytest.approx(start), pytest.approx(end, abs=0.5)]


def correct_in_browser(page, analysis, table):
    """Labels each call's strongest moment and the three next to it. Returns those segments."""
    segments = pd.read_csv(analysis / "segments.csv").sort_values("start", kind="stable")
    corrected = []
    for call in pd.read_csv(analysis / "calls.csv").itertuples():
        own = segments[segments["file"] == call.file].reset_index()
        (index,) = own.index[own["start"] == call.moment_start]
        page.goto((analysis / "index.html").as_uri())
        page.get_by_role("link", name=call.file).click()
        expect(page.locator("#verdict")).to_have_text("Choose the label that you hear.")
        if not corrected:
            assert_space_plays_only(page, own["start"][index], own["end"][index])
        key, step = ("ArrowRight", 1) if index < 5 else ("ArrowLeft", -1)
        for turn, label in enumerate(["anger", "anger", "sadness", "sadness"]):
            page.get_by_label(f"Label as {label}").click()
            page.keyboard.press(key)
            corrected.append(own.iloc[index + turn * step].to_dict() | {"label": label})
    with page.expect_download() as download:
        page.click("#save-all")
    download.value.save_as(table)
    return pd.DataFrame(corrected).sort_values(["file", "start"])


def test_corrections_from_the_index_train_on_the_right_audio(
    model, calls, page, run_cli, write_table, tmp_path, monkeypatch
):
    monkeypatch.chdir(calls)
    analysis, table = tmp_path / "analysis", tmp_path / "downloads/corrections.csv"
    assert run_cli("analyse", ".", "--model", model, "--out", analysis)[0] == 0
    corrected = correct_in_browser(page, analysis, table)
    assert set(corrected["channel"]) == {0, 1}
    monkeypatch.chdir(tmp_path)

    # The same segments, cut here into files of their own.
    clips = []
    for number, row in enumerate(corrected.itertuples()):
        samples, rate = soundfile.read(calls / row.file, dtype="int16")
        span = samples[round(row.start * rate) : round(row.end * rate), row.channel]
        soundfile.write(tmp_path / f"{number:02}.wav", span, rate)
        clips.append({"file": f"{number:02}.wav", "label": row.label, "speaker": row.file})
    cut = write_table(clips)

    trained = [affect.train("lstm", data, None, QUICK) for data in (table, cut)]
    assert trained[0].metrics["protocol"].startswith("2 folds by call, NOT speaker-independent")
    scored = [affect.evaluate(model, data) for data in (table, cut)]
    assert "NOT known to be speaker-independent" in scored[0].metrics["protocol"]
    for runs in (trained, scored):
        ours, expected = (run.probabilities(run.predictions) for run in runs)
        np.testing.assert_allclose(ours, expected, atol=1e-5)
