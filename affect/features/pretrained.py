"""The hidden layers of a frozen, pretrained speech encoder."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affect.audio import Samples
from affect.config import require
from affect.features.base import FeatureSet, Frames
from affect.features.checkpoint import Checkpoint, find_checkpoint
from affect.features.wav2vec2_encoder import Wav2vec2Encoder
from affect.features.whisper_encoder import (
    POSITIONS,
    SAMPLES_PER_TOKEN,
    Stack,
    load_whisper,
    stack_length,
)
from affect.precision import check_precision, encoder_dtype

Item = TypeVar("Item")

# On a CPU a pack's activations should stay in cache. A GPU wants far more work per call.
_TOKENS_PER_PACK = {"cpu": 1200, "cuda": 32000}
_FILES_PER_TASK = {"cpu": 24, "cuda": 200}
_MOST_AUTO_LAYERS = 4
# A token this far below the clip's loudest counts half, and the weight falls over a few dB.
_SILENCE_DB, _SILENCE_SOFTNESS_DB = 30, 3
_SPEECH_RMS = 0.05
_LOADING = threading.Lock()


class Pieces(NamedTuple):
    """A clip, or part of one, in equal pieces of at most 30 s."""

    samples: Tensor  # (pieces, tokens x SAMPLES_PER_TOKEN)
    weights: Tensor  # (pieces, tokens): each token's share of the clip's mean


@dataclass(frozen=True)
class Pretrained(FeatureSet):
    kind: str = "pretrained"
    encoder: str = "openai/whisper-small"
    revision: str | None = None
    layers: str = "auto"
    level: Literal["clip", "frames"] = "clip"
    skip_silence: bool = False
    equal_loudness: bool = False
    precision: str = "auto"
    accelerator: Literal["auto", "cpu"] = "auto"

    def __post_init__(self) -> None:
        check_precision("features.precision", self.precision)
        require(
            self.layers == "auto"
            or all(part.strip().isdecimal() and int(part) for part in self.layers.split(",")),
            f"features.layers is auto, or numbers from 1 such as 5,6,7, not '{self.layers}'",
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
        return "cuda" if self.accelerator == "auto" and torch.cuda.is_available() else "cpu"

    @property
    def files_per_task(self) -> int:
        return _FILES_PER_TASK[self.device]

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

    def transform(self, samples: Tensor) -> Tensor:
        return self._join(self._encode([self._cut(samples)]), samples.shape[0])

    def compute_all(self, clips: Iterable[Samples]) -> Iterator[Frames]:
        """As `transform`, with short clips packed together and long ones a piece at a time."""
        budget = _TOKENS_PER_PACK[self.device]
        for pack in _packs(clips, lambda clip: len(clip) // SAMPLES_PER_TOKEN, budget):
            whole = [self._cut(torch.from_numpy(clip.copy())) for clip in pack]
            pieces = (
                Pieces(s[None], w[None]) for clip in whole for s, w in zip(*clip, strict=True)
            )
            groups = _packs(pieces, lambda piece: piece.weights.shape[1], budget)
            encoded = chain.from_iterable(map(self._encode, groups))
            for clip, cut in zip(pack, whole, strict=True):
                yield self._join(list(islice(encoded, len(cut.samples))), len(clip)).numpy()

    def _cut(self, samples: Tensor) -> Pieces:
        tokens = _token_count(samples.shape[0])
        count = (tokens + POSITIONS - 1) // POSITIONS
        each = (tokens + count - 1) // count
        samples = functional.pad(samples, (0, count * each * SAMPLES_PER_TOKEN - samples.shape[0]))
        weights = (torch.arange(count * each) < tokens).float()
        power = samples.view(-1, SAMPLES_PER_TOKEN).square().mean(dim=1) + 1e-12
        speech = (
            (10 * (power / power.amax()).log10() + _SILENCE_DB) / _SILENCE_SOFTNESS_DB
        ).sigmoid()
        if self.equal_loudness:
            samples = samples * (_SPEECH_RMS / ((speech * power).sum() / speech.sum()).sqrt())
        if self.skip_silence:
            weights = weights * speech
        return Pieces(samples.view(count, -1), (weights / weights.sum()).view(count, each))

    @torch.no_grad()
    def _encode(self, parts: Sequence[Pieces]) -> list[Tensor]:
        """For each: (pieces, its tokens or their weighted sum, width)"""
        by_length = defaultdict(list)
        for index, part in enumerate(parts):
            by_length[str(stack_length(part.weights.shape[1]))].append(index)
        stacked = [
            _stack([parts[i] for i in members], self.device) for members in by_length.values()
        ]
        hidden = self.network()([stack for stack, _ in stacked])
        encoded = {}
        for members, (_, weights), layers in zip(by_length.values(), stacked, hidden, strict=True):
            rows = [functional.layer_norm(layer.float(), layer.shape[2:]) for layer in layers]
            if self.level == "clip":
                rows = [(weights[..., None] * layer).sum(dim=1, keepdim=True) for layer in rows]
            each = torch.cat(rows, dim=2).cpu().split([parts[i].weights.shape[0] for i in members])
            for index, own in zip(members, each, strict=True):
                encoded[index] = (
                    own if self.level == "clip" else own[:, : parts[index].weights.shape[1]]
                )
        return [encoded[index] for index in range(len(parts))]

    def _join(self, encoded: list[Tensor], samples: int) -> Tensor:
        rows = torch.cat(encoded).flatten(0, 1)
        return (
            rows.sum(dim=0, keepdim=True) if self.level == "clip" else rows[: _token_count(samples)]
        )


def _token_count(samples: int) -> int:
    return (samples + SAMPLES_PER_TOKEN - 1) // SAMPLES_PER_TOKEN


def _stack(parts: Sequence[Pieces], device: str) -> tuple[Stack, Tensor]:
    """Pieces of one stack length, padded to it, and their weights."""
    columns = []
    for samples, weights in parts:
        count, tokens = weights.shape
        missing = stack_length(tokens) - tokens
        padded = functional.pad(samples, (0, missing * SAMPLES_PER_TOKEN))
        columns.append(
            (padded, torch.full((count,), tokens), functional.pad(weights, (0, missing)))
        )
    samples, counts, weights = (torch.cat(same).to(device) for same in zip(*columns, strict=True))
    return Stack(samples, counts), weights


def _packs(items: Iterable[Item], size: Callable[[Item], int], budget: int) -> Iterator[list[Item]]:
    """Neighbours, until their sizes reach the budget."""
    pack, total = [], 0
    for item in items:
        pack.append(item)
        total += stack_length(size(item))
        if total >= budget:
            yield pack
            pack, total = [], 0
    if pack:
        yield pack


@lru_cache(maxsize=2)
def _load(
    checkpoint: Checkpoint, layers: tuple[int, ...], dtype: torch.dtype, device: str
) -> nn.Module:
    build = load_whisper if checkpoint.is_whisper else Wav2vec2Encoder
    return build(checkpoint, layers, dtype).to(device).eval()
