"""A timeline of live audio."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from affect.audio import MOST_CHANNELS, as_floats, checked_rate
from affect.config import require
from affect.inference.timeline.rows import Stretch
from affect.inference.timeline.stretches import Speech, SpeechFinder


class Stream:
    """Gives the rows that the same audio gives as a file, each soon after its stretch ends."""

    def __init__(
        self, label: Callable[[list[Speech]], Iterable[Stretch]], sample_rate: int, channels: int
    ) -> None:
        require(1 <= channels <= MOST_CHANNELS, f"a stream has 1 to {MOST_CHANNELS} channels")
        self._label, self._finder = label, SpeechFinder(checked_rate(sample_rate), channels)
        self._closed = False

    @property
    def seconds(self) -> float:
        """Of audio so far."""
        return self._finder.seconds

    def feed(self, chunk: ArrayLike) -> list[Stretch]:
        """`chunk` is (samples, channels), or flat with the channels interleaved."""
        samples, channels = np.asarray(chunk), self._finder.channels
        require(not self._closed, "the stream is closed")
        require(
            samples.shape[1:] == (channels,) or (samples.ndim == 1 and not samples.size % channels),
            f"a chunk of this stream has the shape (samples, {channels}), not {samples.shape}",
        )
        if not samples.size:
            return []
        return list(self._label(self._finder.feed(as_floats(samples).reshape(-1, channels))))

    def close(self) -> list[Stretch]:
        """The stretches that were still going on."""
        closed, self._closed = self._closed, True
        return [] if closed else list(self._label(self._finder.finish()))
