"""A track's frames, whose rate and channels may change -> blocks of one rate and width."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

import av
import numpy as np

from affect.audio.arrays import LOUDEST, Samples, as_floats, checked_rate
from affect.audio.channels import mix_down
from affect.audio.decoding.gaps import Piece
from affect.audio.flaws import Flaw, OnFlaw
from affect.errors import AffectError

_SAMPLES_PER_BLOCK = 1 << 18
# Channels that are never further apart than this are copies, but for a codec's noise.
_COPIES = 0.05
# Of a block. With more samples out of range, the file is at the wrong scale and not damaged.
_BURST_SHARE = 0.25


class Shape(NamedTuple):
    rate: int
    channels: int


def join_frames(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Join a codec's small frames into large ones, which are much cheaper to convert."""
    queue = av.AudioFifo()
    for piece in pieces:
        if isinstance(piece, float):
            yield from _rest(queue)
            yield piece
            continue
        piece.pts = None  # the queue refuses gaps in time
        try:
            queue.write(piece)
        except ValueError:  # another rate, layout or sample format
            yield from _rest(queue)
            queue = av.AudioFifo()
            queue.write(piece)
        if queue.samples >= _SAMPLES_PER_BLOCK:
            yield from queue.read_many(_SAMPLES_PER_BLOCK)
    yield from _rest(queue)


def _rest(queue: av.AudioFifo) -> list[av.AudioFrame]:
    return [block] if (block := queue.read()) else []


@dataclass(frozen=True)
class Converter:
    """Brings frames of any rate, layout and sample format to float32 blocks of one `shape`."""

    shape: Shape
    lossy: bool
    name: str
    note: OnFlaw

    def blocks(self, pieces: Iterable[Piece]) -> Iterator[Samples]:
        """(samples, channels) at a time. A long silence comes in blocks too."""
        rate = self.shape.rate
        for _, run in groupby(pieces, _kind):
            resampler = None
            for piece in run:
                if isinstance(piece, float):
                    yield from _silence(round(piece * rate), self.shape.channels)
                elif checked_rate(piece.sample_rate, self.name) != rate or _has_planes(piece):
                    resampler = resampler or av.AudioResampler(format="flt", rate=rate)
                    yield from map(self._samples, resampler.resample(piece))
                else:
                    yield self._samples(piece)
            if resampler:
                yield from map(self._samples, resampler.resample(None))

    def _samples(self, frame: av.AudioFrame) -> Samples:
        decoded = frame.to_ndarray().reshape(frame.samples, -1)
        try:
            samples = as_floats(decoded, self.name)
        except AffectError:
            # A damaged packet may decode without an error, to a burst far past full scale.
            burst = ~(np.abs(decoded) <= LOUDEST)
            if not self.lossy or burst.mean() > _BURST_SHARE:
                raise
            self.note(Flaw.DAMAGED)
            samples = as_floats(np.where(np.abs(decoded) <= 1, decoded, 0), self.name)
        if samples.shape[1] == self.shape.channels:
            return samples
        if np.ptp(samples, axis=1).max() > _COPIES:
            self.note(Flaw.MIXED_DOWN)
        return np.repeat(mix_down(samples)[:, None], self.shape.channels, axis=1)


def _has_planes(frame: av.AudioFrame) -> bool:
    """Whether it is planar multi-channel audio. PyAV mishandles eight or more planes."""
    return frame.format.is_planar and frame.layout.nb_channels > 1


def _kind(piece: Piece) -> tuple[int, str, str] | None:
    if isinstance(piece, float):
        return None
    return piece.sample_rate, piece.layout.name, piece.format.name


def _silence(samples: int, channels: int) -> Iterator[Samples]:
    for done in range(0, samples, _SAMPLES_PER_BLOCK):
        yield np.zeros((min(samples - done, _SAMPLES_PER_BLOCK), channels), np.float32)


def first_shape(pieces: Iterator[Piece]) -> tuple[Shape | None, Iterator[Piece]]:
    """The shape of the first frame, if there is one, and all the pieces."""
    seen = []
    for piece in pieces:
        seen.append(piece)
        if not isinstance(piece, float):
            return Shape(piece.sample_rate, piece.layout.nb_channels), chain(seen, pieces)
    return None, pieces


def side_by_side(tracks: list[Iterator[Samples]], widths: list[int]) -> Iterator[Samples]:
    """Several tracks' blocks as the channels of one. A track that has ended is silent."""
    held = [np.zeros((0, width), np.float32) for width in widths]
    while True:
        held = [
            rest if len(rest) else next(track, rest)
            for rest, track in zip(held, tracks, strict=True)
        ]
        if not (length := min((len(rest) for rest in held if len(rest)), default=0)):
            return
        yield np.hstack(
            [rest[:length] if len(rest) else np.pad(rest, ((0, length), (0, 0))) for rest in held]
        )
        held = [rest[length:] for rest in held]
