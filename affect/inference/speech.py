"""Silero's voice activity detector (Silero Team, 2024): how likely each 32 ms is to be speech."""

from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

from affect.audio import Resampler, Samples

_RATE, _FRAME, _CONTEXT = 16000, 512, 64
FRAME_SECONDS = _FRAME / _RATE
# Speech starts at the first and goes on down to the second, as in Silero's own rule.
SPEECH, STILL_SPEECH = 0.5, 0.35
_SECONDS_PER_LOOK = 2


class SpeechDetector:
    """For one channel, in chunks of any size."""

    def __init__(self, rate: int) -> None:
        self._resample = Resampler(rate, _RATE)
        self._pending = np.zeros(_CONTEXT, np.float32)
        self._hidden, self._cell = np.zeros((2, 1, 1, 128), np.float32)

    def __call__(self, samples: Samples) -> Samples:
        """A probability for each frame that `samples` completes."""
        pending = np.concatenate([self._pending, self._resample(samples)])
        count = (len(pending) - _CONTEXT) // _FRAME
        self._pending = pending[count * _FRAME :]
        if not count:
            return samples[:0]
        frames = np.lib.stride_tricks.sliding_window_view(pending, _CONTEXT + _FRAME)[::_FRAME]
        probabilities, self._hidden, self._cell = _session().run(
            ["speech_probs", "hn", "cn"],
            {"input": frames.copy(), "h": self._hidden, "c": self._cell},
        )
        return probabilities.reshape(-1)


def has_speech(samples: Samples, rate: int) -> bool:
    """By the lower bar: the higher one misses about one in 500 acted clips."""
    detect, step = SpeechDetector(rate), _SECONDS_PER_LOOK * rate
    looks = (detect(samples[start : start + step]) for start in range(0, len(samples), step))
    return any((look >= STILL_SPEECH).any() for look in looks)


@cache
def _session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # By its file, because importing silero_vad would leave torch with one thread.
    model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
