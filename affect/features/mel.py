"""Log mel bands as in Gorrostieta et al., section 3.2."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from affect.config import require
from affect.features.base import Extractor, FeatureSet
from affect.features.torchaudio_import import load_torchaudio

MAGNITUDE_FLOOR = 1e-8


@dataclass(frozen=True)
class Mel(FeatureSet):
    kind: str = "mel"
    sample_rate: int = 8000
    bands: int = 40
    frame_ms: int = 40
    hop_ms: int = 16

    def __post_init__(self) -> None:
        require(4000 <= self.sample_rate <= 48000, "features.sample_rate is from 4000 to 48000")
        require(1 <= self.bands <= 512, "features.bands is from 1 to 512")
        require(
            1 <= self.hop_ms <= self.frame_ms <= 1000,
            "features.hop_ms is from 1 to features.frame_ms, which is at most 1000",
        )
        require(
            bool(self._filters.sum(dim=0).min() > 0),
            f"features.bands={self.bands} leaves a band empty: lower it or raise features.frame_ms",
        )

    @property
    def rate(self) -> int:
        return self.sample_rate

    @property
    def width(self) -> int:
        return self.bands

    @property
    def _frame(self) -> int:
        return self.sample_rate * self.frame_ms // 1000

    @cached_property
    def _filters(self) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # an empty band is an error, above
            bins, top = self._frame // 2 + 1, self.sample_rate / 2
            return load_torchaudio().functional.melscale_fbanks(
                bins, 0, top, self.bands, self.sample_rate
            )

    @cached_property
    def _window(self) -> Tensor:
        return torch.hamming_window(self._frame)

    def build(self) -> Extractor:
        # An export must find it as a constant: ONNX's own Hamming window has other coefficients.
        _ = self._window
        return super().build()

    def transform(self, samples: Tensor) -> Tensor:
        frame, hop = self._frame, self.sample_rate * self.hop_ms // 1000
        hops: Any = (torch.sym_max(samples.shape[0], frame) - frame + hop - 1) // hop
        signal = functional.pad(samples, (0, frame + hops * hop - samples.shape[0]))
        spectrum = torch.fft.rfft(signal.unfold(0, frame, hop) * self._window)
        return (spectrum.abs().clamp_min(MAGNITUDE_FLOOR) @ self._filters).log()
