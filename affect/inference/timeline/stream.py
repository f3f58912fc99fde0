"""A timeline of live audio."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affect.audio import MOST_CHANNELS, SIGNATURES, as_array, as_floats, checked_rate
from affect.audio.segment import AudioSegment
from affect.audio.speech.finder import SpeechFinder
from affect.config import require
from affect.inference.prediction import Prediction


class Stream:
    """A timeline of live audio. `Predictor.stream` gives one.

    It gives the rows that the same audio gives as a file with `parties="channels"`, each soon after
    its segment ends.

    Example:
        stream = model.stream(sample_rate=8000, channels=2)
        for chunk in chunks:
            print(stream.feed(chunk))
        print(stream.close())
    """

    def __init__(
        self,
        label: Callable[[list[AudioSegment]], Iterable[Prediction]],
        sample_rate: int,
        channels: int,
    ) -> None:
        require(1 <= channels <= MOST_CHANNELS, f"a stream has 1 to {MOST_CHANNELS} channels")
        self._label, self._finder = label, SpeechFinder(checked_rate(sample_rate), channels)
        self._closed = False
        # The bytes of a sample, or of one for each channel, whose rest is still to come.
        self._partial = b""

    @property
    def seconds(self) -> float:
        """The length of the audio that has been fed."""
        return self._finder.seconds

    def feed(self, chunk: ArrayLike | bytes | bytearray | memoryview) -> list[Prediction]:
        """Add audio, and get a row for each segment of speech that has now ended.

        Args:
            chunk: an array or tensor of (samples, channels), or flat and interleaved. Bytes are
                interleaved 16-bit little-endian PCM, and may be split anywhere.

        Example:
            for row in stream.feed(chunk):
                print(row.channel, row.start, row.end, row.prediction)
        """
        require(not self._closed, "the stream is closed")
        if isinstance(chunk, bytes | bytearray | memoryview) and memoryview(chunk).itemsize == 1:
            samples = self._whole_samples(bytes(chunk))
        else:
            require(not self._partial, "the last chunk of bytes ended within a sample")
            samples = as_array(chunk)
        channels = self._finder.channels
        require(
            samples.shape[1:] == (channels,) or (samples.ndim == 1 and not samples.size % channels),
            f"a chunk of this stream has the shape (samples, {channels}), not {samples.shape}",
        )
        if not samples.size:
            return []
        return list(self._label(self._finder.feed(as_floats(samples).reshape(-1, channels))))

    def close(self) -> list[Prediction]:
        """End the stream, and get the rows of the segments that were still going on.

        Example:
            last_rows = stream.close()
        """
        closed, self._closed = self._closed, True
        return [] if closed else list(self._label(self._finder.finish()))

    def _whole_samples(self, chunk: bytes) -> NDArray[np.int16]:
        data = self._partial + chunk
        require(
            self.seconds > 0 or not data.startswith(SIGNATURES),
            "a stream takes raw PCM, and these bytes begin an audio file. Pass it to timeline().",
        )
        whole = len(data) - len(data) % (2 * self._finder.channels)
        self._partial = data[whole:]
        return np.frombuffer(data[:whole], "<i2")
