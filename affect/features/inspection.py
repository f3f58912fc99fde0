"""Read a data set's audio once, for the facts that its checks and its training need."""

import hashlib
import logging
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.audio import decode, mix_down
from affect.audio.landmarks import LANDMARK_BYTES, landmarks
from affect.audio.speech.detector import has_speech
from affect.audio.speech.utterances import ALWAYS_ONE_UTTERANCE, whole_or_speech
from affect.data.checks import HASH, Checks
from affect.data.combine import speaker_identities
from affect.data.manifest import Manifest
from affect.data.overlaps import Fingerprint
from affect.data.segments import SegmentTable
from affect.features.base import FeatureSet, Frames
from affect.features.cache import CachedClips
from affect.features.extraction import Excerpt, Measure, Recordings
from affect.storage.checksums import digest

log = logging.getLogger(__name__)

_CLIPS_SAMPLED = 5  # of each class
_FULL_SCALE = 0.999
_FACTS = ["seconds", "rate", "range", "at_full_scale", "channels", "flaws", *HASH]
# float32 holds a hash exactly as 16-bit words.
_LANDMARK_WORDS = LANDMARK_BYTES // 2


@dataclass(frozen=True)
class _AudioFacts(Measure):
    """A row of facts, then one for each landmark. The cache spares later runs from decoding."""

    kind: str = "facts"
    width = len(_FACTS)

    def __call__(self, excerpt: Excerpt) -> Frames:
        samples, rate = mix_down(excerpt.samples), excerpt.rate
        # Of the samples, so that a copy under another header or as FLAC is found too.
        sound = hashlib.sha256(np.ascontiguousarray(samples).data).digest()
        channels = list(excerpt.samples.T) if excerpt.samples.shape[1] > 1 else []
        marks = dict.fromkeys(m for one in (samples, *channels) for m in landmarks(one, rate))
        rows = np.zeros((1 + len(marks), self.width), np.float32)
        rows[1:, :_LANDMARK_WORDS] = np.frombuffer(b"".join(marks), "<u2").reshape(
            -1, _LANDMARK_WORDS
        )
        at_full_scale = np.mean(np.abs(samples) >= _FULL_SCALE)
        facts: list[Any] = [len(samples) / rate, rate, np.ptp(samples), at_full_scale]
        facts += [excerpt.samples.shape[1], int(excerpt.flaws)]
        rows[0] = [*facts, *np.frombuffer(sound, np.uint16, len(HASH))]
        return rows


@dataclass(frozen=True)
class _SpeechSpans(Measure):
    """A row with the number of segments, then each one's channel, start and end in milliseconds."""

    kind: str = "segments"
    packages = ("silero-vad",)
    width = 3

    def __call__(self, excerpt: Excerpt) -> Frames:
        found = list(whole_or_speech([(excerpt.samples, excerpt.rate)]))
        rows = [(s.channel, 1000 * s.start, 1000 * s.end) for s in found if s.channel is not None]
        return np.array([(len(found), 0, 0), *rows]).round().astype(np.float32)


class Inspection(Checks):
    """A data set with the facts of its audio, from which it is checked and its frames are made."""

    def __init__(self, manifest: Manifest) -> None:
        self.recordings = recordings = Recordings(manifest)
        cached = recordings.measure(_AudioFacts(), range(len(manifest)))
        rows = recordings.readable(range(len(manifest)))
        values = cached.frames[cached.offsets] if rows else np.empty((0, len(_FACTS)))
        marks = {
            row: cached.clip(n)[1:, :_LANDMARK_WORDS].astype("<u2").tobytes()
            for n, row in enumerate(rows)
        }
        named = zip(recordings.keys, recordings.paths, speaker_identities(manifest), strict=True)
        fingerprints = [
            Fingerprint(key, recordings.digests[path], speaker, marks.get(row, b""))
            for row, (key, path, speaker) in enumerate(named)
        ]
        facts = pd.DataFrame(values, index=rows, columns=_FACTS)
        super().__init__(manifest, facts, fingerprints, list(recordings.problems.values()))

    @cached_property
    def is_speech(self) -> bool:
        """Whether every class is mostly speech, going by a few clips that their content picks."""
        read = lru_cache(maxsize=1)(partial(decode, on_flaw=lambda flaw: None))

        def speaks(row: int) -> bool:
            segment = self.manifest.segments[row]
            return has_speech(*segment.cut(read(self.recordings.paths[row], segment.channel)))

        audible = sorted(self.facts.index[~self.silent], key=self.recordings.keys.__getitem__)
        for label, rows in self.manifest.table.iloc[audible].groupby("label"):
            sample = rows.index[:_CLIPS_SAMPLED]
            # It stops as soon as half have speech.
            needed = (len(sample) + 1) // 2
            if label and len(list(islice(filter(speaks, sample), needed))) < needed:
                log.warning("'%s' is mostly not speech, so the model will label any sound.", label)
                return False
        return True

    @cached_property
    def data_fingerprint(self) -> str:
        """Of the audio's content, the labels and the speakers, in any order and under any names."""
        columns = (self.manifest.column(name).tolist() for name in ("label", "speaker"))
        return digest(sorted(zip(self.recordings.keys, *columns, strict=True)))

    @cached_property
    def table_digest(self) -> str:
        """Of all that a run's files depend on, except where the corpus lies."""
        table = self.manifest.table.drop(columns="path").to_csv()
        return digest([self.recordings.keys, self.manifest.classes, table])

    def frames(
        self, features: FeatureSet, speech_only: bool, copies: int = 0, **options: Any
    ) -> tuple[SegmentTable, CachedClips]:
        """The segments that a model takes, and their frames from `Recordings.features`."""
        self.recordings.raise_problems()
        spans = self._speech_spans() if speech_only else {}
        segments = SegmentTable.of(self.manifest, self.facts["seconds"], spans)
        recordings = self.recordings.cut_as(segments.manifest)
        return segments, recordings.features(features, copies, **options)

    def _speech_spans(self) -> dict[int, NDArray[np.float64]]:
        """For the rows that are more than one utterance. One without speech stays whole."""
        may_be_more = (self.facts["seconds"] > ALWAYS_ONE_UTTERANCE) | (self.facts["channels"] > 1)
        rows = self.facts.index[may_be_more].tolist()
        found = self.recordings.measure(_SpeechSpans(), rows)
        self.recordings.raise_problems()
        if empty := [row for n, row in enumerate(rows) if not found.clip(n)[0, 0]]:
            log.warning(
                "%d clip(s) hold no speech, such as %s. They count here, taken whole, "
                "though 'affect predict' would give them no label.",
                len(empty),
                format(self.manifest.segments[empty[0]]),
            )
        spans = {row: found.clip(n)[1:] / [1, 1000, 1000] for n, row in enumerate(rows)}
        return {row: own for row, own in spans.items() if len(own)}
