"""Audio fingerprinting: landmarks are hashes that find the same samples in any file or cut."""

import hashlib

import numpy as np

from affect.audio.arrays import Samples

LANDMARK_BYTES = 6
_RADIUS_SECONDS = 0.25
_HALF_WIDTH = 16
# Silence, square waves and clipping look the same in unrelated recordings.
_FEWEST_LEVELS = 8


def landmarks(samples: Samples, rate: int) -> list[bytes]:
    """A hash of the samples around each peak that is the highest within a quarter of a second.

    Speech has about two a second. Stored model folders hold these, so the rule must not change.
    """
    # Silence at both ends gives every peak its neighbours. Adding zero turns -0.0 into 0.0.
    samples = np.pad(samples, _HALF_WIDTH) + np.float32(0)
    radius, heights, found = int(_RADIUS_SECONDS * rate), np.abs(samples), []
    for start in range(0, len(samples), radius):
        peak = start + int(heights[start : start + radius].argmax())
        first = max(peak - radius, 0)
        if first + heights[first : peak + radius].argmax() != peak:
            continue
        around = samples[peak - _HALF_WIDTH : peak + _HALF_WIDTH]
        if len(set(around.tolist())) >= _FEWEST_LEVELS:
            found.append(hashlib.sha256(around.tobytes()).digest()[:LANDMARK_BYTES])
    return found
