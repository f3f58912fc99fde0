"""Find each party's segments of speech, in audio that comes in chunks of any size."""

from collections.abc import Iterable, Iterator

import numpy as np

from affect.audio import SAME_SOUND, Clip, Samples
from affect.audio.segment import AudioSegment
from affect.audio.speech.detector import FRAME_SECONDS, SPEECH, STILL_SPEECH, SpeechDetector

# In frames of 32 ms: the pause that ends a segment, the shortest segment, and its padding.
_PAUSE, _SHORTEST, _MARGIN = 12, 8, 1
# A long segment ends at a breath. One without any is split where it is least like speech.
_LONG, _BREATH = 125, 3
_LONGEST, _SPLIT_WITHIN = 188, 24
LONGEST_SECONDS = (_LONGEST + 2 * _MARGIN) * FRAME_SECONDS
# Channels within 3 dB of each other hold a sound equally.
AS_LOUD = 2.0
_LONGEST_DELAY = 0.25


class _Turns:
    """One channel's speech probabilities, a frame at a time -> its segments, in frames."""

    def __init__(self) -> None:
        self._start = self._last_end = self._quiet = 0
        # The speech probabilities of the segment that is still open.
        self._scores: list[float] = []

    def step(self, frame: int, probability: float) -> tuple[int, int] | None:
        if not self._scores:
            if probability < SPEECH:
                return None
            self._start = frame
        self._scores.append(probability)
        self._quiet = self._quiet + 1 if probability < STILL_SPEECH else 0
        if self._quiet >= (_BREATH if len(self._scores) > _LONG else _PAUSE):
            return self.close()
        if len(self._scores) < _LONGEST:
            return None
        length = _LONGEST - _SPLIT_WITHIN + int(np.argmin(self._scores[-_SPLIT_WITHIN:]))
        span = self._span(self._start + length)
        self._start, self._scores = self._start + length, self._scores[length:]
        return span

    def close(self) -> tuple[int, int] | None:
        length, self._scores = len(self._scores) - self._quiet, []
        return self._span(self._start + length + _MARGIN) if length >= _SHORTEST else None

    def _span(self, end: int) -> tuple[int, int]:
        start, self._last_end = max(self._start - _MARGIN, self._last_end), end
        return start, end


class SpeechFinder:
    """Voice activity segmentation of every channel.

    Segments come in the order in which they end, however the audio was cut into chunks.
    """

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self._detectors = [SpeechDetector(rate) for _ in range(channels)]
        self._turns = [_Turns() for _ in range(channels)]
        # The last few seconds, and the number of their first sample.
        self._recent, self._first = np.zeros((channels, 0), np.float32), 0
        self._pending: list[Samples] = []
        self._frame = self._samples = 0
        # How many segments were left out because another channel has the same sound.
        self.echoes = 0

    @classmethod
    def over(cls, blocks: Iterable[Clip]) -> tuple["SpeechFinder", Iterator[AudioSegment]]:
        """A finder for a whole recording, and its segments, which are found as they are taken."""
        blocks = iter(blocks)
        first, rate = next(blocks)
        finder = cls(rate, first.shape[1])

        def found() -> Iterator[AudioSegment]:
            yield from finder.feed(first)
            for block, _ in blocks:
                yield from finder.feed(block)
            yield from finder.finish()

        return finder, found()

    @property
    def seconds(self) -> float:
        return self._samples / self.rate

    def feed(self, chunk: Samples) -> list[AudioSegment]:
        """(samples, channels) -> the segments that have ended by now."""
        found, step = [], 16 * self.rate
        for start in range(0, len(chunk), step):
            self._pending.append(chunk[start : start + step].T)
            self._samples += self._pending[-1].shape[1]
            if self._samples - self._first - self._recent.shape[1] >= FRAME_SECONDS * self.rate:
                found += self._detect()
        return found

    def finish(self) -> list[AudioSegment]:
        # Silence pushes the last samples through the resampler and completes their frame.
        self._pending.append(np.zeros((self.channels, self.rate // 10), np.float32))
        found = self._detect()
        spans = [(channel, turns.close()) for channel, turns in enumerate(self._turns)]
        return found + self._speech(spans)

    def _detect(self) -> list[AudioSegment]:
        keep_from = self._sample(max(self._frame - _LONGEST - _MARGIN, 0))
        new = np.concatenate(self._pending, axis=1)
        self._recent = np.concatenate([self._recent[:, keep_from - self._first :], new], axis=1)
        self._first, self._pending = keep_from, []
        speech = [detect(own).tolist() for detect, own in zip(self._detectors, new, strict=True)]
        spans = []
        for probabilities in zip(*speech, strict=True):
            for channel, turns in enumerate(self._turns):
                spans.append((channel, turns.step(self._frame, probabilities[channel])))
            self._frame += 1
        return self._speech(spans)

    def _speech(self, spans: list[tuple[int, tuple[int, int] | None]]) -> list[AudioSegment]:
        found = []
        for channel, span in spans:
            if span:
                first, last = (min(self._sample(frame), self._samples) for frame in span)
                audio = self._recent[:, first - self._first : last - self._first]
                if last > first and _is_echo(audio, channel, self.rate):
                    self.echoes += 1
                elif last > first:
                    start, end = (round(sample / self.rate, 3) for sample in (first, last))
                    clip = audio[channel].copy(), self.rate
                    found.append(AudioSegment(None, channel, start, end, clip=clip))
        return found

    def _sample(self, frame: int) -> int:
        return round(frame * FRAME_SECONDS * self.rate)


def _is_echo(audio: Samples, channel: int, rate: int) -> bool:
    """Whether another channel has the same sound louder or, if as loud, comes first."""
    powers, reach = np.einsum("ct,ct->c", audio, audio, dtype=float), int(_LONGEST_DELAY * rate)
    size = 1 << (audio.shape[1] + reach).bit_length()
    for other, power in enumerate(powers):
        if power > powers[channel] * (1 / AS_LOUD if other < channel else AS_LOUD):
            ours, theirs = np.fft.rfft(audio[[channel, other]], size)
            by_delay = np.roll(np.fft.irfft(ours * theirs.conj()), reach)[: 2 * reach]
            if np.abs(by_delay).max() > SAME_SOUND * np.sqrt(power * powers[channel]):
                return True
    return False
