"""Windows -> batches, with one array operation per batch and none per item."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from affect.features.cache import CachedClips
from affect.inference.classifier import gather
from affect.windows import Indices, Windows, batch_by_length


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


class LengthSampler(Sampler[Indices]):
    """Batches of like length, shuffled if there is a seed.

    Every process draws the same batches and takes its share of each, so all take the same number
    of steps and `batch_size` means the same on any number of devices.
    """

    def __init__(
        self, lengths: Indices, batch_size: int, seed: int | None, rank: int = 0, world: int = 1
    ) -> None:
        self.lengths, self.batch_size, self.seed = lengths, batch_size, seed
        self.rank, self.world, self.epoch = rank, world, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-len(self.lengths) // self.batch_size)

    def __iter__(self) -> Iterator[Indices]:
        shuffle = None if self.seed is None else np.random.default_rng([self.seed, self.epoch])
        for batch in batch_by_length(self.lengths, self.batch_size, shuffle):
            # A process left with nothing would stall the others, so it repeats a window.
            yield batch[self.rank % len(batch) :: self.world]
