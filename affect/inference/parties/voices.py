"""Speaker embeddings: whisper-base's lower layers, projected by linear discriminant analysis.

They have an encoder and a front end of their own, so they are the same for every emotion model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

from affect.audio import Clip, resample
from affect.errors import AffectError
from affect.features.base import Extractor, Frames
from affect.features.encoders.encoding import speech_weights
from affect.features.encoders.pretrained import Pretrained

PROJECTION = Path(__file__).with_name("voices.safetensors")
FEATURES = Pretrained(
    encoder="openai/whisper-base",
    revision="e37978b90ca9030d5170a5c07aadb050351a65bb",
    layers="1,2,3",
    level="frames",
    equal_loudness=True,
    noise_floor=30.0,
)
# All audio is narrowed to the telephone's band, so one projection serves every sample rate.
_RATE = 8000
TOKEN_SECONDS, _TOKENS_PER_WINDOW = 0.02, 8
WINDOW_SECONDS = TOKEN_SECONDS * _TOKENS_PER_WINDOW


@dataclass(frozen=True)
class Windows:
    """One segment in steps of `WINDOW_SECONDS`. The last window also takes what is left over."""

    vectors: Frames  # (windows, width)
    seconds: Frames  # (windows,): of speech, without the pauses between words

    def pooled(self, part: slice = slice(None)) -> tuple[Frames, float]:
        """The mean vector of these windows, and their seconds of speech."""
        seconds = self.seconds[part]
        return seconds @ self.vectors[part] / seconds.sum(), float(seconds.sum())


class Voices:
    """The encoder is loaded, and downloaded, only when it is first needed."""

    def __init__(self, device: str = "cpu", precision: str | None = None) -> None:
        self._features = FEATURES.on(device, precision)

    def embed(self, clips: Sequence[Clip]) -> list[Windows]:
        """One speaker's vectors scatter about their mean with a total variance near 1."""
        mean, projection = self._projection
        each = self.encode(clips)
        return [Windows(_product(own.vectors - mean, projection), own.seconds) for own in each]

    def encode(self, clips: Sequence[Clip]) -> Iterator[Windows]:
        """Before the projection."""
        narrow = [resample(*clip, _RATE) for clip in clips]
        encoded = self._extractor.extract_all((samples, _RATE) for samples in narrow)
        return map(_windows, encoded, narrow)

    @cached_property
    def _extractor(self) -> Extractor:
        try:
            return self._features.build()
        except AffectError as error:
            raise AffectError(
                f"{error} It tells voices apart. In predict and analyse, --parties channels does "
                "without it."
            ) from None

    @cached_property
    def _projection(self) -> tuple[Frames, Frames]:
        stored = load_file(PROJECTION)
        return stored["mean"].astype("f4"), stored["projection"].astype("f4")


def _windows(tokens: Frames, samples: Frames) -> Windows:
    size = len(tokens) * round(TOKEN_SECONDS * _RATE)
    padded = np.pad(samples, (0, size - len(samples)))
    power = torch.from_numpy(padded).view(len(tokens), -1).square().mean(dim=1)
    weights = speech_weights(power.clamp_min(1e-12)).clamp_min(1e-4).numpy()
    starts = np.arange(max(len(tokens) // _TOKENS_PER_WINDOW, 1)) * _TOKENS_PER_WINDOW
    # (windows, tokens): each token's weight, in the row of its window.
    shares = np.repeat(np.eye(len(starts), dtype="f4"), np.diff(starts, append=len(tokens)), 1)
    shares *= weights
    totals = shares.sum(axis=1)
    return Windows(_product(shares / totals[:, None], tokens), totals * TOKEN_SECONDS)


def _product(left: Frames, right: Frames) -> Frames:
    """In torch, as numpy's own threads would compete with the encoder's."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()
