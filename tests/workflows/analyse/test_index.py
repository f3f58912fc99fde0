"""The index in a browser, opened from disk."""

import numpy as np
import pytest
from recordings import encode
from waiting import wait_until

import affect
from affect.report.calls.index import write_index

MARKUP = "</script><img src=x>"


def call(number):
    return {
        "file": f"call-{number}.wav",
        "status": "ok",
        "rank": number,
        "score": 1 - number / 2000,
        "moment_start": 65.5,
        "moment_label": "anger",
        "ending": ["anger", "neutral"][number % 2],
        "party": 0,
        "seconds": 60 + number % 500,
        "problem": "",
        "page": f"calls/{number}.html",
        "agent": MARKUP if number == 7 else ["Ana", "Ben", "Cy"][number % 3],
    }


def test_it_sorts_and_filters_all_calls_and_not_only_those_shown(page, tmp_path):
    lost = dict.fromkeys(call(0)) | {"file": "lost.wav", "status": "unreadable", "problem": "gone"}
    write_index(tmp_path / "index.html", [*map(call, range(1, 2000)), lost], ["agent"], "m", ["a"])
    page.goto((tmp_path / "index.html").as_uri())
    files, count = page.locator("td.file"), page.locator("#count")
    assert (files.count(), count.inner_text()) == (100, "2000 of 2000 calls")
    assert "anger at 1:05" in page.locator("tbody tr").first.inner_text()
    assert (page.locator("img").count(), MARKUP in page.inner_text("tbody")) == (0, True)

    for first in ("call-1.wav", "call-1999.wav"):
        page.get_by_role("button", name="Score").click()
        assert files.first.inner_text() == first
    page.get_by_label("Search").fill("GONE")
    assert files.all_inner_texts() == ["lost.wav\nunreadable: gone"]
    page.get_by_label("Search").fill("")
    page.get_by_role("combobox", name="agent").select_option("Ana")
    page.get_by_role("combobox", name="Ending").select_option("anger")
    page.get_by_label("Least score").fill("0.5")
    page.get_by_role("button", name="Show more").click()
    expected = [f"call-{number}.wav" for number in range(996, 0, -6)]
    assert files.all_inner_texts() == expected
    page.reload()
    assert files.all_inner_texts() == expected

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("combobox", name="Sort by").select_option(label="Call ↑")
    assert files.first.inner_text() == "call-6.wav"


@pytest.mark.parametrize(
    ("name", "codec", "copied"),
    [("a #1 50% é.wav", "pcm_mulaw", False), ("b.flac", "flac", False), ("c.wav", "g722", True)],
)
def test_a_call_opens_at_its_strongest_moment(
    name, codec, copied, page, sentences, model, tmp_path
):
    samples = np.concatenate([np.pad(spoken, 16000) for spoken in sentences[:2]])
    file = encode(tmp_path / name, codec, 16000, samples[None], "mono")
    analysis = affect.analyse(model, file, tmp_path / "out")
    assert any(analysis.folder.glob("calls/*.mp3")) == copied
    page.goto((analysis.folder / "index.html").as_uri())
    page.get_by_role("link", name=name).click()
    page.wait_for_selector("audio", state="attached")
    audio, start = page.locator("audio"), analysis.calls[0]["moment_start"]
    wait_until(lambda: audio.evaluate("audio => audio.readyState > 0 && audio.currentTime > 0"), 10)
    assert audio.evaluate("audio => audio.duration") == pytest.approx(len(samples) / 16000, abs=0.2)
    assert audio.evaluate("audio => audio.currentTime") == pytest.approx(start, abs=0.3)
