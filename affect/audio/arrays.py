"""Arrays, lists and tensors -> checked float32 samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect.errors import AffectError

Samples = NDArray[np.float32]
# Samples and their rate.
Clip = tuple[Samples, int]

# From the lowest sample to the highest: less than one step of 16-bit audio.
SILENT_RANGE = 2.0**-16
MOST_CHANNELS = 32
_RATES = range(1000, 768001)
# Float audio may pass full scale a little. Far past it, these are integers stored as floats.
LOUDEST = 100


def as_array(samples: Any) -> NDArray[Any]:
    """A NumPy array of numbers from an array, a list or a tensor on any device."""
    given = type(samples).__name__
    try:
        if hasattr(samples, "detach"):
            tensor = samples.detach().to_dense().cpu()
            # NumPy has no bfloat16.
            samples = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
        array = np.asarray(samples)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AffectError(f"samples: this {given} is no array of samples ({error})") from None
    if not array.ndim or array.dtype.kind in "OSU":
        raise AffectError(f"samples: expected audio, and this {given} holds none")
    return array


def from_array(array: Any) -> Samples:
    """Integer PCM or float samples, with any channels on either axis, as (samples, channels)."""
    samples = as_array(array)
    if samples.size == 0:
        raise AffectError("samples: the audio is empty")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and min(samples.shape) > MOST_CHANNELS):
        raise AffectError(f"samples: expected mono or multi-channel audio, got {samples.shape}")
    samples = as_floats(samples).reshape(len(samples), -1)
    return samples.T if samples.shape[0] < samples.shape[1] else samples


def as_floats(samples: NDArray[np.generic], source: str = "samples") -> Samples:
    """Integer PCM scaled to -1..1, or floats checked for range. `source` is for messages."""
    if samples.dtype == np.uint8:
        return np.asarray(samples.astype(np.float32) / 128 - 1, np.float32)
    if samples.dtype in (np.int16, np.int32):
        return np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
    if samples.dtype.kind != "f":
        raise AffectError(f"{source}: pass floats, uint8, int16 or int32, not {samples.dtype}")
    floats = samples.astype(np.float32)
    peak = np.abs(floats).max(initial=0)
    if not np.isfinite(peak):
        raise AffectError(f"{source}: the audio holds NaN or infinite samples")
    if peak > LOUDEST:
        raise AffectError(f"{source}: float audio runs from -1 to 1, and this reaches {peak:.3g}")
    return floats


def checked_rate(rate: float | None, source: str = "samples") -> int:
    if rate is None:
        raise AffectError("an array needs its rate: pass sample_rate")
    if rate not in _RATES:
        raise AffectError(f"{source}: the sample rate is in Hz, from 1000 to 768000, not {rate}")
    return int(rate)
