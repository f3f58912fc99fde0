import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from affect.scoring.targets import Target


@given(seed=st.integers(0, 99), classes=st.integers(2, 7), smoothing=st.floats(0, 0.99))
def test_the_loss_equals_torchs_cross_entropy(seed, classes, smoothing):
    torch.manual_seed(seed)
    logits, labels = 20 * torch.randn(9, classes), torch.randint(classes, (9,))
    target = Target(tuple("abcdefg"[:classes]), smoothing)
    expected = cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
    torch.testing.assert_close(target.loss(logits, torch.eye(classes)[labels]), expected)


def test_calibration_finds_the_scale_that_made_the_labels():
    torch.manual_seed(0)
    outputs = torch.randn(4000, 3) / 4
    labels = torch.multinomial((7 * outputs).softmax(dim=1), 1)[:, 0]
    scale, _ = Target(("a", "b", "c")).calibrate(outputs, torch.eye(3)[labels], torch.ones(4000))
    assert scale == pytest.approx(7, rel=0.1)
    # Ten right out of ten leave room for doubt.
    right = torch.eye(2).repeat(5, 1)
    sure, _ = Target(("a", "b")).calibrate(right, right, torch.ones(10))
    assert torch.tensor(sure).sigmoid() == pytest.approx(1 - 1 / 24, abs=0.01)
