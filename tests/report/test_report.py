import html
import io
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import wavfile

import affect
from affect.audio import decode
from affect.report.attention import attention_pictures
from affect.report.page import calibration, write_report
from affect.runs.folder import RunFolder
from affect.scoring.targets import Target
from affect.text.columns import percent
from affect.workflows.derived import save_derived

MARKUP = '<img src=x onerror="document.title=1">${oc.env:HOME}{{7*7}}'


def test_the_report_in_a_browser(page, rows, write_table, tmp_path):
    rows = [
        row
        | {"label": row["label"].replace("anger", MARKUP), "age": 20 + n, "note": f"n{n}"}
        | {"room": MARKUP if n % 2 else "hall", "speaker": row["speaker"].replace("1F", MARKUP)}
        for n, row in enumerate(rows)
    ]
    settings = ["split.folds=2", "trainer.max_epochs=4", "split.validation=0.2"]
    result = affect.train("transformer", write_table(rows), tmp_path / "run", settings)
    # Moved, so that it cannot lean on the files beside it.
    report = (result.folder / "report.html").rename(tmp_path / "alone.html")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not complaints
    low, high = map(percent, result.metrics["uar_interval"])
    headline = page.inner_text("#uar")
    assert percent(result.uar) in headline
    assert f"{low} to {high}" in headline
    assert "speaker-independent" in page.inner_text("#protocol")
    assert page.locator("h2").all_inner_texts() == [
        *["Confusion", "By class", "By fold", "By speaker", "By slice", "Learning curves"],
        *["Calibration", "The most confident errors", "Where the model listened"],
        "How to repeat it",
    ]
    counts = [int(count) for count in page.locator(".confusion small").all_inner_texts()]
    assert counts == [count for row in result.metrics["confusion"] for count in row if count]
    names = page.locator("td.name").all_inner_texts()
    assert {"20 to 39", "80 to 99", "hall"} <= set(names)
    assert names.count(MARKUP) == 3, "a class, a speaker and a slice, each as plain text"
    assert page.locator("img").count() == 0
    assert "values to show: note" in page.inner_text("body")
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.fixture(scope="module")
def seven_classes(tmp_path_factory):
    """Made-up predictions. A class is right 1, 4, 7... times in 20, and else taken for the next."""
    classes = ("anger", "boredom", "disgust", "fear", "happiness", "neutral", "sadness")
    rows = [
        {
            "label": label,
            "prediction": classes[(index + (n > 3 * index)) % 7],
            "speaker": f"s{n % 6}",
        }
        for index, label in enumerate(classes)
        for n in range(20)
    ]
    table = pd.DataFrame(rows).assign(channel=np.nan, start=np.nan, end=np.nan, fold="all")
    table["file"] = [f"recordings/2024/support_line_call_{n:020}.wav" for n in table.index]
    table["audio_key"] = table["path"] = table["file"]
    for name in classes:
        table[f"p_{name}"] = np.where(table["prediction"] == name, 0.7, 0.05)
    about = {"experiment": "made up", "data": "seven", "protocol": "none", "slices": [], "seed": 0}
    about |= {"key": "k", "data_fingerprint": "f", "command": ["affect", "evaluate", "my model"]}
    out = RunFolder(tmp_path_factory.mktemp("seven"))
    return save_derived(out, Target(classes), {"test": table}, ["all"], about)


def test_no_table_overflows_on_a_phone(page, seven_classes):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((seven_classes.folder / "report.html").as_uri())
    assert page.locator("table").count() == 4
    assert page.locator("tr:has(td.file)").first.locator("td:visible").count() == 5
    too_wide = """elements => elements
        .filter(e => e.getBoundingClientRect().right > 390 || e.scrollWidth > e.clientWidth + 1)
        .map(e => e.innerText)"""
    assert page.locator("html, .scroll, table, th, td, #command").evaluate_all(too_wide) == []


def test_every_count_in_the_confusion_matrix_is_legible(page, seven_classes):
    def luminance(colour):
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour]
        return np.dot(linear, [0.2126, 0.7152, 0.0722])

    page.goto((seven_classes.folder / "report.html").as_uri())
    # Full blocks in place of the digits, so that a picture shows the text's own colour.
    counts = page.locator(".confusion small")
    counts.evaluate_all("all => all.forEach(count => count.innerText = '██')")
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    assert counts.count() == 14
    for box in (count.bounding_box() for count in counts.all()):
        middle = box["y"] + box["height"] / 2
        text, cell = box["x"] + box["width"] / 2 + 3, box["x"] + 2
        shades = [luminance(np.divide(picture.getpixel((x, middle)), 255)) for x in (text, cell)]
        assert (max(shades) + 0.05) / (min(shades) + 0.05) >= 4.5, "WCAG's contrast for small text"


def text_of(result, pattern):
    found = re.findall(pattern, (result.folder / "report.html").read_text(), re.DOTALL)
    return [" ".join(html.unescape(re.sub("<.*?>", "", part)).split()) for part in found]


def test_the_weakest_class_is_named(seven_classes):
    assert text_of(seven_classes, '<p id="weakest">(.*?)</p>') == [
        "The weakest class is anger, with a recall of 5.0, most often taken for boredom."
    ]


def test_a_stored_command_is_shown(seven_classes):
    assert text_of(seven_classes, '<pre id="command">(.*?)</pre>') == [
        f"affect evaluate 'my model' --out {seven_classes.folder}-again"
    ]


@pytest.fixture
def trained(model, tmp_path):
    return RunFolder.load(shutil.copytree(model.parent, tmp_path / "Zoë's $run <1>"))


def test_the_command_repeats_the_run(trained, run_cli):
    write_report(trained)
    (command,) = text_of(trained, '<pre id="command">(.*?)</pre>')
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], text=True)
    program, *arguments = words.splitlines()
    assert (program, run_cli(*arguments)[0]) == ("affect", 0)
    again = Path(arguments[-1])
    assert again != trained.folder
    assert RunFolder.load(again).predictions.equals(trained.predictions)


def test_a_class_without_an_attention_picture_is_named(trained):
    table = trained.predictions
    table["prediction"] = table["label"].replace("anger", "sadness")
    table.loc[table["label"] == "neutral", "path"] = str(trained.folder / "gone.wav")
    write_report(trained)
    assert text_of(trained, '<p class="left-out">(.*?)</p>') == [
        "No picture for neutral: its clip or its fold's model could not be read.",
        "No picture for anger: no test clip was classified correctly.",
    ]
    assert len(text_of(trained, '<svg class="attention"')) == 2


def clip_names(result):
    """Under the attention pictures."""
    return set(text_of(result, r"\d s · ([^<]*)</figcaption>"))


def test_a_clip_is_named_and_drawn_from_its_channel(trained, tmp_path):
    table = trained.predictions
    table["prediction"] = table["label"]
    samples, rate = decode(Path(table["path"][0]))
    wavfile.write(tmp_path / "mono.wav", rate, samples)
    wavfile.write(tmp_path / "call.wav", rate, np.stack([samples[::-1], samples], axis=1))
    table[["path", "file", "channel"]] = str(tmp_path / "mono.wav"), "mono.wav", None
    alone = attention_pictures(trained).clips[0]
    write_report(trained)
    assert clip_names(trained) == {"mono.wav"}
    table[["path", "file", "channel"]] = str(tmp_path / "call.wav"), "call.wav", 1.0
    in_call = attention_pictures(trained).clips[0]
    assert (in_call.spectrogram, in_call.weights) == (alone.spectrogram, alone.weights)
    write_report(trained)
    assert clip_names(trained) == {"call.wav, channel 1"}


def test_calibration_error():
    # Ten bins of two. Half are 90% sure and right, and half 60% sure and right once in two.
    confidence, hits = np.repeat([0.9, 0.6], 10), np.array([1] * 10 + [1, 0] * 5)
    assert calibration(confidence, hits)[0] == pytest.approx(0.1)
