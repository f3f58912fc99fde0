"""Even out the classes, by repeating clips or by weighting the loss."""

import numpy as np
from numpy.typing import NDArray

from affect.data.windows import Indices

_MOST_REPEATS = 10


def repeats(clips: Indices) -> Indices:
    """From each class's clips: how often an epoch holds each, about enough to even the classes."""
    ratios = clips.max() / np.maximum(clips, 1)
    return np.asarray(ratios.round().clip(1, _MOST_REPEATS), dtype=np.int64)


def rarest_doubled(clips: Indices) -> Indices:
    """Gorrostieta et al.: 2 for the class with the fewest clips, and 1 for the others."""
    doubled = np.ones_like(clips)
    doubled[np.where(clips > 0, clips, np.inf).argmin()] = 2
    return doubled


def inverse_frequency(windows: Indices) -> NDArray[np.float64]:
    """Tarantino et al., 3.7: a weight for each class from its windows, and one on average."""
    return np.asarray(windows.sum() / np.count_nonzero(windows) / np.maximum(windows, 1))


def even_corpora(windows: Indices, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """(classes, corpora): factors by which joined corpora share each class's weight as `shares`.

    Otherwise a corpus's sound would give its commonest class away, and the largest drown the rest.
    """
    present = (windows > 0) * shares
    even = windows.sum(axis=1) / np.where(present.any(axis=1), present.sum(axis=1), 1)
    return np.where(windows > 0, even[:, None] * shares / np.maximum(windows, 1), 1)
