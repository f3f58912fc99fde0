"""The attention LSTM of Gorrostieta et al. (2018). The defaults are their Table 1."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from affect.config import require
from affect.models.base import Network, NetworkConfig, stack_frames, valid_steps


@dataclass(frozen=True)
class LstmConfig(NetworkConfig):
    kind: str = "lstm"
    layers: int = 1
    cells: int = 128
    attention_size: int = 2
    dense_units: int = 20
    keep_probability: float = 0.7
    frames_per_step: int = 1

    def __post_init__(self) -> None:
        for key in ("layers", "cells", "dense_units", "frames_per_step"):
            require(getattr(self, key) >= 1, f"model.{key} must be at least 1")
        require(self.attention_size >= 0, "model.attention_size must be 0 (off) or more")
        require(0 < self.keep_probability <= 1, "model.keep_probability is above 0, at most 1")

    def gains_from_cpu_bf16(self, waveform: bool) -> bool:
        return True

    def build(self, width: int, classes: int, waveform: bool) -> Network:
        return AttentionLstm(self, width, classes)


class AttentionPooling(nn.Module):
    def __init__(self, cells: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(cells, size)  # W and b
        self.context = nn.Linear(size, 1, bias=False)  # u

    def weights(self, states: Tensor, lengths: Tensor) -> Tensor:
        """(batch, steps, cells) -> alpha (batch, steps)"""
        scores = self.context(torch.tanh(self.project(states)))[..., 0]  # eq. 1
        scores = scores.masked_fill(~valid_steps(lengths, states.shape[1]), -torch.inf)
        return scores.float().softmax(dim=1)  # eq. 2

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        return (self.weights(states, lengths)[..., None] * states).sum(dim=1)  # eq. 3


class AttentionLstm(Network):
    def __init__(self, config: LstmConfig, width: int, classes: int) -> None:
        super().__init__()
        dropout = 1 - config.keep_probability
        self.frames_per_step = config.frames_per_step
        self.lstm = nn.LSTM(
            width * config.frames_per_step,
            config.cells,
            config.layers,
            batch_first=True,
            dropout=dropout if config.layers > 1 else 0,
        )
        self.attention = (
            AttentionPooling(config.cells, config.attention_size) if config.attention_size else None
        )
        self.attends = self.attention is not None
        self.head = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(config.cells, config.dense_units),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(config.dense_units, classes),
        )

    def encode(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """States (batch, steps, cells), and the lengths in steps."""
        steps, lengths = stack_frames(frames, lengths, self.frames_per_step)
        # No packing: the LSTM runs forwards, so padding cannot reach a clip's own states.
        return self.lstm(steps)[0], lengths

    def attention_weights(self, frames: Tensor, lengths: Tensor) -> Tensor:
        assert self.attention is not None
        return self.attention.weights(*self.encode(frames, lengths))

    def embed(self, frames: Tensor, lengths: Tensor) -> Tensor:
        states, lengths = self.encode(frames, lengths)
        if self.attention is None:
            return states[torch.arange(states.shape[0], device=states.device), lengths - 1]
        return self.attention(states, lengths)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.embed(frames, lengths))
