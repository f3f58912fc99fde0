"""The one way to name a piece of audio: for a table's row, a prediction and a timeline's row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from affect.audio.arrays import Clip


@dataclass(frozen=True)
class Segment:
    """A span of one channel of a recording, or of the mix of its channels."""

    # None for audio that has no path, such as an array or a stream.
    file: str | None = None
    # From 0. None is the mix.
    channel: int | None = None
    # In seconds. By default it is the whole recording.
    start: float = 0.0
    end: float = math.inf
    # Who speaks, in a timeline: a number from 0, or the name that the user gave.
    party: int | str | None = None

    @staticmethod
    def of_row(row: Mapping[Any, Any]) -> "Segment":
        """From a table's row, in which None or NaN stands for the default."""
        given = {name: row[name] for name in ("channel", "start", "end") if row[name] is not None}
        span = {name: value for name, value in given.items() if not math.isnan(value)}
        if "channel" in span:
            span["channel"] = int(span["channel"])
        return Segment(row["file"], **span)

    def cut(self, recording: Clip) -> Clip:
        samples, rate = recording
        last = None if self.end == math.inf else round(rate * self.end)
        return samples[round(rate * self.start) : last], rate

    def __format__(self, _: str) -> str:
        """As a message names it."""
        channel = "" if self.channel is None else f", channel {self.channel}"
        return f"{self.file}{channel}" + (f" at {self.start:g} s" if self.start else "")


@dataclass(frozen=True, kw_only=True)
class AudioSegment(Segment):
    """A segment with its mono samples: what a model takes at once."""

    clip: Clip = field(repr=False, compare=False)

    @property
    def span(self) -> Segment:
        """Without the samples."""
        return Segment(self.file, self.channel, self.start, self.end, self.party)
