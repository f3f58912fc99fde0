"""What every network is: its settings, and padded frames -> logits."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


class Network(nn.Module):
    """A torch module whose `forward(frames, lengths)` gives logits, (batch, classes).

    `frames` is (batch, frames, width) and standardised. `lengths` is (batch,), and whatever lies
    past a length is padding, which must be ignored. `NetworkConfig` has an example.
    """

    # Whether it has `attention_weights`.
    attends = False

    def embed(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """(batch, any size): what the output layers take. By default it is the mean frame."""
        return mean_frame(frames, lengths)

    def attention_weights(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """(batch, steps), summing to one over each window."""
        raise NotImplementedError


@dataclass(frozen=True)
class NetworkConfig:
    """The settings under `model.`, as a frozen dataclass whose `build` gives a `Network`.

    Example:
        class MeanPool(affect.Network):
            def __init__(self, width, classes):
                super().__init__()
                self.output = torch.nn.Linear(width, classes)

            def forward(self, frames, lengths):
                return self.output(self.embed(frames, lengths))

        @affect.register
        @dataclass(frozen=True)
        class MeanPoolConfig(affect.NetworkConfig):
            kind: str = "mean-pool"

            def build(self, width, classes, waveform):
                return MeanPool(width, classes)
    """

    kind: str

    def gains_from_cpu_bf16(self, waveform: bool) -> bool:
        """Whether a CPU with bf16 instructions trains this network faster in mixed precision."""
        return False

    def build(self, width: int, classes: int, waveform: bool) -> Network:
        """For frames of `width` values, which are samples of audio where `waveform` is true."""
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
