"""A feature set describes frames, and the extractor that it builds computes them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from affect.audio import Clip, Samples, resample
from affect.errors import AffectError
from affect.features.threads import FILES_PER_TASK, share_out

if TYPE_CHECKING:
    from affect.data.manifest import Manifest

Frames = NDArray[np.float32]
Normalisation = Literal["train", "neutral", "signal", "speaker"]


@dataclass(frozen=True)
class FeatureSet:
    """The settings under `features.`, as a frozen dataclass. Give your own `width` and `transform`.

    Example:
        @affect.register
        @dataclass(frozen=True)
        class Energy(affect.FeatureSet):
            kind: str = "energy"
            width = 1

            def transform(self, samples):
                padded = torch.nn.functional.pad(samples, (0, 160))
                return padded.unfold(0, 160, 160).square().mean(1, keepdim=True)
    """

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
    def by_speaker(self) -> bool:
        """Whether each speaker's mean frame is subtracted, so that one clip is not enough."""
        return self.normalisation == "speaker"

    def transform(self, samples: Tensor) -> Tensor:
        """(samples,) -> (frames, width), with at least one frame."""
        raise NotImplementedError

    def build(self) -> "Extractor":
        """Features with weights load them here, into an extractor of their own."""
        return Extractor(self)

    def pinned(self, device: str = "auto", precision: str = "auto") -> Self:
        """A copy with any revision and layers resolved. The arguments replace its own "auto"."""
        return self

    @property
    def hardware(self) -> tuple[str, str | None]:
        """The device and precision, as `on` takes them."""
        return "cpu", None

    def on(self, device: str, precision: str | None) -> Self:
        """A copy for that device and precision. Only features with weights have a choice."""
        return self

    def caveats(self, manifest: "Manifest") -> list[str]:
        """What the protocol of a score on this data must add. Data that cannot serve is refused."""
        if not self.by_speaker:
            return []
        manifest.require_speakers("features.normalisation=speaker")
        return ["with each speaker's mean subtracted"]

    def export_problem(self) -> str:
        """Why no ONNX graph can compute these, or nothing."""
        problem = "this model subtracts each speaker's mean, which one waveform cannot give"
        return problem if self.by_speaker else ""

    def identity(self) -> dict[str, Any]:
        """The settings that decide the frames. Training-set statistics are applied later."""
        return asdict(self) | {"normalisation": self.normalisation == "signal"}


class Extractor(nn.Module):
    """Computes a feature set's frames. It owns any weights, their device and their precision."""

    def __init__(self, features: FeatureSet) -> None:
        super().__init__()
        self.features = features

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) at the features' rate -> (frames, width), before any normalisation."""
        return self.features.transform(samples)

    def tasks(self, files: Sequence[str], clips_each: int = 1) -> Iterator[list[str]]:
        """The files in the portions that one thread should take at a time."""
        return share_out(files, -(-FILES_PER_TASK // clips_each))

    def compute_all(self, clips: Iterable[Samples]) -> Iterator[Frames]:
        return (self(torch.from_numpy(clip.copy())).detach().numpy() for clip in clips)

    def extract_all(self, clips: Iterable[Clip]) -> Iterator[Frames]:
        """The one path from audio to frames, for training and prediction alike."""
        features = self.features
        for frames in self.compute_all(resample(*clip, features.rate) for clip in clips):
            if frames.shape[1:] != (features.width,) or not (
                len(frames) and np.isfinite(frames).all()
            ):
                raise AffectError(
                    f"features.kind={features.kind} must give finite values, in at least one "
                    f"frame of width {features.width}. It gave the shape {frames.shape}."
                )
            frames = self.standardise(torch.from_numpy(frames)).numpy()
            yield np.ascontiguousarray(frames, dtype=np.float32)

    def extract(self, samples: Samples, rate: int) -> Frames:
        return next(self.extract_all([(samples, rate)]))

    def standardise(self, frames: Tensor) -> Tensor:
        """Tarantino et al., eq. 4, where the normalisation is by signal."""
        if self.features.normalisation != "signal":
            return frames
        axes = self.features.signal_axes
        mean = frames.double().mean(axes, keepdim=True)
        deviation = (frames - mean).square().mean(axes, keepdim=True).sqrt()
        return ((frames - mean) / safe_deviation(mean, deviation)).float()


def safe_deviation(mean: Tensor, deviation: Tensor) -> Tensor:
    """The deviation, or 1 for a constant column. Relative, as some real ones are about 1e-9."""
    return torch.where(deviation > 1e-6 * mean.abs() + 1e-20, deviation, 1.0)


def speaker_mean(clips: Iterable[Frames]) -> Frames:
    """(width,): the mean frame of one speaker's clips, each counting the same."""
    return np.mean([clip.mean(axis=0) for clip in clips], axis=0, dtype=np.float32)
