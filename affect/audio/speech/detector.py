"""Silero's voice activity detector (Silero Team, 2024): how likely each 32 ms is to be speech."""

from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

from affect.audio import Resampler, Samples

_RATE, _FRAME, _CONTEXT = 16000, 512, 64
FRAME_SECONDS = _FRAME / _RATE
# The onset and offset thresholds on the probability, as in Silero's own hysteresis.
SPEECH, STILL_SPEECH = 0.5, 0.35
_SECONDS_PER_LOOK, _FRAMES_OF_A_SYLLABLE = 2, 4
# The longest clip that may count as speech by the offset threshold alone.
FAINT_SPEECH_SECONDS = 6
_TONE_HERTZ, _TONE_SHARE = 30, 0.9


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
    """A short clip needs only the lower threshold, as the higher misses one in 500 acted clips."""
    detect, step, faint = SpeechDetector(rate), _SECONDS_PER_LOOK * rate, False
    for start in range(0, len(samples), step):
        probabilities = detect(samples[start : start + step])
        if np.count_nonzero(probabilities >= SPEECH) >= _FRAMES_OF_A_SYLLABLE:
            return True
        faint |= bool((probabilities >= STILL_SPEECH).any())
    return faint and len(samples) <= FAINT_SPEECH_SECONDS * rate and not _is_tone(samples, rate)


def _is_tone(samples: Samples, rate: int) -> bool:
    """Whether a few frequencies hold nearly all the sound. A tone can pass the lower threshold."""
    power = np.sort(np.abs(np.fft.rfft(samples - samples.mean())) ** 2)
    strongest = power[-max(round(_TONE_HERTZ * len(samples) / rate), 1) :]
    return bool(strongest.sum() > _TONE_SHARE * power.sum())


@cache
def _session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # By its file, because importing silero_vad would leave torch with one thread.
    model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
