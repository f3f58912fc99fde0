"""The timeline's page, in Chromium."""

import csv
import io
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from affect.audio.segment import Segment
from affect.data.loading import DataConfig, read_corpus
from affect.inference.prediction import Prediction
from affect.inference.timeline.page import write_page
from affect.inference.timeline.rows import Timeline

expect = pytest.importorskip("playwright.sync_api").expect

CLASSES = ("anger", "disgust", "fear", "happiness", "neutral", "sadness")
HOSTILE = '=1+1,"</script><b id="x">'
STRONGEST_ANGER = 43


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    """Five minutes. Row n starts at 5n + 1 s, and lasts 0.5 s. Row 59 is unlabelled."""
    file = tmp_path_factory.mktemp("audio") / "call #1.wav"
    soundfile.write(file, np.zeros((300 * 8000, 2), "i2"), 8000)
    rows = []
    for n in range(60):
        shares = [0.1] * 6
        shares[n % 6] = 0.5
        shares = {STRONGEST_ANGER: [0.9] + [0.02] * 5, 59: None}.get(n, shares)
        segment = Segment(str(file), n % 2, 5 * n + 1.0, 5 * n + 1.5, [0, "caller"][n % 2])
        rows.append(Prediction.of(segment, CLASSES, shares))
    return Timeline(str(file), 300.0, CLASSES, rows, "my-model")


@pytest.fixture
def show(page, tmp_path):
    """Opens a timeline's page, which must raise no error and ask for nothing but its files."""
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: "Security" in message.text and problems.append(message))
    page.on("request", lambda request: request.url.startswith("http") and problems.append(request))

    def open_page(timeline, name="call.html", fragment="", words=None):
        write_page(timeline, tmp_path / name, Path(timeline.file).as_uri(), words)
        page.goto("about:blank")
        page.goto((tmp_path / name).as_uri() + fragment)

    yield open_page
    assert problems == []


def audio(page, expression):
    return page.locator("audio").evaluate(f"audio => audio.{expression}")


def scrolled(page):
    """The second in the middle of the view."""
    return page.locator("#view").evaluate(
        "view => 300 * (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth"
    )


def saved(page, button, path):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return list(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))[1:]


def test_one_click_plays_a_labels_strongest_moment_and_no_more(timeline, show, page):
    show(timeline, words={STRONGEST_ANGER: "Third time"})
    expect(page.locator("#about")).to_contain_text("model: my-model")
    page.get_by_label("Strongest anger").click()
    expect(page.locator("audio")).to_have_js_property("currentTime", 216.5)
    assert audio(page, "paused")
    assert audio(page, "played.length") == 1
    assert audio(page, "played.start(0)") == 216
    assert audio(page, "played.end(0)") < 217.5
    expect(page.locator(".segment[aria-current=true]")).to_be_in_viewport()
    expect(page.locator(".moment")).to_have_count(11)
    expect(page.locator(".moment").first).to_have_text(re.compile("3:36.*90%.*Third time"))
    page.select_option("#only-party", "caller")
    expect(page.locator(".moment")).to_have_count(1)


def test_the_keyboard_goes_by_time_and_space_pauses(timeline, show, page):
    rows = [*timeline.rows[:2], replace(timeline.rows[2], end=200), timeline.rows[59]]
    show(replace(timeline, rows=rows), fragment="#t=1")
    names = []
    for _ in rows:
        names.append(page.locator(":focus").get_attribute("aria-label"))
        page.keyboard.press("Tab")
    assert names == [
        "0:01 party 0, anger, 50%",
        "0:06 caller, disgust, 50%",
        "0:11 party 0, fear, 50%",
        "4:56 caller, unlabelled speech",
    ]
    page.locator(".segment").nth(2).click()
    expect(page.locator("#clock")).not_to_contain_text("0:11")
    page.keyboard.press("Space")
    assert audio(page, "paused")
    page.keyboard.press("Space")
    assert not audio(page, "paused")
    assert audio(page, "currentTime") >= 12


def test_the_view_stays_where_the_user_puts_it(timeline, show, page):
    show(timeline)
    page.click("#play")
    page.locator("#view").evaluate("view => view.scrollLeft = view.scrollWidth / 2")
    middle = scrolled(page)
    # Playing on selects the segment that is heard.
    expect(page.locator("#span")).to_contain_text("0:0")
    assert scrolled(page) == middle > 150
    page.locator("#zoom").fill("0.9")
    assert scrolled(page) == pytest.approx(middle, abs=0.1)


@pytest.mark.parametrize("colours", ["none", "active"])
def test_labels_differ_in_grey_and_in_forced_colours_on_a_phone(timeline, show, page, colours):
    page.emulate_media(forced_colors=colours)
    page.set_viewport_size({"width": 390, "height": 800})
    rows = [replace(row, start=n, end=n + 1, party=0) for n, row in enumerate(timeline.rows[:6])]
    show(replace(timeline, rows=rows, seconds=7))
    bars = [Image.open(io.BytesIO(bar.screenshot())) for bar in page.locator(".segment").all()]
    greys = [np.asarray(bar.convert("L"), float)[-24:-4, 4:24] for bar in bars]
    assert all(grey.mean() < 220 for grey in greys)
    assert all(np.abs(one - other).mean() > 10 for one, other in combinations(greys, 2))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    boxes = [share.bounding_box() for share in page.locator(".legend span").all()]
    assert [box["x"] + box["width"] < 390 for box in boxes] == [True] * 6


def test_an_emotion_keeps_its_look_among_other_classes(timeline, show, page):
    def looks(classes):
        show(replace(timeline, classes=classes, rows=[]))
        styles = "all => all.map(swatch => getComputedStyle(swatch).background)"
        return page.locator(".chip .swatch").evaluate_all(styles)

    six, eight = looks(CLASSES), looks(("bored", "Angry", *CLASSES[1:], "surprise"))
    assert eight[1:7] == six
    assert len(set(eight)) == 8
    expect(page.locator("#summary")).to_have_text("No speech was found.")


def test_corrections_outlast_a_reload_and_only_they_are_saved(timeline, show, page, tmp_path):
    show(timeline, fragment="#t=6")
    expect(page.locator("#save")).to_be_disabled()
    page.get_by_label("Label as anger").click()
    for key in ("ArrowRight", "3", "ArrowRight", "1"):
        page.keyboard.press(key)
    page.click("#undo")
    page.select_option("#party", label="another party")
    page.reload()
    expect(page.locator("#progress")).to_have_text("2 of 60 reviewed")
    expect(page.locator("#names div")).to_have_text(["party 0", "caller", "party 2"])
    first = [
        [timeline.file, "1", "caller", "6", "6.5", "anger", "disgust"],
        [timeline.file, "0", "0", "11", "11.5", "fear", "fear"],
        [timeline.file, "1", "2", "16", "16.5", "", "happiness"],
    ]
    assert saved(page, "#save", tmp_path / "one.csv") == first

    show(replace(timeline, file=str(tmp_path / "gone.wav")), "other.html", "#t=296")
    expect(page.locator("#no-audio")).to_be_visible()
    expect(page.locator("#progress")).to_have_text("0 of 60 reviewed")
    page.keyboard.press("5")
    second = [str(tmp_path / "gone.wav"), "1", "caller", "296", "296.5", "neutral", ""]
    assert saved(page, "#save-all", tmp_path / "all.csv") == [*first, second]

    # Another model may cut the call differently.
    show(replace(timeline, rows=[replace(timeline.rows[1], end=7)]), fragment="#t=6")
    page.keyboard.press("6")
    expect(page.locator("#progress")).to_have_text("1 of 1 reviewed, and 2 in an earlier timeline")


def test_a_page_that_holds_its_audio_keeps_text_as_text(timeline, show, page, tmp_path):
    soundfile.write(file := tmp_path / "<b id=x>.wav", np.zeros(3 * 8000), 8000)
    classes = (HOSTILE, "Ärger")
    segments = [Segment(str(file), 0, start, start + 0.5, HOSTILE) for start in (1, 2)]
    rows = [Prediction.of(segment, classes, [0.7, 0.3]) for segment in segments]
    write_page(
        Timeline(str(file), 3, classes, rows, HOSTILE), tmp_path / "a.html", words={0: HOSTILE}
    )
    page.goto((tmp_path / "a.html").as_uri() + "#t=1")
    for key in ("1", "ArrowRight", "2"):
        page.keyboard.press(key)
    expect(page.locator("audio")).to_have_js_property("currentTime", 2.5)
    assert audio(page, "duration") == pytest.approx(3, abs=0.2)
    assert page.locator("#x").count() == 0
    assert saved(page, "#save", tmp_path / "a.csv")[0][5] == f"'{HOSTILE}"
    table = read_corpus(DataConfig(str(tmp_path / "a.csv"))).table
    assert (table["label"].tolist(), set(table["party"])) == (list(classes), {HOSTILE})
