"""Several channels -> one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect.audio.arrays import Samples

# Channels that correlate this well hold one sound.
SAME_SOUND = 0.7


def mix_down(samples: Samples) -> Samples:
    """(samples, channels) -> (samples,)"""
    return mix(samples, polarities(channel_spread(samples)))


def mix(samples: Samples, signs: NDArray[Any]) -> Samples:
    return samples[:, 0] if len(signs) == 1 else samples @ (signs / len(signs)).astype(np.float32)


def channel_spread(samples: Samples) -> NDArray[Any]:
    """The channels' covariance times their length, from some of the samples."""
    if samples.shape[1] == 1:
        return np.ones((1, 1))
    return np.cov(samples[::7].T, bias=True) * len(samples)


def polarities(spread: NDArray[Any]) -> NDArray[Any]:
    """-1 for a channel of inverted polarity, which would cancel the first in a mix, else 1."""
    return np.where(spread[0] < -SAME_SOUND * np.sqrt(spread[0, 0] * spread.diagonal()), -1, 1)
