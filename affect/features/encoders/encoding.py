"""Clips -> a pretrained encoder's frames: cut into pieces, packed, encoded and pooled."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import NamedTuple, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affect.features.devices import exclusive_attention
from affect.features.encoders.whisper import SAMPLES_PER_TOKEN, Stack, stack_length

Item = TypeVar("Item")

# On a CPU a pack's activations should stay in cache. A GPU wants far more work per call.
_TOKENS_PER_PACK = {"cpu": 1200, "cuda": 32000}
# A token this far below the clip's loudest counts half, and the weight falls over a few dB.
_SILENCE_DB, _SILENCE_SOFTNESS_DB = 30, 3
_SPEECH_RMS = 0.05
_NOISE_SAMPLES = 1 << 17


class _Pieces(NamedTuple):
    """A clip, or part of one, in equal pieces that the encoder can take whole."""

    samples: Tensor  # (pieces, tokens x SAMPLES_PER_TOKEN)
    weights: Tensor  # (pieces, tokens): each token's share of the clip's mean

    @property
    def tokens(self) -> int:
        return self.weights.shape[1]


@dataclass(frozen=True)
class Encoding:
    network: nn.Module
    device: str
    pooled: bool
    skip_silence: bool
    equal_loudness: bool
    # In dB below the speech.
    noise_floor: float | None

    def one(self, samples: Tensor) -> Tensor:
        """(samples,) -> (tokens, width), or one row if pooled."""
        return self._join(self._encode([[self._cut(samples)]]), samples)

    def each(self, clips: Iterable[Tensor]) -> Iterator[Tensor]:
        """As `one`, with short clips packed together and long ones a piece at a time."""
        budget = _TOKENS_PER_PACK[self.device]
        for pack in _packs(clips, _token_count, budget):
            cut = list(map(self._cut, pack))
            pieces = (_Pieces(s[None], w[None]) for clip in cut for s, w in zip(*clip, strict=True))
            groups = _packs(pieces, lambda piece: piece.tokens, budget)
            encoded = chain.from_iterable(map(self._encode_by_length, groups))
            for samples, own in zip(pack, cut, strict=True):
                yield self._join(list(islice(encoded, len(own.samples))), samples)

    def _cut(self, samples: Tensor) -> _Pieces:
        tokens, most = _token_count(samples), cast(int, self.network.most_tokens)
        count = (tokens + most - 1) // most
        each = (tokens + count - 1) // count
        samples = functional.pad(samples, (0, count * each * SAMPLES_PER_TOKEN - samples.shape[0]))
        weights = (torch.arange(count * each) < tokens).float()
        if self.equal_loudness or self.skip_silence or self.noise_floor:
            power = samples.view(-1, SAMPLES_PER_TOKEN).square().mean(dim=1).clamp_min(1e-12)
            speech = speech_weights(power)
            level = ((speech * power).sum() / speech.sum()).sqrt()
            if self.noise_floor:
                noise = pink_noise().index_select(
                    0, torch.arange(samples.shape[0]) % _NOISE_SAMPLES
                )
                samples = samples + noise * (level * 10 ** (-self.noise_floor / 20))
            if self.equal_loudness:
                samples = samples * (_SPEECH_RMS / level)
            if self.skip_silence:
                weights = weights * speech
        return _Pieces(samples.view(count, -1), (weights / weights.sum()).view(count, each))

    def _encode_by_length(self, parts: Sequence[_Pieces]) -> list[Tensor]:
        stacks = defaultdict(list)
        for index, part in enumerate(parts):
            stacks[stack_length(part.tokens)].append(index)
        with exclusive_attention(self.device):
            encoded = self._encode([[parts[i] for i in members] for members in stacks.values()])
        placed = dict(zip(chain.from_iterable(stacks.values()), encoded, strict=True))
        return [placed[index] for index in range(len(parts))]

    @torch.no_grad()
    def _encode(self, stacks: Sequence[Sequence[_Pieces]]) -> list[Tensor]:
        """For each part of each stack: (pieces, its tokens or their weighted sum, width)"""
        padded = [_stack(parts, self.device) for parts in stacks]
        hidden, encoded = self.network([stack for stack, _ in padded]), []
        for parts, (_, weights), layers in zip(stacks, padded, hidden, strict=True):
            rows = [functional.layer_norm(layer.float(), layer.shape[2:]) for layer in layers]
            if self.pooled:
                rows = [layer.mul_(weights[..., None]).sum(dim=1, keepdim=True) for layer in rows]
            each = torch.cat(rows, dim=2).cpu().split([part.weights.shape[0] for part in parts])
            for part, own in zip(parts, each, strict=True):
                encoded.append(own if self.pooled else own[:, : part.tokens])
        return encoded

    def _join(self, encoded: list[Tensor], samples: Tensor) -> Tensor:
        rows = torch.cat(encoded).flatten(0, 1)
        return rows.sum(dim=0, keepdim=True) if self.pooled else rows[: _token_count(samples)]


def speech_weights(power: Tensor) -> Tensor:
    """For each token's power: near 1 for speech, and near 0 for silence."""
    decibels = 10 * (power / power.max()).log10()
    return ((decibels + _SILENCE_DB) / _SILENCE_SOFTNESS_DB).sigmoid()


@cache
def pink_noise() -> Tensor:
    """Of unit power, and the same in every release: RandomState's numbers never change."""
    white = np.fft.rfft(np.random.RandomState(0).standard_normal(_NOISE_SAMPLES))
    noise = np.fft.irfft(white / np.fft.rfftfreq(_NOISE_SAMPLES, 1 / 16000).clip(min=100) ** 0.5)
    return torch.tensor(noise / noise.std(), dtype=torch.float32)


def _token_count(samples: Tensor) -> int:
    return (samples.shape[0] + SAMPLES_PER_TOKEN - 1) // SAMPLES_PER_TOKEN


def _stack(parts: Sequence[_Pieces], device: str) -> tuple[Stack, Tensor]:
    """Pieces of one stack length, padded to it, and their weights.

    There is one part, or each has one piece. So joining their rows stacks them, in a single copy.
    """
    length, samples, weights, counts = stack_length(parts[0].tokens), [], [], []
    for part in parts:
        pieces, missing = part.samples.shape[0], length - part.tokens
        samples += [part.samples, torch.zeros(pieces, missing * SAMPLES_PER_TOKEN)]
        weights += [part.weights, torch.zeros(pieces, missing)]
        counts.append(torch.full((pieces,), part.tokens))
    tokens = torch.cat(counts).to(device)
    stack = Stack(torch.cat(samples, dim=1).view(tokens.shape[0], -1).to(device), tokens)
    return stack, torch.cat(weights, dim=1).view(tokens.shape[0], -1).to(device)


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
