"""What a score is worth: 95% intervals and paired tests that allow for speakers and rare classes.

A class's recall gets the Clopper-Pearson interval on its effective sample size, as in Korn and
Graubard (1998). That interval is a pair of beta quantiles, each with one more clip that went the
other way. For a mean of classes, the extra clip is shared among them, mostly going to the rarest,
and a beta distribution is matched to the mean and variance of the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc, betaincinv, ndtri, stdtr, stdtrit

from affect.text.columns import with_interval

SIGNIFICANT = 0.05
_TAIL = SIGNIFICANT / 2
_SPEAKERS_FOR_A_SUBGROUP = 5
# Variances below this are rounding errors.
_TINY = 1e-18

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    # The chance of a value this far from zero by noise alone. It has meaning for a difference.
    p: float
    # What counts as drawn at random: "speakers" or "clips".
    resampled: str

    def __str__(self) -> str:
        return with_interval(self.value, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Per utterance: its label, its speaker, and the share of the runs that got it right."""

    labels: NDArray[Any]
    speakers: NDArray[Any]
    hits: Floats

    @classmethod
    def of(cls, *tables: pd.DataFrame) -> "Outcomes":
        """From the predictions of one run, or of several on the same rows."""
        hits = [(table["prediction"] == table["label"]).to_numpy() for table in tables]
        labels, speakers = (tables[0][column].to_numpy() for column in ("label", "speaker"))
        return cls(labels, speakers, np.mean(hits, axis=0))

    def __getitem__(self, rows: NDArray[Any]) -> "Outcomes":
        return Outcomes(self.labels[rows], self.speakers[rows], self.hits[rows])

    def as_subgroup(self) -> "Outcomes":
        """For a fold or a slice. Under five speakers, clips count in their place.

        Two speakers say next to nothing about others, so the interval is then for them alone.
        """
        few = len(set(self.speakers)) < _SPEAKERS_FOR_A_SUBGROUP
        return replace(self, speakers=np.zeros(len(self.speakers))) if few else self

    def uar(self) -> Estimate:
        return _bounded_mean(self.hits, self.speakers, _numbered(self.labels))

    def wa(self) -> Estimate:
        return _bounded_mean(self.hits, self.speakers, np.zeros(len(self.hits), np.intp))

    def uar_above(self, other: "Outcomes") -> Estimate:
        """The paired difference, on the same utterances."""
        differences = self.hits - other.hits
        return _bounded_mean(differences, self.speakers, _numbered(self.labels), least=-1)

    def uar_above_slice(self, other: "Outcomes") -> Estimate:
        """The difference from other utterances, which may be the same speakers'."""
        ours, theirs = _numbered(self.labels), _numbered(other.labels)
        counts = np.array([ours.max(), theirs.max()]) + 1
        # With each side weighing a half, the mean of these values is the difference.
        values = np.concatenate([2 * self.hits - 1, 1 - 2 * other.hits])
        return _bounded_mean(
            values,
            np.concatenate([self.speakers, other.speakers]),
            np.concatenate([ours, counts[0] + theirs]),
            least=-1,
            weights=(0.5 / counts).repeat(counts),
        )


class _Sizes(NamedTuple):
    """Per stratum, the number of independent clips that would say as much as its own do."""

    # Going by who spoke the clips alone, and then also by how the speakers' scores differ.
    nominal: Floats
    effective: Floats


def estimate(values: Floats, speakers: NDArray[Any]) -> Estimate:
    """The mean of values that have no bounds, such as losses, with Student's t interval."""
    value, stratum = float(values.mean()), np.zeros(len(values), np.intp)
    speaker, margin, p = _numbered(speakers), 0.0, 0.0
    # A few speakers can agree by luck. They never make a mean surer than its clips do.
    for unit in [np.arange(len(values)), *([speaker] if speaker.any() else [])]:
        residuals = _cluster_residuals(values - value, unit, stratum)[0]
        error, freedom = np.sqrt((residuals**2).sum() + _TINY), max(unit.max(), 1)
        margin = max(margin, float(stdtrit(freedom, 1 - _TAIL) * error))
        p = max(p, float(2 * stdtr(freedom, -abs(value) / error)))
    return Estimate(value, value - margin, value + margin, p, _unit_name(speaker))


def _bounded_mean(
    values: Floats,
    speakers: NDArray[Any],
    stratum: NDArray[np.intp],
    least: float = 0,
    weights: Floats | None = None,
) -> Estimate:
    """The weighted mean of the strata's means, for values from `least` to one."""
    clips, speaker = np.bincount(stratum).astype(float), _numbered(speakers)
    if weights is None:
        weights = np.full(len(clips), 1 / len(clips))
    means = np.bincount(stratum, values) / clips
    deviations = values - means[stratum]
    variances = np.bincount(stratum, deviations**2) / clips
    value = float(np.average(means, weights=weights / weights.max()))
    sizes = _Sizes(clips, clips)
    if speaker.any():
        sizes = _effective_sizes(deviations, variances, speaker, stratum, weights)

    # Each limit is worked out as a lower one, for values scaled to run from zero to one.
    span = 1 - least
    scaled, zero = (means - least) / span, -least / span
    low, p_low = _lower_limit(scaled, variances / span**2, sizes, weights, zero)
    high, p_high = _lower_limit(1 - scaled, variances / span**2, sizes, weights, 1 - zero)
    # No score is surer than a perfect one on as many independent clips.
    surest = _TAIL ** (1 / sizes.effective.sum())
    low, high = min(low, surest), min(high, surest)
    limits = min(least + span * low, value), max(1 - span * high, value)
    p = min(p_low, p_high)
    if speaker.any():
        # The sizes allow for few speakers at the 5% level. Further out, t's tails are heavier.
        deviate = ndtri(p) * np.sqrt(_t_penalty(speaker.max() + 1))
        p = float(stdtr(speaker.max(), deviate))
    return Estimate(value, *limits, min(2 * p, 1.0), _unit_name(speaker))


def _lower_limit(
    means: Floats, variances: Floats, sizes: _Sizes, weights: Floats, null: float
) -> tuple[float, float]:
    """The lower confidence limit, and the one-sided p of a true mean of `null` or less."""
    if not means.any():
        return 0.0, 1.0
    # One more clip, of value zero, shared among the strata by how far it would lower the mean.
    drops = weights * means / (sizes.nominal + 1)
    shares = drops / drops.sum()
    # Several strata make a smoother score than one does, so half a clip is enough for them.
    extra = shares * (1 + shares) / 2
    kept = sizes.effective / (sizes.effective + extra)
    mean = weights @ (kept * means)
    spreads = kept * (variances + (1 - kept) * means**2)
    # A beta's divisor for a stratum with the whole clip, and the unbiased n - 1 for one with none.
    divisors = sizes.effective + extra + 1 - 2 * (1 - shares) * sizes.effective / sizes.nominal
    variance = weights**2 @ (spreads / np.maximum(divisors, 1))
    total = mean * (1 - mean) / variance - 1
    shape = total * mean, total * (1 - mean)
    return float(betaincinv(*shape, _TAIL)), float(betainc(*shape, null))


def _effective_sizes(
    deviations: Floats,
    variances: Floats,
    speaker: NDArray[np.intp],
    stratum: NDArray[np.intp],
    weights: Floats,
) -> _Sizes:
    residuals, shares = _cluster_residuals(deviations, speaker, stratum)
    clips = np.bincount(stratum)
    # Kish's effective number of speakers, which is lower where a few have most of the clips.
    voices = 1 / (shares**2).sum(axis=0)
    design_effect = (residuals**2).sum(axis=0) * clips / np.maximum(variances, _TINY)
    # A few speakers can agree by luck, so their clips are taken to correlate by 1 / voices^2.
    least_effect = 1 + (clips / voices - 1) / voices**2
    effect = np.maximum(design_effect * _t_penalty((shares > 0).sum(axis=0)), least_effect)
    sizes = np.maximum(clips / effect, voices)
    # A speaker who is hard in one class may be hard in all, which no one class shows.
    together = ((residuals @ weights) ** 2).sum() * _t_penalty(len(residuals))
    apart = weights**2 @ (variances / sizes)
    nominal = clips / least_effect
    if together > max(apart, _TINY):
        sizes *= apart / together
    elif apart > _TINY:
        # Or a speaker's errors only move between classes. As that may be luck, it counts half.
        sizes = np.maximum(sizes, np.minimum(sizes * 2 * apart / (together + apart), nominal))
    return _Sizes(nominal, sizes)


def _cluster_residuals(
    deviations: Floats, unit: NDArray[np.intp], stratum: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """(units, strata): each unit's part in the error of a stratum's mean, and its share of clips.

    A column's squares sum to the cluster-robust variance, with Bell and McCaffrey's correction.
    """
    strata, clips = stratum.max() + 1, np.bincount(stratum)
    cell, cells = unit * strata + stratum, (unit.max() + 1) * strata
    shares = np.bincount(cell, minlength=cells).reshape(-1, strata) / clips
    sums = np.bincount(cell, deviations, cells).reshape(-1, strata)
    return sums / clips / np.sqrt(np.where(shares < 1, 1 - shares, np.inf)), shares


def _t_penalty(speakers: NDArray[Any] | np.integer[Any] | int) -> Floats:
    """The factor on a variance that turns a normal interval into Student's."""
    return np.asarray((stdtrit(np.maximum(speakers - 1, 1), _TAIL) / ndtri(_TAIL)) ** 2)


def _numbered(names: NDArray[Any]) -> NDArray[np.intp]:
    return pd.factorize(names, use_na_sentinel=False)[0]


def _unit_name(speaker: NDArray[np.intp]) -> str:
    return "speakers" if speaker.any() else "clips"


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for having made several comparisons."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
