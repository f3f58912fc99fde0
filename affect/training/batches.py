"""Windows -> batches, with one array operation per batch and none per item."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler

from affect.data.windows import Indices, Windows, batch_by_length
from affect.features.cache import CachedClips
from affect.models.classifier import gather

# How many lengths a batch may be padded to. Each needs a CUDA graph of its own.
_PADDED_LENGTHS = 4


class Batch(NamedTuple):
    frames: Tensor  # (batch, frames, width)
    lengths: Tensor
    targets: Tensor  # (batch, classes): one-hot, or shares of the votes
    weights: Tensor  # the loss weight of each window's class
    windows: Tensor  # each window's number in its part of the fold


class WindowBatches(Dataset[Batch]):
    """Indexed by the window numbers of a whole batch. `targets` and `weights` are per window."""

    def __init__(
        self,
        clips: CachedClips,
        windows: Windows,
        targets: NDArray[np.float32],
        weights: NDArray[np.float32],
    ) -> None:
        self.clips, self.windows, self.targets, self.weights = clips, windows, targets, weights

    def __getitem__(self, chosen: Indices) -> Batch:
        rest = (self.targets[chosen], self.weights[chosen], chosen)
        return Batch(*gather(self.clips.frames, self.windows[chosen]), *map(torch.tensor, rest))


class WindowNumbers(Dataset[tuple[Tensor, int]]):
    """What `ResidentBatches` needs for a batch: its windows, and one of a few lengths to pad to."""

    def __init__(self, windows: Windows) -> None:
        self._lengths = windows.length
        self._padded = np.linspace(0, windows.length.max(), _PADDED_LENGTHS + 1).astype(int)

    def __getitem__(self, chosen: Indices) -> tuple[Tensor, int]:
        steps = self._padded[self._padded.searchsorted(self._lengths[chosen].max())]
        return torch.tensor(chosen), int(steps)


class ResidentBatches:
    """The same batches, gathered on a device that holds their frames."""

    def __init__(self, batches: WindowBatches, device: torch.device) -> None:
        windows, span = batches.windows, batches.windows.span
        columns = (windows.start - span.start, windows.length, batches.targets, batches.weights)
        self._columns = [torch.tensor(column, device=device) for column in columns]
        self._frames = torch.tensor(batches.clips.frames[span], device=device)

    def gather(self, chosen: Tensor, steps: int) -> Batch:
        starts, lengths, targets, weights = (column[chosen] for column in self._columns)
        rows = starts[:, None] + torch.arange(steps, device=chosen.device).minimum(
            lengths[:, None] - 1
        )
        return Batch(self._frames[rows], lengths, targets, weights, chosen)


class LengthSampler(DistributedSampler[Indices]):
    """Batches of like length, shuffled if there is a seed.

    Every process draws the same batches and takes its share of each, so all take the same number
    of steps and `batch_size` means the same on any number of devices. Lightning leaves a
    DistributedSampler as it is.
    """

    def __init__(
        self, lengths: Indices, batch_size: int, seed: int | None, rank: int = 0, world: int = 1
    ) -> None:
        super().__init__(cast(Any, lengths), world, rank, shuffle=seed is not None, seed=seed or 0)
        self.lengths, self.batch_size = lengths, batch_size

    def __len__(self) -> int:
        return -(-len(self.lengths) // self.batch_size)

    def __iter__(self) -> Iterator[Indices]:
        shuffle = np.random.default_rng([self.seed, self.epoch]) if self.shuffle else None
        for batch in batch_by_length(self.lengths, self.batch_size, shuffle):
            # A process left with nothing would stall the others, so it repeats a window.
            yield batch[self.rank % len(batch) :: self.num_replicas]
