import numpy as np
import pytest
import torch

from affect.data.windows import WindowConfig
from affect.features import Mel
from affect.models import LstmConfig, TransformerConfig
from affect.models.classifier import Classifier, ModelSpec
from affect.models.transformer import SelfAttention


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
