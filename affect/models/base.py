"""What every network is: its settings, and padded frames -> logits."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional


class Network(nn.Module):
    """(frames, lengths) -> logits, ignoring whatever lies in the padding."""

    # Whether it has `attention_weights`.
    attends = False

    def attention_weights(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """(batch, steps), summing to one over each window."""
        raise NotImplementedError


@dataclass(frozen=True)
class NetworkConfig:
    kind: str

    # Whether its weights come from one pass over the data, and not from gradient descent.
    solved: ClassVar[bool] = False

    def gains_from_cpu_bf16(self, waveform: bool) -> bool:
        """Whether a CPU with bf16 instructions trains this network faster in mixed precision."""
        return False

    def build(self, width: int, classes: int, waveform: bool) -> Network:
        raise NotImplementedError


def valid_steps(lengths: Tensor, steps: int) -> Tensor:
    """(batch,) -> (batch, steps), true before each clip's end."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]


def mean_frame(frames: Tensor, lengths: Tensor) -> Tensor:
    """(batch, steps, width) -> (batch, width), leaving out the padding."""
    return (frames * valid_steps(lengths, frames.shape[1])[..., None]).sum(dim=1) / lengths[:, None]


def stack_frames(frames: Tensor, lengths: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Zero the padding, then join every `count` neighbouring frames into one step."""
    batch, steps, width = frames.shape
    frames = frames * valid_steps(lengths, steps)[..., None]
    if torch.compiler.is_exporting() or steps % count:
        frames = functional.pad(frames, (0, 0, 0, (steps + count - 1) // count * count - steps))
    return frames.reshape(batch, -1, count * width), (lengths + count - 1) // count
