import numpy as np
import pytest
import torch

import affect
from affect.features import Mel
from affect.inference.classifier import Classifier, ModelSpec
from affect.models import LstmConfig, TransformerConfig
from affect.models.transformer import SelfAttention
from affect.report.page import calibration
from affect.text_table import percent
from affect.windows import WindowConfig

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


def test_calibration_error():
    # Ten bins of two. Half are 90% sure and right, and half 60% sure and right once in two.
    confidence, hits = np.repeat([0.9, 0.6], 10), np.array([1] * 10 + [1, 0] * 5)
    assert calibration(confidence, hits)[0] == pytest.approx(0.1)


def test_attention_received_equals_torchs():
    torch.manual_seed(0)
    ours, theirs = SelfAttention(8, 2), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight = ours.project.weight
    steps = torch.randn(1, 5, 8)
    expected = theirs(*[steps[:, :3]] * 3)[1].mean(dim=1)
    received = ours.received(steps, torch.arange(5)[None] < 3)
    torch.testing.assert_close(received, torch.nn.functional.pad(expected, (0, 2)))


@pytest.mark.parametrize("network", [LstmConfig(), TransformerConfig(frames_per_step=4)])
def test_attention_covers_a_clip_of_many_windows(network):
    classifier = Classifier(ModelSpec(("a", "b"), Mel(), WindowConfig(20, 15), network)).eval()
    weights = classifier.attention(np.random.default_rng(0).random((57, 40), "f4"))
    assert weights.shape == (57,)
    assert weights.min() > 0
