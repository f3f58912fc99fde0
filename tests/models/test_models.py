import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from affect.models import LstmConfig, TransformerConfig
from affect.models.classifier import average_windows
from affect.models.lstm import AttentionPooling
from affect.models.transformer import EncoderLayer, SelfAttention, positional_encoding
from affect.training.experiment import load_experiment


def test_attention_pooling_equations_1_to_3():
    pooling = AttentionPooling(cells=2, size=2)
    with torch.no_grad():
        pooling.project.weight.copy_(torch.tensor([[1.0, 0.0], [0.0, 2.0]]))
        pooling.project.bias.copy_(torch.tensor([0.0, -1.0]))
        pooling.context.weight.copy_(torch.tensor([[1.0, 0.5]]))
    states, lengths = torch.tensor([[[1.0, 0.0], [0.0, 1.0], [9.0, 9.0]]]), torch.tensor([2])
    # f(h0) = tanh(1, -1) and f(h1) = tanh(0, 1), so f(h)u is 0.3808 for both.
    assert pooling.weights(states, lengths)[0].tolist() == pytest.approx([0.5, 0.5, 0])
    # Now f(h1) = tanh(2, 0): exp(0.3808) = 1.4635, exp(0.9640) = 2.6222.
    states[0, 1] = torch.tensor([2.0, 0.5])
    assert pooling.weights(states, lengths)[0].tolist() == pytest.approx(
        [0.3582, 0.6418, 0], abs=1e-4
    )
    assert pooling(states, lengths)[0].tolist() == pytest.approx([1.6418, 0.3209], abs=1e-4)


def test_self_attention_equations_1_and_2():
    attention = SelfAttention(d_model=2, heads=1)
    with torch.no_grad():
        attention.project.weight.copy_(torch.cat([torch.eye(2), 2 * torch.eye(2), -torch.eye(2)]))
        attention.join.weight.copy_(torch.eye(2))
        attention.join.bias.zero_()
    z = attention(torch.eye(2)[None], torch.ones(1, 2, dtype=torch.bool))
    # QK'/sqrt(2) has sqrt(2) on its diagonal, and exp(sqrt(2)) / (exp(sqrt(2)) + 1) = 0.8044.
    assert z.flatten().tolist() == pytest.approx([-0.8044, -0.1956, -0.1956, -0.8044], abs=1e-4)


def test_encoder_layer_equals_torchs():
    torch.manual_seed(0)
    ours = EncoderLayer(TransformerConfig(d_model=8, heads=2, feedforward=16)).eval()
    theirs = nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True, norm_first=True)
    theirs.self_attn.in_proj_weight = ours.attention.project.weight
    theirs.self_attn.out_proj = ours.attention.join
    theirs.linear1, theirs.linear2 = ours.feedforward[1], ours.feedforward[3]
    steps, valid = torch.randn(2, 5, 8), torch.arange(5) < torch.tensor([[5], [3]])
    torch.testing.assert_close(ours(steps, valid), theirs(steps, src_key_padding_mask=~valid))


def test_positional_encoding():
    expected = [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    assert positional_encoding(4, 4, "cpu")[3].tolist() == pytest.approx(expected, abs=1e-6)


def test_window_probabilities_are_averaged():
    windows = torch.tensor([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]])
    means = average_windows(windows, np.array([1, 0, 1]))
    np.testing.assert_allclose(means, [[0.2, 0.8], [0.6, 0.4]], rtol=1e-6)


def test_the_papers_lstm_has_table_1():
    experiment = load_experiment("compare/lstm2-attention1-balanced")
    network = experiment.model.build(40, 3, False)
    assert experiment.trainer.learning_rate == 0.0005
    assert (network.lstm.hidden_size, network.lstm.num_layers) == (128, 2)
    assert network.attention.project.weight.shape == (1, 128)
    assert network.head[0].p == pytest.approx(0.3)
    assert network.head[1].out_features == 20


def test_raw_audio_goes_through_six_convolutions():
    network = TransformerConfig().build(160, 4, waveform=True)
    assert [layer.kernel_size[1] for layer in network.waveform.convolutions] == [1] * 6
    steps, lengths = network.waveform(torch.randn(1, 500, 160), torch.tensor([301]))
    assert (steps.shape, lengths.item()) == ((1, 250, 64), 151)


@pytest.mark.parametrize(
    ("config", "width"),
    [
        (LstmConfig(cells=8, attention_size=0), 5),
        (LstmConfig(cells=8, layers=2, frames_per_step=3), 5),
        (TransformerConfig(d_model=8), 5),
        (TransformerConfig(d_model=8, frames_per_step=3), 5),
        (TransformerConfig(d_model=8), 160),
        (TransformerConfig(d_model=8, frames_per_step=2), 160),
    ],
)
@given(lengths=st.lists(st.integers(1, 30), min_size=1, max_size=4), extra=st.integers(0, 9))
def test_output_ignores_the_batch_and_the_padding(config, width, lengths, extra):
    torch.manual_seed(0)
    network = config.build(width, 3, waveform=width == 160).eval()
    frames = torch.randn(len(lengths), max(lengths) + extra, width)
    together = network(frames, torch.tensor(lengths))
    alone = [network(frames[i : i + 1, :n], torch.tensor([n])) for i, n in enumerate(lengths)]
    torch.testing.assert_close(together, torch.cat(alone), atol=1e-5, rtol=1e-4)
