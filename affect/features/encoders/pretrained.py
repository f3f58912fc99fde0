"""The hidden layers of a frozen, pretrained speech encoder."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import tee
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from affect.audio import Samples
from affect.config import require
from affect.features.base import Extractor, FeatureSet, Frames
from affect.features.devices import check_precision, choose_device, encoder_dtype
from affect.features.encoders.encoding import Encoding, pink_noise
from affect.features.encoders.wav2vec2 import Wav2vec2Encoder
from affect.features.encoders.weights import EncoderFiles, find_encoder
from affect.features.encoders.whisper import load_whisper
from affect.features.threads import share_out

_FILES_PER_GPU_TASK = 200
_MOST_AUTO_LAYERS = 4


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
    def files(self) -> EncoderFiles:
        return find_encoder(self.encoder, self.revision)

    @property
    def layer_numbers(self) -> tuple[int, ...]:
        depth = self.files.depth
        if self.layers == "auto":
            # The middle layers carry the emotion, and those above them the words.
            first = math.ceil(0.4 * depth)
            last = min(max(2 * depth // 3, first + 2), depth)
            return tuple(sorted({round(n) for n in np.linspace(first, last, _MOST_AUTO_LAYERS)}))
        numbers = sorted({int(part) for part in self.layers.split(",")})
        require(numbers[-1] <= depth, f"features.layers: {self.encoder} has only {depth} layers")
        return tuple(numbers)

    @property
    def width(self) -> int:
        return self.files.width * len(self.layer_numbers)

    @property
    def device(self) -> str:
        return choose_device(self.accelerator)

    def pinned(self, device: str = "auto", precision: str = "auto") -> Self:
        found, layers = self.files, ",".join(map(str, self.layer_numbers))
        pinned = replace(self, encoder=found.name, revision=found.revision, layers=layers)
        return pinned.on(
            device if self.accelerator == "auto" else self.accelerator,
            precision if self.precision == "auto" else self.precision,
        )

    @property
    def hardware(self) -> tuple[str, str | None]:
        return self.accelerator, self.precision

    def on(self, device: Any, precision: str | None) -> Self:
        return replace(self, accelerator=device, precision=precision or self.precision)

    def export_problem(self) -> str:
        problem = "of the pretrained encoders, only Whisper can be exported"
        return super().export_problem() if self.files.is_whisper else problem

    def identity(self) -> dict[str, Any]:
        settings = FeatureSet.identity(self.pinned())
        dtype = str(encoder_dtype(self.precision, self.device))
        return settings | {"precision": dtype, "accelerator": self.device}

    def build(self) -> Extractor:
        return Encoder(self)


class Encoder(Extractor):
    features: Pretrained

    def __init__(self, features: Pretrained) -> None:
        super().__init__(features)
        device, files = features.device, features.files
        self.dtype = encoder_dtype(features.precision, device)
        load = load_whisper if files.is_whisper else Wav2vec2Encoder
        self.network = load(files, features.layer_numbers, self.dtype).to(device).eval()
        levelling = (features.skip_silence, features.equal_loudness, features.noise_floor)
        self._encoding = Encoding(self.network, device, features.level == "clip", *levelling)
        pink_noise()  # an export must find it as a constant

    def forward(self, samples: Tensor) -> Tensor:
        return self._encoding.one(samples)

    def tasks(self, files: Sequence[str], clips_each: int = 1) -> Iterator[list[str]]:
        if self._encoding.device == "cpu":
            return super().tasks(files, clips_each)
        # A small task costs a GPU as many kernel launches as a large one.
        return share_out(files, -(-_FILES_PER_GPU_TASK // clips_each), shrink=False)

    def compute_all(self, clips: Iterable[Samples]) -> Iterator[Frames]:
        if self._encoding.device != self.features.device:
            yield from self._after_fork.compute_all(clips)
            return
        clips, again = tee(clips)
        writable = (np.require(clip, requirements=["C", "W"]) for clip in clips)
        each = self._encoding.each(map(torch.from_numpy, writable))
        for frames, clip in zip(map(Tensor.numpy, each), again, strict=True):
            yield frames if np.isfinite(frames).all() else next(self._in_fp32.compute_all([clip]))

    @cached_property
    def _after_fork(self) -> Extractor:
        """A forked child cannot use its parent's GPU."""
        return self.features.build()

    @cached_property
    def _in_fp32(self) -> Extractor:
        """Some encoders' activations overflow fp16."""
        require(
            self.dtype != torch.float32,
            f"the encoder {self.features.encoder} gives values that are not finite, even in fp32. "
            "Check its weights, or choose another features.encoder.",
        )
        return replace(self.features, precision="32").build()
