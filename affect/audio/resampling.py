"""Mono samples at one rate -> another."""

import av
import numpy as np

from affect.audio.arrays import Samples


class Resampler:
    """For mono audio that comes in pieces. Its output lags by a few milliseconds."""

    def __init__(self, rate: int, new_rate: int) -> None:
        self._rate, self._filter = rate, av.AudioResampler(rate=new_rate)

    def __call__(self, samples: Samples) -> Samples:
        blocks = self._filter.resample(mono_frame(samples, self._rate))
        return np.concatenate([samples[:0], *(block.to_ndarray()[0] for block in blocks)])


def mono_frame(samples: Samples, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
    frame.sample_rate = rate
    return frame


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    if rate == new_rate:
        return samples
    # Silence behind the clip lets the filter run to the end, however short the clip is.
    padded = np.pad(samples, (0, rate // 20 + 64))
    return Resampler(rate, new_rate)(padded)[: -(-len(samples) * new_rate // rate)]
