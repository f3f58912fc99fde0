import subprocess

import numpy as np
import pytest
import soundfile

from affect.inference.prediction import Prediction
from affect.inference.timeline.rows import Timeline

HOSTILE = '</script><b id="x">"a"\t=1\n'


@pytest.fixture
def file(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.zeros((13 * 8000, 2)), 8000)
    return tmp_path / "call.wav"


@pytest.fixture
def hostile(file):
    rows = [
        Prediction(
            str(file),
            channel,
            start,
            start + 2,
            channel,
            prediction=label,
            probabilities={label: 0.7},
        )
        for channel, start, label in [(0, 0.0, HOSTILE), (0, 2.0, "Ärger"), (1, 9.0, "Ärger")]
    ]
    return Timeline(str(file), 13.0, (HOSTILE, "Ärger"), rows)


def test_audacity_labels(hostile, tmp_path):
    hostile.save(tmp_path / "labels.txt")
    lines = [line.split("\t") for line in (tmp_path / "labels.txt").read_text("utf-8").splitlines()]
    assert [len(line) for line in lines] == [3, 3, 3]
    assert lines[2] == ["9.000000", "11.000000", "channel 1: Ärger"]


def test_praat_reads_the_textgrid(hostile, tmp_path, program):
    hostile.save(tmp_path / "call.TextGrid")
    script = 'Read from file: "call.TextGrid"\nList: "no", 1, "yes", "no"\n'
    (tmp_path / "list.praat").write_text(script)
    listed = subprocess.check_output(
        [program("praat_nogui"), "--utf8", "--run", tmp_path / "list.praat"]
    )
    assert [line.split("\t") for line in listed.decode().strip().splitlines()[1:]] == [
        ["0", "channel 0", '</script><b id="x">"a" =1', "2.0"],
        ["2.0", "channel 0", "Ärger", "4.0"],
        ["9.0", "channel 1", "Ärger", "11.0"],
    ]


def test_the_page_plays_seeks_and_keeps_text_as_text(hostile, tmp_path, page):
    hostile.save(tmp_path / "call.html")
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith("http") and problems.append(request))
    page.goto((tmp_path / "call.html").as_uri())
    audio = page.locator("audio")
    assert [lane.locator("button").count() for lane in page.locator(".lane").all()] == [2, 1]
    assert page.locator("#x").count() == 0
    assert "</script>" in page.locator(".key").first.inner_text()

    page.locator(".lane button").last.click()
    page.locator("#now", has_text="Ärger, 70%").wait_for()
    assert 9 <= audio.evaluate("a => a.currentTime") < 11
    assert audio.evaluate("a => a.duration") == pytest.approx(13, abs=0.2)
    assert not audio.evaluate("a => a.paused")
    page.locator(".lane").last.click()
    assert 6.4 < audio.evaluate("a => a.currentTime") < 8.5
    assert problems == []
