"""The hidden layers of a frozen, pretrained speech encoder."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import tee
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from affect.audio import Samples
from affect.config import require
from affect.features.base import FeatureSet, Frames
from affect.features.devices import check_precision, choose_device, encoder_dtype
from affect.features.encoders.encoding import Encoding, pink_noise
from affect.features.encoders.wav2vec2 import Wav2vec2Encoder
from affect.features.encoders.weights import Checkpoint, find_checkpoint
from affect.features.encoders.whisper import load_whisper
from affect.features.threads import fork_safe_lock

_FILES_PER_GPU_TASK = 200
_MOST_AUTO_LAYERS = 4
_LOADING = fork_safe_lock()


@dataclass(frozen=True)
class Pretrained(FeatureSet):
    kind: str = "pretrained"
    encoder: str = "openai/whisper-small"
    revision: str | None = None
    layers: str = "auto"
    level: Literal["clip", "frames"] = "clip"
    skip_silence: bool = False
    equal_loudness: bool = False
    noise_floor: float | None = None
    precision: str = "auto"
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"

    def __post_init__(self) -> None:
        check_precision("features.precision", self.precision)
        require(
            self.layers == "auto"
            or all(part.strip().isdecimal() and int(part) for part in self.layers.split(",")),
            f"features.layers is auto, or numbers from 1 such as 5,6,7, not '{self.layers}'",
        )
        require(
            self.noise_floor is None or self.noise_floor > 0, "features.noise_floor is above 0 dB"
        )
        require(self.normalisation != "signal", "an encoder takes no features.normalisation=signal")

    @property
    def checkpoint(self) -> Checkpoint:
        return find_checkpoint(self.encoder, self.revision)

    @property
    def layer_numbers(self) -> tuple[int, ...]:
        depth = self.checkpoint.depth
        if self.layers == "auto":
            # The middle carries the emotion, and the layers above it the words.
            first = math.ceil(0.4 * depth)
            last = min(max(2 * depth // 3, first + 2), depth)
            return tuple(sorted({round(n) for n in np.linspace(first, last, _MOST_AUTO_LAYERS)}))
        numbers = sorted({int(part) for part in self.layers.split(",")})
        require(numbers[-1] <= depth, f"features.layers: {self.encoder} has only {depth} layers")
        return tuple(numbers)

    @property
    def width(self) -> int:
        return self.checkpoint.width * len(self.layer_numbers)

    @property
    def device(self) -> str:
        return choose_device(self.accelerator)

    @property
    def files_per_task(self) -> int:
        return _FILES_PER_GPU_TASK if self.device == "cuda" else super().files_per_task

    def pinned(self) -> Self:
        found, layers = self.checkpoint, ",".join(map(str, self.layer_numbers))
        return replace(self, encoder=found.name, revision=found.revision, layers=layers)

    def identity(self) -> dict[str, Any]:
        settings = FeatureSet.identity(self.pinned())
        dtype = str(encoder_dtype(self.precision, self.device))
        return settings | {"precision": dtype, "accelerator": self.device}

    def network(self) -> nn.Module:
        dtype = encoder_dtype(self.precision, self.device)
        with _LOADING:
            return _load(self.checkpoint, self.layer_numbers, dtype, self.device)

    def prepare(self) -> None:
        self.network()
        pink_noise()

    def transform(self, samples: Tensor) -> Tensor:
        return self._encoding().one(samples)

    def compute_all(self, clips: Iterable[Samples]) -> Iterator[Frames]:
        clips, again = tee(clips)
        each = self._encoding().each(torch.from_numpy(clip.copy()) for clip in clips)
        for frames, clip in zip(map(Tensor.numpy, each), again, strict=True):
            yield frames if np.isfinite(frames).all() else self._redo_in_fp32(clip)

    def _redo_in_fp32(self, clip: Samples) -> Frames:
        """Some encoders' activations overflow fp16."""
        require(
            encoder_dtype(self.precision, self.device) != torch.float32,
            f"the encoder {self.encoder} gives values that are not finite, even in fp32. "
            "Check its weights, or choose another features.encoder.",
        )
        return next(replace(self, precision="32").compute_all([clip]))

    def _encoding(self) -> Encoding:
        levelling = (self.skip_silence, self.equal_loudness, self.noise_floor)
        return Encoding(self.network(), self.device, self.level == "clip", *levelling)


@lru_cache(maxsize=2)
def _load(
    checkpoint: Checkpoint, layers: tuple[int, ...], dtype: torch.dtype, device: str
) -> nn.Module:
    build = load_whisper if checkpoint.is_whisper else Wav2vec2Encoder
    return build(checkpoint, layers, dtype).to(device).eval()
