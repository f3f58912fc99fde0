"""What every feature set is: its settings, and samples -> frames."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from affect.audio import Clip, Samples, resample

Frames = NDArray[np.float32]
Normalisation = Literal["train", "neutral", "signal", "speaker"]


@dataclass(frozen=True)
class FeatureSet:
    kind: str
    normalisation: Normalisation = "train"

    # Terms that pass on to a model trained on these features.
    licence_notice: ClassVar[str] = ""
    # Packages besides the decoder whose version may change the frames.
    packages: ClassVar[tuple[str, ...]] = ()
    # What eq. 4's mean and deviation run over: time, for each coefficient.
    signal_axes: ClassVar[tuple[int, ...]] = (0,)

    @property
    def rate(self) -> int:
        """Samples per second that `transform` takes."""
        return 16000

    @property
    def width(self) -> int:
        """Values per frame."""
        raise NotImplementedError

    @property
    def files_per_task(self) -> int:
        """How many files one thread should take at a time, if they are short."""
        return 24

    def pinned(self) -> Self:
        """The same features, with nothing left that could mean something else later."""
        return self

    def prepare(self) -> None:
        """Get whatever extraction needs, so that a failure is not blamed on a recording."""

    def transform(self, samples: Tensor) -> Tensor:
        """(samples,) -> (frames, width), with at least one frame."""
        raise NotImplementedError

    def compute_all(self, clips: Iterable[Samples]) -> Iterator[Frames]:
        return (self.transform(torch.from_numpy(clip.copy())).numpy() for clip in clips)

    def extract_all(self, clips: Iterable[Clip]) -> Iterator[Frames]:
        """The one path from audio to frames, for training and prediction alike."""
        for frames in self.compute_all(resample(*clip, self.rate) for clip in clips):
            if self.normalisation == "signal":
                frames = self.standardise(torch.from_numpy(frames)).numpy()
            yield np.ascontiguousarray(frames, dtype=np.float32)

    def extract(self, samples: Samples, rate: int) -> Frames:
        return next(self.extract_all([(samples, rate)]))

    def standardise(self, frames: Tensor) -> Tensor:
        """Tarantino et al., eq. 4."""
        mean = frames.double().mean(self.signal_axes, keepdim=True)
        deviation = (frames - mean).square().mean(self.signal_axes, keepdim=True).sqrt()
        return ((frames - mean) / safe_deviation(mean, deviation)).float()

    def identity(self) -> dict[str, Any]:
        """The settings that decide the frames. Training-set statistics are applied later."""
        return asdict(self) | {"normalisation": self.normalisation == "signal"}


def safe_deviation(mean: Tensor, deviation: Tensor) -> Tensor:
    """One for constant columns. The test is relative, as some real columns are about 1e-9."""
    return torch.where(deviation > 1e-6 * mean.abs() + 1e-20, deviation, 1.0)


def speaker_mean(clips: Iterable[Frames]) -> Frames:
    """(width,): the mean frame of one speaker's clips, each counting the same."""
    return np.mean([clip.mean(axis=0) for clip in clips], axis=0, dtype=np.float32)
