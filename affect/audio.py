"""Any recording or array -> mono float32 samples at a chosen rate."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike, NDArray

from affect.errors import AffectError

log = logging.getLogger(__name__)

Samples = NDArray[np.float32]
# Samples and their rate.
Clip = tuple[Samples, int]

# From the lowest sample to the highest: less than one step of 16-bit audio.
SILENT_RANGE = 2.0**-16
# Channels that correlate this well hold one sound.
SAME_SOUND = 0.7
MOST_CHANNELS = 32
# Of a file that is decoded whole. A timeline has no limit.
MOST_HOURS = 4
_RATES = range(1000, 768001)
# Float audio may pass full scale a little. Far past it, these are integers stored as floats.
_LOUDEST = 100
_DAMAGED_SHARE = 0.05
_SAMPLES_PER_BLOCK = 1 << 18
_FFMPEG_OPTIONS = {
    # Otherwise a playlist posing as audio could make FFmpeg open URLs.
    "protocol_whitelist": "file",
    # FFmpeg searches 16-bit WAV for a disguised codec, which takes longer than decoding it.
    "max_probe_packets": "1",
}
# Otherwise FFmpeg waits for seconds of a live stream before it hands over the first.
_LIVE_OPTIONS = {"probesize": "32", "analyzeduration": "1"}


def decode(path: Path) -> Clip:
    """The first audio stream of a file, its channels averaged, and its sample rate."""
    blocks, spreads = [], []
    for block, rate in read_blocks(path, MOST_HOURS):
        blocks.append((_mix(block, np.ones(block.shape[1])), rate))
        spreads.append(_spread(block))
    # Rare, so reading it again is better than holding every channel of every file.
    if (signs := _polarities(np.sum(spreads, axis=0))).min() < 0:
        blocks = [(_mix(block, signs), rate) for block, rate in read_blocks(path)]
    return np.concatenate([block for block, _ in blocks]), blocks[0][1]


def read_blocks(source: Path | BinaryIO, most_hours: float = np.inf) -> Iterator[Clip]:
    """(samples, channels) at a time: large blocks from a file, and from a pipe what has come."""
    live, seconds = not isinstance(source, Path), 0.0
    name = "standard input" if live else str(source)
    try:
        with av.open(
            str(source.absolute()) if isinstance(source, Path) else source,
            "r",
            container_options=_FFMPEG_OPTIONS | (_LIVE_OPTIONS if live else {}),
        ) as container:
            if not container.streams.audio:
                raise AffectError(f"{name}: the file has no audio stream")
            announced = (container.duration or 0) / av.time_base
            # Packed, because PyAV mishandles planar frames of eight or more channels.
            to_float, frames = av.AudioResampler(format="flt"), _frames(container, name)
            for joined in frames if live else _join_frames(frames):
                for block in to_float.resample(joined) if joined.format.is_planar else [joined]:
                    seconds += block.samples / checked_rate(block.sample_rate, name)
                    if max(seconds, announced) > 3600 * most_hours:
                        raise AffectError(
                            f"{name}: lasts over {most_hours} hours. Split it, or use --timeline."
                        )
                    samples = block.to_ndarray().reshape(block.samples, -1)
                    yield as_floats(samples, name), block.sample_rate
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise AffectError(f"{name}: cannot be read as audio ({reason})") from None
    if not seconds:
        raise AffectError(f"{name}: the audio is empty")


def _frames(container: InputContainer, name: str) -> Iterator[av.AudioFrame]:
    """A damaged packet costs its own few milliseconds, and not the recording."""
    sound = damaged = 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            for frame in packet.decode():
                sound += 1
                yield frame
        except av.InvalidDataError:
            damaged += 1
    if damaged > max(sound * _DAMAGED_SHARE, bool(sound)):
        raise AffectError(f"{name}: cannot be read as audio ({damaged} parts of it are damaged)")
    if damaged:
        log.warning("%s: skipped %d damaged part(s) of the audio.", name, damaged)


def _join_frames(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Converting each of a codec's small frames would cost more than decoding them."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the queue refuses gaps in time
        queue.write(frame)
        if block := queue.read(_SAMPLES_PER_BLOCK):
            yield block
    if block := queue.read():
        yield block


def from_array(array: ArrayLike) -> Samples:
    """Integer PCM or float samples, with any channels on either axis, as (samples, channels)."""
    samples = np.asarray(array)
    if samples.size == 0:
        raise AffectError("samples: the audio is empty")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and min(samples.shape) > MOST_CHANNELS):
        raise AffectError(f"samples: expected mono or multi-channel audio, got {samples.shape}")
    samples = as_floats(samples).reshape(len(samples), -1)
    return samples.T if samples.shape[0] < samples.shape[1] else samples


def as_floats(samples: NDArray[np.generic], source: str = "samples") -> Samples:
    if samples.dtype == np.uint8:
        return np.asarray(samples.astype(np.float32) / 128 - 1, np.float32)
    if samples.dtype in (np.int16, np.int32):
        return np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
    if samples.dtype.kind != "f":
        raise AffectError(f"{source}: pass floats, uint8, int16 or int32, not {samples.dtype}")
    return _checked(samples.astype(np.float32), source)


def checked_rate(rate: float | None, source: str = "samples") -> int:
    if rate is None:
        raise AffectError("an array needs its rate: pass sample_rate")
    if rate not in _RATES:
        raise AffectError(f"{source}: the sample rate is in Hz, from 1000 to 768000, not {rate}")
    return int(rate)


def _checked(samples: Samples, source: str) -> Samples:
    peak = np.abs(samples).max(initial=0)
    if not np.isfinite(peak):
        raise AffectError(f"{source}: the audio holds NaN or infinite samples")
    if peak > _LOUDEST:
        raise AffectError(f"{source}: float audio runs from -1 to 1, and this reaches {peak:.3g}")
    return samples


def mix_down(samples: Samples) -> Samples:
    """(samples, channels) -> (samples,)"""
    return _mix(samples, _polarities(_spread(samples)))


def _mix(samples: Samples, signs: NDArray[Any]) -> Samples:
    return samples[:, 0] if len(signs) == 1 else samples @ (signs / len(signs)).astype(np.float32)


def _spread(samples: Samples) -> NDArray[Any]:
    """The channels' covariance times their length, from some of the samples."""
    if samples.shape[1] == 1:
        return np.ones((1, 1))
    return np.cov(samples[::7].T, bias=True) * len(samples)


def _polarities(spread: NDArray[Any]) -> NDArray[Any]:
    """A channel that is wired the wrong way round would cancel the first, so it counts as -1."""
    return np.where(spread[0] < -SAME_SOUND * np.sqrt(spread[0, 0] * spread.diagonal()), -1, 1)


def segment(recording: Clip, start: float | None, end: float | None) -> Clip:
    """In seconds. None or NaN stands for the recording's own start or end."""
    samples, rate = recording
    first, last = (round(rate * time) if time and time > 0 else None for time in (start, end))
    return samples[first:last], rate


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
