"""Speaker diarisation of one channel, from its segments' embeddings.

Weighted k-means on pieces of the segments finds the speakers. Viterbi decoding of each segment's
windows then finds where the speaker changes.
"""

import math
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
# Clusters are different speakers if their `_separation` is above this. Most calls have two.
_SEPARATION_OF_TWO, _SEPARATION_OF_MORE = 1.8, 2.4
# A speaker who is not announced needs this much speech.
LEAST_SECONDS, _MOST_SPEAKERS = 1.5, 8
# A floor on the within-speaker variance, which a few pieces would put too low.
_LEAST_VARIANCE = 0.7
_RESTARTS, _MOST_STEPS = 6, 30
# A change of speaker within a segment costs this, plus a share of the voices' squared distance.
_CHANGE_COST, _CHANGE_SHARE = 1.0, 0.05
_SHORTEST_TURN_WINDOWS = 2


class Run(NamedTuple):
    """Consecutive windows of a segment that have one speaker."""

    first_window: int
    speaker: int


class _Pieces(NamedTuple):
    vectors: Values  # (pieces, width)
    seconds: Values  # (pieces,)


class _Clusters(NamedTuple):
    pieces: _Pieces
    labels: NDArray[np.intp]  # (pieces,)
    centres: Values  # (clusters, width)
    # The weighted sum of squared distances from the centres.
    cost: float


def diarise(segments: Sequence[Windows], count: int | None = None) -> list[list[Run]]:
    """Each segment's runs. Speakers are numbered from 0, in the order in which they first speak.

    Without `count`, it is estimated. There may be fewer speakers where there is little speech.
    """
    whole = _pieces(segments, [[Run(0, 0)]] * len(segments))
    centres = (_cluster(segments, whole, count) if count else _search(segments, whole)).centres
    runs = [_runs(own, centres) for own in segments]
    order = list(dict.fromkeys(run.speaker for own in runs for run in own))
    return [[Run(first, order.index(speaker)) for first, speaker in own] for own in runs]


def reliability(seconds: ArrayLike) -> Values:
    """An embedding's weight: the inverse of its variance, which falls with more speech."""
    seconds = np.asarray(seconds, float)
    return seconds / (seconds + _HALF_WEIGHT_SECONDS)


def _pieces(segments: Sequence[Windows], runs: Sequence[list[Run]]) -> _Pieces:
    """Each run's mean embedding. A long run gives several."""
    pooled = []
    for segment, own in zip(segments, runs, strict=True):
        for first, last in pairwise([*(run.first_window for run in own), len(segment.seconds)]):
            count = math.ceil((last - first) / _WINDOWS_PER_PIECE)
            edges = np.linspace(first, last, count + 1).round().astype(int)
            pooled += [segment.pooled(slice(*part)) for part in pairwise(edges)]
    return _Pieces(*map(np.array, zip(*pooled, strict=True)))


def _search(segments: Sequence[Windows], pieces: _Pieces) -> _Clusters:
    """The most clusters that are all distinct. It stops when two counts in a row have failed."""
    best = _k_means(pieces, 1)
    for count in range(2, _MOST_SPEAKERS + 1):
        if count > min(len(best.centres) + 2, len(best.labels)):
            break
        clusters = _cluster(segments, best.pieces, count)
        if _separation(clusters) > (_SEPARATION_OF_TWO if count == 2 else _SEPARATION_OF_MORE):
            best = clusters
    return best


def _cluster(segments: Sequence[Windows], pieces: _Pieces, count: int) -> _Clusters:
    """Twice, as at first some pieces hold a change of speaker."""
    centres = _k_means(pieces, count).centres
    return _k_means(_pieces(segments, [_runs(own, centres) for own in segments]), count)


def _separation(clusters: _Clusters) -> float:
    """The squared distance between the nearest two centres, over what one speaker would show.

    That is the variance of the two means, plus a speaker's drift, which does not average out.
    """
    pieces, labels, centres, cost = clusters
    if np.bincount(labels, pieces.seconds, len(centres)).min() < LEAST_SECONDS:
        return 0
    variance = max(cost / max(len(labels) - len(centres), 1), _LEAST_VARIANCE)
    totals = np.bincount(labels, reliability(pieces.seconds))
    return min(
        np.square(centres[a] - centres[b]).sum() / (variance * (1 / totals[a] + 1 / totals[b] + 1))
        for a, b in combinations(range(len(centres)), 2)
    )


def _k_means(pieces: _Pieces, count: int) -> _Clusters:
    """The best of several k-means++ starts. It is seeded, so a recording has one answer."""
    vectors, weights = pieces.vectors, reliability(pieces.seconds)
    random, tries = np.random.default_rng(0), []
    for _ in range(_RESTARTS):
        centres, odds = vectors[:0], weights
        while len(centres) < min(count, len(vectors)):
            centres = np.vstack([centres, random.choice(vectors, p=odds / odds.sum())])
            odds = weights * _distances(vectors, centres).min(axis=1).clip(1e-9)
        tries.append(_lloyd(pieces, centres))
    return min(tries, key=lambda clusters: clusters.cost)


def _lloyd(pieces: _Pieces, centres: Values) -> _Clusters:
    vectors, weights = pieces.vectors, reliability(pieces.seconds)
    labels = np.full(len(vectors), -1)
    for _ in range(_MOST_STEPS):
        before, labels = labels, _distances(vectors, centres).argmin(axis=1)
        if np.array_equal(before, labels):
            break
        members = (labels == np.arange(len(centres))[:, None]) * weights
        totals = members.sum(axis=1, keepdims=True)
        centres = np.where(totals > 0, members @ vectors / totals.clip(1e-9), centres)
    cost = weights @ np.square(vectors - centres[labels]).sum(axis=1)
    return _Clusters(pieces, labels, centres, float(cost))


def _distances(vectors: Values, centres: Values) -> Values:
    """(vectors, centres), squared."""
    return np.square(vectors[:, None] - centres).sum(axis=2)


def _runs(segment: Windows, centres: Values) -> list[Run]:
    """A segment's windows, each given to a centre. A very short run joins its neighbour."""
    costs = segment.seconds[:, None] * _distances(segment.vectors, centres)
    apart = _distances(centres, centres)
    path = _viterbi(costs, _CHANGE_COST * (1 - np.eye(len(centres))) + _CHANGE_SHARE * apart)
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
