"""The waveform itself, in rows of 10 ms, so that a window means the same as for other features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from affect.audio import Samples
from affect.config import require
from affect.features.base import FeatureSet, Frames, Normalisation


@dataclass(frozen=True)
class Raw(FeatureSet):
    kind: str = "raw"
    normalisation: Normalisation = "signal"

    signal_axis: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        require(self.normalisation == "signal", "raw audio takes features.normalisation=signal")

    @property
    def width(self) -> int:
        return self.rate // 100

    def compute(self, samples: Samples) -> Frames:
        return np.pad(samples, (0, -len(samples) % self.width), "mean").reshape(-1, self.width)
