"""What every feature set is: its settings, and samples -> frames."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from affect.audio import Samples, resample

Frames = NDArray[np.float32]
Normalisation = Literal["train", "neutral", "signal"]


@dataclass(frozen=True)
class FeatureSet:
    kind: str
    normalisation: Normalisation = "train"

    # Terms that pass on to a model trained on these features.
    licence_notice: ClassVar[str] = ""
    # Packages whose version may change the frames.
    packages: ClassVar[tuple[str, ...]] = ()
    # What eq. 4's mean and deviation run over: time, for each coefficient.
    signal_axis: ClassVar[int | None] = 0

    @property
    def rate(self) -> int:
        """Samples per second that `compute` takes."""
        return 16000

    @property
    def width(self) -> int:
        """Values per frame."""
        raise NotImplementedError

    def compute(self, samples: Samples) -> Frames:
        """(samples,) -> (frames, width), with at least one frame."""
        raise NotImplementedError

    def extract(self, samples: Samples, rate: int) -> Frames:
        """The one path from audio to frames, for training and prediction alike."""
        frames = self.compute(resample(samples, rate, self.rate))
        if self.normalisation == "signal":
            mean = frames.mean(axis=self.signal_axis, dtype=np.float64)
            deviation = frames.std(axis=self.signal_axis, dtype=np.float64)
            frames = (frames - mean) / safe_deviation(mean, deviation)
        return np.ascontiguousarray(frames, dtype=np.float32)

    def identity(self) -> dict[str, Any]:
        """The settings that decide the frames. Training-set statistics are applied later."""
        return asdict(self) | {"normalisation": self.normalisation == "signal"}


def safe_deviation(mean: NDArray[Any], deviation: NDArray[Any]) -> NDArray[Any]:
    """One for constant columns. The test is relative, as some real columns are about 1e-9."""
    return np.where(deviation > 1e-6 * np.abs(mean) + 1e-20, deviation, 1.0)
