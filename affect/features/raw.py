"""The waveform itself, in rows of 10 ms, so that a window means the same as for other features."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from affect.config import require
from affect.features.base import FeatureSet, Normalisation


@dataclass(frozen=True)
class Raw(FeatureSet):
    kind: str = "raw"
    normalisation: Normalisation = "signal"

    signal_axes: ClassVar[tuple[int, ...]] = (0, 1)

    def __post_init__(self) -> None:
        require(self.normalisation == "signal", "raw audio takes features.normalisation=signal")

    @property
    def width(self) -> int:
        return self.rate // 100

    def transform(self, samples: Tensor) -> Tensor:
        rows = (samples.shape[0] + self.width - 1) // self.width
        filled = torch.cat([samples, samples.mean().expand(self.width)])
        return filled[: rows * self.width].view(rows, self.width)
