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

from affect.audio import SILENT_RANGE, Clip, Samples, decode, segment
from affect.errors import AffectError, listing
from affect.features.base import FeatureSet, Frames
from affect.features.extraction import Recordings
from affect.inference.speech import has_speech
from affect.manifest import Manifest
from affect.splits import Split

log = logging.getLogger(__name__)

_MOST_MINUTES = 30
_CLIPS_HEARD, _SPEECH_SHARE = 20, 0.9
_FULL_SCALE = 0.999
_CLIPPED_SHARE = 0.001
# Of the shorter segment. Neighbours that only share a margin are not the same audio.
_OVERLAP = 0.2
_HASH = [f"hash{number}" for number in range(4)]
_FACTS = ["seconds", "rate", "range", "at_full_scale", *_HASH]


@dataclass(frozen=True)
class Finding:
    problem: str
    cases: list[str]
    stops_training: bool = False

    def __str__(self) -> str:
        return f"{self.problem} ({len(self.cases)}):{listing(self.cases)}"


@dataclass(frozen=True)
class _AudioFacts(FeatureSet):
    """One row per clip, so that the feature cache spares later runs from decoding."""

    kind: str = "check"

    @property
    def width(self) -> int:
        return len(_FACTS)

    def extract_all(self, clips: Iterable[Clip]) -> Iterator[Frames]:
        return (self._facts(*clip) for clip in clips)

    def _facts(self, samples: Samples, rate: int) -> Frames:
        # Of the samples, so that a copy under another header or as FLAC is found too.
        sound = np.frombuffer(
            hashlib.sha256(np.ascontiguousarray(samples).data).digest(), np.uint16, len(_HASH)
        )
        at_full_scale = np.mean(np.abs(samples) >= _FULL_SCALE)
        return np.array([[len(samples) / rate, rate, np.ptp(samples), at_full_scale, *sound]], "f4")


class Inspection:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.recordings = manifest, Recordings(manifest)
        rows, cached = self.recordings.readable_features(_AudioFacts())
        values = cached.frames[cached.offsets] if rows else np.empty((0, len(_FACTS)))
        # Indexed by manifest row. Unreadable clips have none.
        self.facts = pd.DataFrame(values, index=rows, columns=_FACTS)
        self._silent = self.facts["range"] < SILENT_RANGE
        audible = self.facts[~self._silent]
        copies = audible[audible.duplicated(_HASH, keep=False)].groupby(_HASH, sort=False)
        self._copies = sorted(group.index.tolist() for _, group in copies)
        self._overlaps = list(self._overlapping_segments())

    @cached_property
    def is_speech(self) -> bool:
        """Whether the voice detector finds speech in nearly all of a sample of the clips."""
        rows = self.facts.index[~self._silent]
        sample = self.manifest.table.iloc[rows[:: len(rows) // _CLIPS_HEARD + 1]]
        heard = []
        for path, clips in sample.groupby("path"):
            recording = decode(Path(str(path)))
            spans = zip(clips["start"], clips["end"], strict=True)
            heard += [has_speech(*segment(recording, *span)) for span in spans]
        return sum(heard) >= _SPEECH_SHARE * len(heard)

    def findings(self) -> list[Finding]:
        labels, facts = self.manifest.column("label"), self.facts
        conflicting = [rows for rows in self._copies if len(set(labels[rows])) > 1]
        agreeing = [rows for rows in self._copies if len(set(labels[rows])) == 1]
        clipped = facts.index[facts["at_full_scale"] > _CLIPPED_SHARE]
        found = [
            Finding("missing or unreadable audio", list(self.recordings.problems.values()), True),
            Finding(
                f"clips over {_MOST_MINUTES} minutes: cut them with start and end columns",
                self._names(facts.index[facts["seconds"] > 60 * _MOST_MINUTES]),
                True,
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
            for rows in self._copies + self._overlaps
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

    def _overlapping_segments(self) -> Iterator[list[int]]:
        """Pairs from one file and one speaker, if known. Two people may talk at once."""
        table = self.manifest.table[["path", "speaker", "start"]].fillna(0)
        table = table.assign(end=table["start"] + self.facts["seconds"]).dropna()
        segments = table[table.duplicated(["path", "speaker"], keep=False)].sort_values("start")
        furthest: dict[tuple[str, str], Any] = {}
        for this in segments.itertuples():
            last = furthest.get((this.path, this.speaker))
            if last and last.end - this.start > _OVERLAP * min(
                c.end - c.start for c in (this, last)
            ):
                yield [last.Index, this.Index]
            if not last or this.end > last.end:
                furthest[this.path, this.speaker] = this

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
            file if np.isnan(start) else f"{file} at {start:g} s"
            for file, start in zip(clips["file"], clips["start"], strict=True)
        ]

    def _groups(self, groups: Iterable[Iterable[int]], labels: NDArray[Any]) -> list[str]:
        return [
            " = ".join(f"{self._names([row])[0]} ({labels[row] or 'no label'})" for row in rows)
            for rows in groups
        ]


def _stop_for(findings: Iterable[Finding]) -> None:
    if stopping := [str(finding) for finding in findings if finding.stops_training]:
        raise AffectError("\n".join(stopping))
