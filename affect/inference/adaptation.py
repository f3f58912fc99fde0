"""Offsets that centre a model on one line, from the evidence for its ordinary speech.

Most of a model's error on new recordings is a constant for each class, set by the microphones,
rooms and manner of speaking. Ordinary speech is mostly neutral, so its median shows that constant.
Emotion lies above the median, so the spread is measured below it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# A class's threshold is put this many standard deviations above the median of ordinary speech.
_DEVIATIONS = 2.0
# However rare its prior, a class's evidence for ordinary speech stays this far below neutral's.
_FEWEST_DEVIATIONS = 0.5
# A normal distribution's quantile at one standard deviation below its median.
_ONE_DEVIATION_BELOW = 0.1587


def speech_weights(seconds: Sequence[Values]) -> Values:
    """For the segments of each party in turn. None counts for more than the median party does."""
    totals = np.array([own.sum() for own in seconds])
    factors = np.minimum(np.median(totals) / totals, 1)
    return np.concatenate([own * factor for own, factor in zip(seconds, factors, strict=True)])


def line_offsets(evidence: Values, weights: Values, priors: Values, neutral: int) -> Values:
    """(segments, classes) -> what to add to each class's evidence. Neutral's offset is 0."""
    against_neutral = evidence - evidence[:, [neutral]]
    low, median = np.quantile(
        against_neutral, [_ONE_DEVIATION_BELOW, 0.5], 0, weights=weights, method="inverted_cdf"
    )
    deviation, prior_odds = median - low, np.log(priors[neutral] / priors)
    gap = np.maximum(_DEVIATIONS * deviation - prior_odds, _FEWEST_DEVIATIONS * deviation)
    return -median - gap
