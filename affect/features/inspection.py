"""What is wrong with a data set. Training and `affect check` look for the same things."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.audio import SILENT_RANGE, Flaw, decode, mix_down, segment
from affect.audio.landmarks import LANDMARK_BYTES, landmarks
from affect.audio.speech.detector import has_speech
from affect.data.combine import speaker_identities
from affect.data.manifest import Manifest
from affect.data.overlaps import overlapping_spans, sharing_landmarks
from affect.data.segments import Segments
from affect.data.splits import Split
from affect.errors import AffectError, listing
from affect.features.base import Frames
from affect.features.extraction import Excerpt, Measure, Recordings, channel_number
from affect.models.fingerprints import Fingerprint

log = logging.getLogger(__name__)

_MOST_MINUTES = 30
_CLIPS_HEARD, _SPEECH_SHARE = 20, 0.9
_FULL_SCALE = 0.999
_CLIPPED_SHARE = 0.001
_HASH = [f"hash{number}" for number in range(4)]
_FACTS = ["seconds", "rate", "range", "at_full_scale", "channels", "flaws", *_HASH]
# float32 holds a hash exactly as 16-bit words.
_LANDMARK_WORDS = LANDMARK_BYTES // 2


@dataclass(frozen=True)
class Finding:
    problem: str
    cases: list[str]
    stops_training: bool = False

    def __str__(self) -> str:
        return f"{self.problem} ({len(self.cases)}):{listing(self.cases)}"


@dataclass(frozen=True)
class _AudioFacts(Measure):
    """A row of facts, then one for each landmark. The cache spares later runs from decoding."""

    kind: str = "facts"

    @property
    def width(self) -> int:
        return len(_FACTS)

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
        rows[0] = [*facts, *np.frombuffer(sound, np.uint16, len(_HASH))]
        return rows


class Inspection:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.recordings = manifest, Recordings(manifest)
        cached = self.recordings.measure(_AudioFacts(), range(len(manifest)))
        rows = self.recordings.readable(range(len(manifest)))
        values = cached.frames[cached.offsets] if rows else np.empty((0, len(_FACTS)))
        # Both by manifest row. Unreadable clips have none.
        self.facts = pd.DataFrame(values, index=rows, columns=_FACTS)
        self._landmarks = {
            row: cached.clip(n)[1:, :_LANDMARK_WORDS].astype("<u2").tobytes()
            for n, row in enumerate(rows)
        }
        self._silent = self.facts["range"] < SILENT_RANGE
        audible = self.facts[~self._silent]
        copies = audible[audible.duplicated(_HASH, keep=False)].groupby(_HASH, sort=False)
        self._copies = sorted(group.index.tolist() for _, group in copies)

    @cached_property
    def is_speech(self) -> bool:
        """Whether the voice detector finds speech in nearly all of a sample of the clips."""
        rows = self.facts.index[~self._silent]
        sample = self.manifest.table.iloc[rows[:: len(rows) // _CLIPS_HEARD + 1]]
        heard = []
        for (path, channel), clips in sample.groupby(["path", "channel"], dropna=False):
            recording = decode(Path(path), channel_number(channel), on_flaw=lambda flaw: None)
            spans = zip(clips["start"], clips["end"], strict=True)
            heard += [has_speech(*segment(recording, *span)) for span in spans]
        return sum(heard) >= _SPEECH_SHARE * len(heard)

    @cached_property
    def fingerprints(self) -> list[Fingerprint]:
        recordings, speakers = self.recordings, speaker_identities(self.manifest)
        return [
            Fingerprint(
                recordings.keys[row],
                recordings.digests[recordings.paths[row]],
                speakers[row],
                self._landmarks.get(row, b""),
            )
            for row in range(len(self.manifest))
        ]

    def segments(self, speech_only: bool) -> Segments:
        if not speech_only:
            return Segments.whole(self.manifest)
        return Segments.of_speech(self.recordings, self.facts)

    def findings(self) -> list[Finding]:
        labels, facts = self.manifest.column("label"), self.facts
        conflicting = [rows for rows in self._copies if len(set(labels[rows])) > 1]
        agreeing = [rows for rows in self._copies if len(set(labels[rows])) == 1]
        clipped = facts.index[facts["at_full_scale"] > _CLIPPED_SHARE]
        flaws = facts["flaws"].to_numpy(int)
        found = [
            Finding("missing or unreadable audio", list(self.recordings.problems.values()), True),
            Finding(
                f"clips over {_MOST_MINUTES} minutes: cut them with start and end columns",
                self._names(facts.index[facts["seconds"] > 60 * _MOST_MINUTES]),
                True,
            ),
            *(
                Finding(flaw.description, self._files(facts.index[flaws & int(flaw) > 0]))
                for flaw in Flaw
            ),
            Finding("silent clips", self._names(facts.index[self._silent])),
            Finding("the same audio under different labels", self._groups(conflicting, labels)),
            Finding("the same audio more than once", self._groups(agreeing, labels)),
            Finding(
                f"clipped audio, over {_CLIPPED_SHARE:.1%} at full scale", self._names(clipped)
            ),
            Finding("classes that one speaker dominates", list(self._dominated_classes())),
        ]
        return [finding for finding in found if finding.cases]

    def leaks(self, sides: Iterable[NDArray[Any]]) -> list[Finding]:
        """Each of `sides` puts every row on a side, or on none with an empty string."""
        crossing = {
            tuple(rows)
            for side in sides
            for rows in self._same_audio
            if len(set(side[rows]) - {""}) > 1
        }
        cases = self._groups(sorted(crossing), self.manifest.column("label"))
        problem = "the same audio on two sides of the split, so remove one copy"
        return [Finding(problem, cases, True)] if cases else []

    def warn_or_stop(self) -> None:
        findings = self.findings()
        _stop_for(findings)
        for finding in findings:
            log.warning(
                "%s (%d), such as %s. 'affect check' lists them.",
                *(finding.problem, len(finding.cases), finding.cases[0]),
            )

    def refuse_leaks(self, split: Split) -> None:
        _stop_for(self.leaks(split.sides(len(self.manifest))))

    @cached_property
    def _same_audio(self) -> list[list[int]]:
        """Groups of rows that share all or much of their samples."""
        seconds = self.facts["seconds"].reindex(range(len(self.manifest)))
        pairs = [
            *overlapping_spans(self.manifest, self.fingerprints, seconds),
            *sharing_landmarks(self.fingerprints),
        ]
        copy = {row: number for number, rows in enumerate(self._copies) for row in rows}
        return self._copies + [[a, b] for a, b in pairs if copy.get(a, -1) != copy.get(b)]

    def _dominated_classes(self) -> Iterator[str]:
        table = self.manifest.table
        # With two speakers, one always has half of a class.
        most = 0.5 if table["speaker"].nunique() > 2 else 0.9
        for label in self.manifest.classes if self.manifest.has("speaker") else ():
            shares = table["speaker"][table["label"] == label].value_counts(normalize=True)
            if shares.iloc[0] > most:
                yield f"{label}: {shares.iloc[0]:.0%} from speaker {shares.index[0]}"

    def _names(self, rows: Iterable[int]) -> list[str]:
        clips = self.manifest.table.iloc[list(rows)]
        return [
            file
            + ("" if np.isnan(channel) else f", channel {channel:g}")
            + ("" if np.isnan(start) else f" at {start:g} s")
            for file, channel, start in clips[["file", "channel", "start"]].to_numpy()
        ]

    def _files(self, rows: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self.manifest.column("file")[list(rows)]))

    def _groups(self, groups: Iterable[Iterable[int]], labels: NDArray[Any]) -> list[str]:
        return [
            " = ".join(f"{self._names([row])[0]} ({labels[row] or 'no label'})" for row in rows)
            for rows in groups
        ]


def _stop_for(findings: Iterable[Finding]) -> None:
    if stopping := [str(finding) for finding in findings if finding.stops_training]:
        raise AffectError("\n".join(stopping))
