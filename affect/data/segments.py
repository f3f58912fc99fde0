"""A data set's utterances -> the segments that a model takes, and their predictions back again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affect.data.manifest import Manifest
from affect.data.windows import Indices

Values = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class SegmentTable:
    """An utterance is one segment or, where it holds more than that, its segments of speech."""

    # A row per segment, which has its utterance's label and speaker.
    manifest: Manifest
    # For each segment: its utterance's row, and its share of that utterance's prediction.
    utterance: Indices
    share: Values
    seconds: NDArray[np.float64]

    @classmethod
    def of(
        cls, manifest: Manifest, seconds: ArrayLike, spans: Mapping[int, NDArray[np.float64]]
    ) -> "SegmentTable":
        """`spans` has, for each row that is cut, a (channel, start, end) within it per segment."""
        counts = np.ones(len(manifest), np.int64)
        counts[list(spans)] = [len(own) for own in spans.values()]
        utterance = np.arange(len(manifest)).repeat(counts)
        length = np.asarray(seconds, float)[utterance]
        if spans:
            table = manifest.table.iloc[utterance].reset_index(drop=True)
            cut = np.isin(utterance, list(spans))
            within = np.concatenate(list(spans.values()))
            origin = table.loc[cut, ["channel", "start", "start"]].fillna(0).to_numpy()
            table.loc[cut, ["channel", "start", "end"]] = origin + within
            length[cut] = within[:, 2] - within[:, 1]
            manifest = replace(manifest, table=table)
        share = length / np.bincount(utterance, length)[utterance]
        return cls(manifest, utterance, share.astype(np.float32), length)

    def rows(self, utterances: Indices) -> Indices:
        """The segments of these utterances, in their order."""
        first, counts = self._first_and_counts(utterances)
        return np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)

    def average(self, values: Values, utterances: Indices) -> Values:
        """A row for each of `rows(utterances)` -> one for each utterance, weighted by length."""
        counts = self._first_and_counts(utterances)[1]
        shares = values * self.share[self.rows(utterances), None]
        return np.add.reduceat(shares, counts.cumsum() - counts)

    def _first_and_counts(self, utterances: Indices) -> tuple[Indices, Indices]:
        first = self.utterance.searchsorted(utterances)
        return first, self.utterance.searchsorted(utterances, "right") - first
