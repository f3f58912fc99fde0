"""What is wrong with a data set. Training and `affect check` look for the same things."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from affect.audio import SILENT_RANGE, Flaw
from affect.data.manifest import Manifest
from affect.data.overlaps import Fingerprint, overlapping_spans, sharing_landmarks
from affect.data.splits import Split
from affect.errors import AffectError, listing

log = logging.getLogger(__name__)

_MOST_MINUTES = 30
_CLIPPED_SHARE = 0.001
# The columns of `facts` that hold a hash of the samples.
HASH = [f"hash{number}" for number in range(4)]


@dataclass(frozen=True)
class Finding:
    problem: str
    cases: list[str]
    stops_training: bool = False

    def __str__(self) -> str:
        return f"{self.problem} ({len(self.cases)}):{listing(self.cases)}"


class Checks:
    """`facts` is indexed by manifest row, and has none for the files that are `unreadable`."""

    def __init__(
        self,
        manifest: Manifest,
        facts: pd.DataFrame,
        fingerprints: list[Fingerprint],
        unreadable: list[str],
    ) -> None:
        self.manifest, self.facts, self.fingerprints = manifest, facts, fingerprints
        self.silent, self._unreadable = facts["range"] < SILENT_RANGE, unreadable
        audible = facts[~self.silent]
        copies = audible[audible.duplicated(HASH, keep=False)].groupby(HASH, sort=False)
        self._copies = sorted(group.index.tolist() for _, group in copies)

    def findings(self) -> list[Finding]:
        labels, facts = self.manifest.column("label"), self.facts
        conflicting = [rows for rows in self._copies if len(set(labels[rows])) > 1]
        agreeing = [rows for rows in self._copies if len(set(labels[rows])) == 1]
        clipped = facts.index[facts["at_full_scale"] > _CLIPPED_SHARE]
        flaws = facts["flaws"].to_numpy(int)
        found = [
            Finding("missing or unreadable audio", self._unreadable, True),
            Finding(
                f"clips over {_MOST_MINUTES} minutes: cut them with start and end columns",
                self._names(facts.index[facts["seconds"] > 60 * _MOST_MINUTES]),
                True,
            ),
            *(
                Finding(flaw.description, self._files(facts.index[flaws & int(flaw) > 0]))
                for flaw in Flaw
            ),
            Finding("silent clips", self._names(facts.index[self.silent])),
            Finding("the same audio under different labels", self._groups(conflicting)),
            Finding("the same audio more than once", self._groups(agreeing)),
            Finding(
                f"clipped audio, over {_CLIPPED_SHARE:.1%} at full scale", self._names(clipped)
            ),
            Finding("classes that one speaker dominates", list(self._dominated_classes())),
        ]
        return [finding for finding in found if finding.cases]

    def leaks(self, sides: Iterable[NDArray[Any]]) -> list[Finding]:
        """Audio that is on two sides of a split.

        Each of `sides` puts every row on a side, or on none with an empty string.
        """
        crossing = {
            tuple(rows)
            for side in sides
            for rows in self._same_audio
            if len(set(side[rows]) - {""}) > 1
        }
        cases = self._groups(sorted(crossing))
        problem = "the same audio on two sides of the split, so remove one copy"
        return [Finding(problem, cases, True)] if cases else []

    def warn_or_stop(self) -> None:
        findings = self.findings()
        _stop_for(findings)
        for finding in findings:
            summary = f"{finding.problem} ({len(finding.cases)}), such as {finding.cases[0]}"
            log.warning("%s. 'affect check' lists them.", summary)

    def refuse_leaks(self, split: Split) -> None:
        _stop_for(self.leaks(split.sides(len(self.manifest))))

    @cached_property
    def _same_audio(self) -> list[list[int]]:
        """Groups of rows that share all or much of their samples."""
        seconds = self.facts["seconds"][~self.silent].reindex(range(len(self.manifest)))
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
            if len(shares) and shares.iloc[0] > most:
                yield f"{label}: {shares.iloc[0]:.0%} from speaker {shares.index[0]}"

    def _names(self, rows: Iterable[int]) -> list[str]:
        return [f"{self.manifest.segments[row]}" for row in rows]

    def _files(self, rows: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self.manifest.column("file")[list(rows)]))

    def _groups(self, groups: Iterable[Iterable[int]]) -> list[str]:
        labels = self.manifest.column("label")
        return [
            " = ".join(f"{self._names([row])[0]} ({labels[row] or 'no label'})" for row in rows)
            for rows in groups
        ]


def _stop_for(findings: Iterable[Finding]) -> None:
    if stopping := [str(finding) for finding in findings if finding.stops_training]:
        raise AffectError("\n".join(stopping))
