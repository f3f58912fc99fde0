"""A data set's utterances -> the segments that a model hears, and their answers back again."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor, from_numpy

from affect.audio.speech.utterances import ALWAYS_ONE_UTTERANCE, whole_or_speech
from affect.data.manifest import Manifest
from affect.data.windows import Indices
from affect.features.base import Frames
from affect.features.cache import CachedClips
from affect.features.extraction import Excerpt, Measure, Recordings
from affect.models.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Segments:
    """An utterance is one segment, or one for each stretch of its speech."""

    # A row per segment, which has its utterance's label and speaker.
    manifest: Manifest
    # For each segment: its utterance's row, and its share of that utterance's answer.
    utterance: Indices
    share: NDArray[np.float32]

    @classmethod
    def whole(cls, manifest: Manifest) -> "Segments":
        return cls(manifest, np.arange(len(manifest)), np.ones(len(manifest), np.float32))

    @classmethod
    def of_speech(cls, recordings: Recordings, facts: pd.DataFrame) -> "Segments":
        """`facts` has each utterance's seconds and channels. One without speech stays whole."""
        manifest = recordings.manifest
        unsure = np.flatnonzero((facts["seconds"] > ALWAYS_ONE_UTTERANCE) | (facts["channels"] > 1))
        found = recordings.measure(_Stretches(), unsure.tolist())
        recordings.raise_problems()
        spans = {row: found.clip(n)[1:].astype(float) for n, row in enumerate(unsure)}
        spans = {row: stretches for row, stretches in spans.items() if len(stretches)}
        if not spans:
            return cls.whole(manifest)

        counts = np.ones(len(manifest), np.int64)
        counts[list(spans)] = [len(stretches) for stretches in spans.values()]
        utterance = np.arange(len(manifest)).repeat(counts)
        table = manifest.table.iloc[utterance].reset_index(drop=True)
        cut = np.isin(utterance, list(spans))
        channel, start, end = np.concatenate(list(spans.values())).T
        offset = np.nan_to_num(table.loc[cut, "start"].to_numpy())
        table.loc[cut, "channel"] = table.loc[cut, "channel"].to_numpy(na_value=0) + channel
        table.loc[cut, "start"], table.loc[cut, "end"] = offset + start / 1000, offset + end / 1000
        length = np.ones(len(table))
        length[cut] = end - start
        share = length / np.bincount(utterance, length)[utterance]
        return cls(replace(manifest, table=table), utterance, share.astype(np.float32))

    def of(self, rows: Indices) -> Indices:
        """The segments of these utterances, in their order."""
        first, counts = self._first_and_counts(rows)
        return np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)

    def probabilities(
        self,
        classifier: Classifier,
        clips: CachedClips,
        rows: Indices,
        among: Tensor | slice = slice(None),
    ) -> Tensor:
        """(rows, classes or those `among` them), from the segments' frames in `clips`."""
        own = self.of(rows)
        each = classifier.probabilities(clips.frames, clips.offsets[own], clips.lengths[own], among)
        position = from_numpy(np.arange(len(rows)).repeat(self._first_and_counts(rows)[1]))
        shares = each * from_numpy(self.share[own])[:, None]
        return each.new_zeros(len(rows), each.shape[1]).index_add(0, position, shares)

    def _first_and_counts(self, rows: Indices) -> tuple[Indices, Indices]:
        first = self.utterance.searchsorted(rows)
        return first, self.utterance.searchsorted(rows, "right") - first


@dataclass(frozen=True)
class _Stretches(Measure):
    """An empty first row, then each stretch's channel, and its start and end in milliseconds."""

    kind: str = "speech"
    packages = ("silero-vad",)

    @property
    def width(self) -> int:
        return 3

    def __call__(self, excerpt: Excerpt) -> Frames:
        heard = whole_or_speech([(excerpt.samples, excerpt.rate)])
        stretches = [] if isinstance(heard, tuple) else heard
        rows = [(s.channel, round(1000 * s.start), round(1000 * s.end)) for s in stretches]
        return np.array([(0, 0, 0), *rows], np.float32)
