"""The self-attention model of Tarantino et al. (2019), section 3.5."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from affect.config import require
from affect.features.devices import attention_kernels
from affect.models.base import Network, NetworkConfig, stack_frames, valid_steps


@dataclass(frozen=True)
class TransformerConfig(NetworkConfig):
    kind: str = "transformer"
    layers: int = 2
    d_model: int = 64
    heads: int = 4
    feedforward: int = 128
    conv_channels: int = 8
    dropout: float = 0.1
    frames_per_step: int = 1

    def __post_init__(self) -> None:
        for key in ("layers", "d_model", "heads", "feedforward", "conv_channels"):
            require(getattr(self, key) >= 1, f"model.{key} must be at least 1")
        require(self.frames_per_step >= 1, "model.frames_per_step must be at least 1")
        require(
            self.d_model % 4 == 0 and self.d_model % self.heads == 0,
            "model.d_model must be a multiple of 4 and of model.heads",
        )
        require(0 <= self.dropout < 1, "model.dropout is from 0 to below 1")

    def gains_from_cpu_bf16(self, waveform: bool) -> bool:
        # With fewer steps, or the narrow waveform convolutions, the casts cost what bf16 saves.
        return self.frames_per_step == 1 and not waveform

    def build(self, width: int, classes: int, waveform: bool) -> Network:
        return SelfAttentionModel(self, width, classes, waveform)


class WaveformEncoder(nn.Module):
    """Six 1-D convolutions, each with max pooling: 320 samples (two frames) become one step."""

    CHANNELS = (1, 16, 32, 32, 64, 64, 64)

    def __init__(self) -> None:
        super().__init__()
        first, *rest = pairwise(self.CHANNELS)
        convolutions = [nn.Conv2d(*first, (31, 1), stride=(5, 1), padding=(15, 0))]
        convolutions += [nn.Conv2d(*channels, (5, 1), padding=(2, 0)) for channels in rest]
        for convolution in convolutions:
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        self.convolutions = nn.ModuleList(convolutions)

    def forward(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        steps, lengths = stack_frames(frames, lengths, 2)
        # As an image of one column, since only 2-D layers have the fast channels-last kernels.
        signal = steps.flatten(1)[..., None, None].permute(0, 3, 1, 2)  # (batch, 1, samples, 1)
        for convolution in self.convolutions:
            signal = convolution(signal).contiguous(memory_format=torch.channels_last)
            signal = functional.max_pool2d(signal, (2, 1)).relu()
            signal = _zero_padding(signal, lengths * (signal.shape[2] // steps.shape[1]))
        return signal[..., 0].transpose(1, 2), lengths


def positional_encoding(steps: int, d_model: int, device: torch.device) -> Tensor:
    """(steps, d_model): sines in the even columns, cosines in the odd."""
    rates = torch.exp(torch.arange(0, d_model, 2, device=device) * (-math.log(10000) / d_model))
    angles = torch.arange(steps, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


class SelfAttention(nn.Module):
    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(d_model, 3 * d_model, bias=False)  # w_q, w_k, w_v
        self.join = nn.Linear(d_model, d_model)

    def query_key_value(self, steps: Tensor) -> Tensor:
        """Eq. 1: (3, batch, heads, steps, d_k)"""
        return self.project(steps).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def received(self, steps: Tensor, valid: Tensor) -> Tensor:
        """(batch, steps): the attention that each step gets, averaged over heads and queries."""
        query, key, _ = self.query_key_value(steps)
        scores = query @ key.mT / math.sqrt(key.shape[-1])
        weights = scores.masked_fill(~valid[:, None, None], -torch.inf).softmax(dim=3).mean(dim=1)
        return (weights * valid[..., None]).sum(dim=1) / valid.sum(dim=1, keepdim=True)

    def forward(self, steps: Tensor, valid: Tensor) -> Tensor:
        qkv = self.query_key_value(steps)
        # On a CPU, attention is the one part that is slower in bf16.
        with torch.autocast("cpu", enabled=False), attention_kernels(steps.device.type):
            query, key, value = qkv.float() if qkv.is_cpu else qkv
            z = functional.scaled_dot_product_attention(query, key, value, valid[:, None, None])
        return self.join(z.transpose(1, 2).flatten(2))  # z is eq. 2


class EncoderLayer(nn.Module):
    """A pre-norm Transformer layer, which trains on little data without a warm-up."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.d_model)
        self.attention = SelfAttention(config.d_model, config.heads)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(config.d_model),
            nn.Linear(config.d_model, config.feedforward),
            nn.ReLU(),
            nn.Linear(config.feedforward, config.d_model),
        )
        self.dropout = config.dropout

    def forward(self, steps: Tensor, valid: Tensor) -> Tensor:
        steps = steps + self._drop(self.attention(self.norm(steps), valid))
        return steps + self._drop(self.feedforward(steps))

    def _drop(self, branch: Tensor) -> Tensor:
        """Dropout with one mask per window. On a CPU, one per step costs as much as the layer."""
        if not self.training:
            return branch
        return branch * functional.dropout(torch.ones_like(branch[:, :1]), self.dropout)


class ConvolutionHead(nn.Module):
    """Two 2-D convolutions with max pooling over the attentional matrix, then a linear layer."""

    def __init__(self, config: TransformerConfig, classes: int) -> None:
        super().__init__()
        channels = (1, config.conv_channels, 2 * config.conv_channels)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(*pair, kernel_size=3, padding=1) for pair in pairwise(channels)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(channels[-1] * config.d_model // 4, classes)

    def pool(self, steps: Tensor, lengths: Tensor) -> Tensor:
        # Rows are steps. Channels-last pooling is several times faster on a CPU.
        image = steps[..., None].permute(0, 3, 1, 2)  # (batch, 1, steps, d_model)
        for convolution in self.convolutions:
            # Whole pairs of rows are kept, so a clip pools alike however far it is padded.
            image = _zero_padding(image, lengths)
            image = functional.pad(image, (0, 0, 0, image.shape[2] % 2))
            image = convolution(image).contiguous(memory_format=torch.channels_last)
            image, lengths = functional.max_pool2d(image, 2).relu(), (lengths + 1) // 2
        return _zero_padding(image, lengths).sum(dim=2).flatten(1) / lengths[:, None]

    def forward(self, pooled: Tensor) -> Tensor:
        return self.output(self.dropout(pooled))


def _zero_padding(image: Tensor, lengths: Tensor) -> Tensor:
    return image * valid_steps(lengths, image.shape[2])[:, None, :, None]


class SelfAttentionModel(Network):
    attends = True

    def __init__(self, config: TransformerConfig, width: int, classes: int, waveform: bool) -> None:
        super().__init__()
        self.frames_per_step = config.frames_per_step
        self.waveform = WaveformEncoder() if waveform else None
        width = WaveformEncoder.CHANNELS[-1] if waveform else width
        self.project = nn.Linear(width * config.frames_per_step, config.d_model)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.d_model)
        self.head = ConvolutionHead(config, classes)

    def encode(self, frames: Tensor, lengths: Tensor, layers: int) -> tuple[Tensor, Tensor]:
        """The attentional matrix (batch, steps, d_model) after `layers`, and its lengths."""
        if self.waveform is not None:
            frames, lengths = self.waveform(frames, lengths)
        steps, lengths = stack_frames(frames, lengths, self.frames_per_step)
        steps = self.project(steps)
        steps = steps + positional_encoding(steps.shape[1], steps.shape[2], steps.device)
        valid = valid_steps(lengths, steps.shape[1])
        for layer in islice(self.layers, layers):
            steps = layer(steps, valid)
        return steps, lengths

    def attention_weights(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Of the last layer."""
        steps, lengths = self.encode(frames, lengths, len(self.layers) - 1)
        last = cast(EncoderLayer, self.layers[-1])
        return last.attention.received(last.norm(steps), valid_steps(lengths, steps.shape[1]))

    def embed(self, frames: Tensor, lengths: Tensor) -> Tensor:
        steps, lengths = self.encode(frames, lengths, len(self.layers))
        return self.head.pool(self.norm(steps), lengths)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.embed(frames, lengths))
