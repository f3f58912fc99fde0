"""Offsets that centre a model on one line, from the evidence for its ordinary speech.

Most of a model's error on new recordings is a constant for each class, set by the microphones,
rooms and manner of speaking. Ordinary speech is mostly neutral, so its median shows that constant,
and a minority of emotional speech moves neither that nor the median absolute deviation far.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# A class's threshold is put this many standard deviations above the median of ordinary speech.
_DEVIATIONS = 1.5
# However rare its prior, a class's evidence for ordinary speech stays this far below neutral's.
_FEWEST_DEVIATIONS = 0.5
# About 1.5 standard errors of that threshold, in standard deviations, if one party were heard.
_DOUBT = 3.0
# A normal distribution's standard deviation, over its median absolute deviation.
_DEVIATIONS_PER_MAD = 1.4826


def party_capped_weights(seconds: Sequence[Values]) -> Values:
    """For the segments of each party in turn. None counts for more than the median party does."""
    totals = np.array([own.sum() for own in seconds])
    factors = np.minimum(np.median(totals) / totals, 1)
    return np.concatenate([own * factor for own, factor in zip(seconds, factors, strict=True)])


def line_offsets(
    evidence: Values, weights: Values, priors: Values, neutral: int, parties: int
) -> Values:
    """(segments, classes) -> what to add to each class's evidence. Neutral's offset is 0."""
    against_neutral = evidence - evidence[:, [neutral]]
    median = _median(against_neutral, weights)
    deviation = _DEVIATIONS_PER_MAD * _median(np.abs(against_neutral - median), weights)
    prior_odds = np.log(priors[neutral] / priors)
    gap = np.maximum(_DEVIATIONS * deviation - prior_odds, _FEWEST_DEVIATIONS * deviation)
    offsets = -median - gap
    # Raising a class risks false alarms, so it goes only as far as this many parties make sure.
    doubt = _DOUBT * deviation / np.sqrt(parties)
    return offsets - offsets.clip(0, doubt)


def _median(values: Values, weights: Values) -> Values:
    return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")
