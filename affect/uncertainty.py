"""What a score is worth: 95% intervals and paired tests, resampling whole speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from affect.text_table import with_interval

SIGNIFICANT = 0.05
_RESAMPLES = 2000
_SPEAKERS_FOR_A_SUBGROUP = 5


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    # The chance of a value this far from zero by noise alone. It has meaning for a difference.
    p: float
    resampled: str

    def __str__(self) -> str:
        return with_interval(self.value, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Per utterance: its label, its speaker, and the share of the runs that got it right."""

    labels: NDArray[Any]
    speakers: NDArray[Any]
    hits: NDArray[np.float64]

    @classmethod
    def of(cls, *tables: pd.DataFrame) -> "Outcomes":
        """From the predictions of one run, or of several on the same rows."""
        hits = [(table["prediction"] == table["label"]).to_numpy() for table in tables]
        labels, speakers = (tables[0][column].to_numpy() for column in ("label", "speaker"))
        return cls(labels, speakers, np.mean(hits, axis=0))

    def __getitem__(self, rows: NDArray[Any]) -> "Outcomes":
        return Outcomes(self.labels[rows], self.speakers[rows], self.hits[rows])

    def as_subgroup(self) -> "Outcomes":
        """For a fold or a slice. Under five speakers, clips are resampled in their place.

        Two speakers say next to nothing about others, so the interval is then for them alone.
        """
        few = len(set(self.speakers)) < _SPEAKERS_FOR_A_SUBGROUP
        return replace(self, speakers=np.zeros(len(self.speakers))) if few else self

    def uar(self) -> Estimate:
        return self._bounded(estimate(self.hits, self.speakers, self.labels))

    def wa(self) -> Estimate:
        return self._bounded(estimate(self.hits, self.speakers))

    def uar_above(self, other: "Outcomes") -> Estimate:
        """The paired difference, on the same utterances."""
        return estimate(self.hits - other.hits, self.speakers, self.labels)

    def _bounded(self, score: Estimate) -> Estimate:
        """Resampling sees no doubt in a perfect score, so the exact binomial limit applies."""
        surest = (SIGNIFICANT / 2) ** (1 / len(self.hits))
        low, high = min(score.low, surest), max(score.high, 1 - surest)
        return replace(score, low=max(low, 0.0), high=min(high, 1.0))


def estimate(
    values: NDArray[np.float64], speakers: NDArray[Any], strata: NDArray[Any] | None = None
) -> Estimate:
    """The mean of `values`, with each stratum weighing the same.

    The bootstrap gives the standard error and Student's t the width, since the bootstrap's own
    percentiles are too narrow for ten speakers.
    """
    stratum = np.zeros(len(values), int) if strata is None else pd.factorize(strata, sort=True)[0]
    value = float((np.bincount(stratum, values) / np.bincount(stratum)).mean())
    margin, p = _margin_and_p(value, values, np.arange(len(values)), stratum)
    speaker, names = pd.factorize(speakers)
    if len(names) > 1:
        # A few speakers can agree by luck. They never make a score surer than its clips do.
        by_speaker = _margin_and_p(value, values, speaker, stratum)
        margin, p = max(margin, by_speaker[0]), max(p, by_speaker[1])
    resampled = "speakers" if len(names) > 1 else "clips"
    return Estimate(value, value - margin, value + margin, p, resampled)


def _margin_and_p(
    value: float, values: NDArray[np.float64], unit: NDArray[Any], stratum: NDArray[Any]
) -> tuple[float, float]:
    units, strata = unit.max() + 1, stratum.max() + 1
    if units < 2:
        return 1.0, 1.0
    totals = np.zeros((units, 2, strata))
    np.add.at(totals[:, 0], (unit, stratum), values)
    np.add.at(totals[:, 1], (unit, stratum), 1)
    # Units that are alike are drawn as one, so the cost does not grow with the clips.
    rows = totals.reshape(units, -1)
    rows = rows[np.lexsort(rows.T[::-1])]
    firsts = np.flatnonzero(np.diff(rows, axis=0, prepend=np.nan).any(axis=1))
    shares = np.diff(firsts, append=units) / units
    draws = np.random.default_rng(0).multinomial(units, shares, _RESAMPLES)
    sums, counts = np.split(draws @ rows[firsts], 2, axis=1)
    means = (sums / np.maximum(counts, 1)).sum(axis=1) / (counts > 0).sum(axis=1)
    error = means.std() * np.sqrt(units / (units - 1))
    p = 2 * stdtr(units - 1, -abs(value) / max(error, 1e-12))
    return float(stdtrit(units - 1, 1 - SIGNIFICANT / 2) * error), float(p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for having made several comparisons."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
