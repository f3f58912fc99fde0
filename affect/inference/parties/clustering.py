"""Speaker diarisation of one channel, from its segments' embeddings.

Weighted k-means on pieces of the segments finds the speakers. Viterbi decoding of each segment's
windows then finds where the speaker changes.
"""

from collections.abc import Sequence
from itertools import combinations, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affect.inference.parties.voices import Windows

Values = NDArray[np.floating[Any]]

_WINDOWS_PER_PIECE = 20
# A piece with this much speech has half the weight of a very long one.
_HALF_WEIGHT_SECONDS = 2.0
# Clusters are different speakers if each pair's `_separation` is above this, and each has this much
# speech. The search ends at the most speakers, or after two counts in a row have failed.
_SEPARATION, _LEAST_SECONDS, _MOST_SPEAKERS = 1.5, 1.5, 8
# Below this, a recording's own within-speaker variance is not trusted. That of training is 1.
_LEAST_VARIANCE = 0.7
_RESTARTS, _MOST_STEPS = 12, 30
# What a change of speaker within a segment costs, in seconds of speech that match one clearly.
_CHANGE_COST = 0.3
_SHORTEST_TURN_WINDOWS = 2


class Run(NamedTuple):
    """Consecutive windows of a segment that have one speaker."""

    first_window: int
    speaker: int


class _Clusters(NamedTuple):
    labels: NDArray[np.intp]  # (pieces,)
    centres: Values  # (clusters, width)
    # The weighted sum of squared distances from the centres.
    cost: float


def diarise(segments: Sequence[Windows], count: int | None = None) -> list[list[Run]]:
    """Each segment's runs. Speakers are numbered from 0, in the order in which they first speak.

    Without `count`, it is estimated. There may be fewer speakers where there is little speech.
    """
    pieces = [own.pooled(part) for own in segments for part in _pieces(len(own.seconds))]
    vectors, seconds = map(np.array, zip(*pieces, strict=True))
    count = min(count, len(pieces)) if count else _estimate_count(vectors, seconds)
    centres = _k_means(vectors, reliability(seconds), count).centres
    runs = [_runs(own, centres) for own in segments]
    order = list(dict.fromkeys(run.speaker for own in runs for run in own))
    return [[Run(first, order.index(speaker)) for first, speaker in own] for own in runs]


def reliability(seconds: ArrayLike) -> Values:
    """An embedding's weight: the inverse of its variance, which falls with more speech."""
    seconds = np.asarray(seconds, float)
    return seconds / (seconds + _HALF_WEIGHT_SECONDS)


def _pieces(windows: int) -> list[slice]:
    edges = np.linspace(0, windows, -(-windows // _WINDOWS_PER_PIECE) + 1).round().astype(int)
    return [slice(first, last) for first, last in pairwise(edges)]


def _estimate_count(vectors: Values, seconds: Values) -> int:
    weights, best = reliability(seconds), 1
    for count in range(2, min(_MOST_SPEAKERS, len(vectors)) + 1):
        if count > best + 2:
            break
        clusters = _k_means(vectors, weights, count)
        all_speak = np.bincount(clusters.labels, seconds, count).min() >= _LEAST_SECONDS
        if all_speak and _separation(clusters, weights) > _SEPARATION:
            best = count
    return best


def _separation(clusters: _Clusters, weights: Values) -> float:
    """The squared distance between the nearest two centres, over what one speaker would show.

    That is the variance of the two means, plus a speaker's drift, which does not average out.
    """
    labels, centres, cost = clusters
    variance = max(cost / max(len(labels) - len(centres), 1), _LEAST_VARIANCE)
    totals = np.bincount(labels, weights)
    return min(
        np.square(centres[a] - centres[b]).sum() / (variance * (1 / totals[a] + 1 / totals[b] + 1))
        for a, b in combinations(range(len(centres)), 2)
    )


def _k_means(vectors: Values, weights: Values, count: int) -> _Clusters:
    """The best of several k-means++ starts. It is seeded, so a recording has one answer."""
    random, tries = np.random.default_rng(0), []
    for _ in range(_RESTARTS):
        centres, odds = vectors[:0], weights
        while len(centres) < count:
            centres = np.vstack([centres, random.choice(vectors, p=odds / odds.sum())])
            odds = weights * _distances(vectors, centres).min(axis=1).clip(1e-9)
        tries.append(_lloyd(vectors, weights, centres))
    return min(tries, key=lambda clusters: clusters.cost)


def _lloyd(vectors: Values, weights: Values, centres: Values) -> _Clusters:
    labels = np.full(len(vectors), -1)
    for _ in range(_MOST_STEPS):
        before, labels = labels, _distances(vectors, centres).argmin(axis=1)
        if np.array_equal(before, labels):
            break
        members = (labels == np.arange(len(centres))[:, None]) * weights
        totals = members.sum(axis=1, keepdims=True)
        centres = np.where(totals > 0, members @ vectors / totals.clip(1e-9), centres)
    return _Clusters(labels, centres, weights @ np.square(vectors - centres[labels]).sum(axis=1))


def _distances(vectors: Values, centres: Values) -> Values:
    """(vectors, centres), squared."""
    return np.square(vectors[:, None] - centres).sum(axis=2)


def _runs(segment: Windows, centres: Values) -> list[Run]:
    """A change costs in proportion to the distance between the two voices, as its evidence does."""
    costs = segment.seconds[:, None] * _distances(segment.vectors, centres)
    path = _viterbi(costs, _CHANGE_COST * _distances(centres, centres))
    runs, first = list[Run](), 0
    for speaker, windows in groupby(path):
        length = len(list(windows))
        is_turn = length >= _SHORTEST_TURN_WINDOWS
        if is_turn and not (runs and runs[-1].speaker == speaker):
            runs.append(Run(first if runs else 0, speaker))
        first += length
    return runs or [Run(0, int(costs.sum(axis=0).argmin()))]


def _viterbi(costs: Values, changes: Values) -> list[int]:
    """The cheapest path through (steps, states), where `changes` is (to, from)."""
    totals, sources = costs[0], []
    for cost in costs[1:]:
        options = totals + changes
        sources.append(options.argmin(axis=1))
        totals = options.min(axis=1) + cost
    path = [int(totals.argmin())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return path[::-1]
