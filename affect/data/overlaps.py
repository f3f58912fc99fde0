"""Pairs of a data set's rows that share much of their audio, though they are not copies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from affect.audio.landmarks import LANDMARK_BYTES
from affect.data.manifest import Manifest

# The overlap that counts, as a share of the shorter clip.
# Neighbours that only share a margin are not the same audio.
_SHARE_OF_SPAN = 0.2
# Two people may talk at once, so under two speaker ids the spans must nearly coincide.
_SAME_SPAN = 0.8
# A cut can make a new landmark at either end.
_NEW_LANDMARKS = 2
# A sound in more clips than this is a jingle or a beep, and not an utterance.
MOST_CLIPS_PER_LANDMARK = 8
_ALL_CHANNELS = -1


class Fingerprint(NamedTuple):
    """The hashes by which one utterance is recognised in other data."""

    # Of the file's bytes, the channel and the span.
    clip: str
    # Of the file's bytes alone.
    recording: str
    # Empty if unknown.
    speaker: str
    # Its landmarks joined end to end, which takes the least memory.
    packed_landmarks: bytes

    @property
    def landmarks(self) -> list[str]:
        return self.packed_landmarks.hex(" ", LANDMARK_BYTES).split()


def overlapping_spans(
    manifest: Manifest, fingerprints: Sequence[Fingerprint], seconds: pd.Series
) -> Iterator[tuple[int, int]]:
    """Pairs of rows of one recording and channel."""
    table = manifest.table[["channel", "speaker", "start"]]
    table = table.fillna({"channel": _ALL_CHANNELS, "start": 0})
    table = table.assign(end=table["start"] + seconds, file=[f.recording for f in fingerprints])
    spans = table[table.duplicated("file", keep=False)].dropna().sort_values("start")
    # By file, and then by speaker and channel: the span that reaches furthest so far.
    furthest: dict[str, dict[tuple[str, float], Any]] = defaultdict(dict)
    for this in spans.itertuples():
        going = {key: span for key, span in furthest[this.file].items() if span.end > this.start}
        yield from ((last.Index, this.Index) for last in going.values() if _overlap(last, this))
        own = (this.speaker, this.channel)
        going[own] = max(going.get(own, this), this, key=lambda span: span.end)
        furthest[this.file] = going


def _overlap(first: Any, second: Any) -> bool:
    if len({first.channel, second.channel} - {_ALL_CHANNELS}) > 1:
        return False
    shorter, longer = sorted(span.end - span.start for span in (first, second))
    least = _SHARE_OF_SPAN * shorter if first.speaker == second.speaker else _SAME_SPAN * longer
    return min(first.end, second.end) - second.start > least


def sharing_landmarks(fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Pairs of rows from two files, one of which contains the other. Calls may share hold music."""
    counts = np.array([len(one.packed_landmarks) // LANDMARK_BYTES for one in fingerprints])
    every = np.frombuffer(b"".join(f.packed_landmarks for f in fingerprints), f"S{LANDMARK_BYTES}")
    _, landmark, uses = np.unique(every, return_inverse=True, return_counts=True)
    table = pd.DataFrame({"landmark": landmark, "row": np.arange(len(counts)).repeat(counts)})
    table = table[uses[landmark] > 1]
    shared = Counter[tuple[int, int]]()
    for rows in table.groupby("landmark")["row"].agg(list):
        if len(rows) <= MOST_CLIPS_PER_LANDMARK:
            shared.update(combinations(rows, 2))
    for (first, second), count in shared.items():
        two_files = fingerprints[first].recording != fingerprints[second].recording
        own = counts[[first, second]].min() - count
        if two_files and own <= _NEW_LANDMARKS and count > max(own, 1):
            yield first, second
