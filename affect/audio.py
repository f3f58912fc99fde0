"""Any recording or array -> mono float32 samples at a chosen rate."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from affect.errors import AffectError

Samples = NDArray[np.float32]

# From the lowest sample to the highest: less than one step of 16-bit audio.
SILENT_RANGE = 2.0**-16
_MOST_CHANNELS = 32
_SAMPLES_PER_BLOCK = 1 << 20
_FFMPEG_OPTIONS = {
    # Otherwise a playlist posing as audio could make FFmpeg open URLs.
    "protocol_whitelist": "file",
    # FFmpeg searches 16-bit WAV for a disguised codec, which takes longer than decoding it.
    "max_probe_packets": "1",
}


def decode(path: Path) -> tuple[Samples, int]:
    """The first audio stream of a file, its channels averaged, and its sample rate."""
    try:
        with av.open(
            str(path.absolute()),
            container_options=dict(_FFMPEG_OPTIONS),
            metadata_errors="ignore",
        ) as container:
            if not container.streams.audio:
                raise AffectError(f"{path}: the file has no audio stream")
            # Packed, because PyAV mishandles planar frames of eight or more channels.
            to_float = av.AudioResampler(format="flt")
            joined = _join_frames(container.decode(audio=0))
            blocks = [block for frame in joined for block in to_float.resample(frame)]
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise AffectError(f"{path}: cannot be read as audio ({reason})") from None
    if not blocks:
        raise AffectError(f"{path}: the audio is empty")
    arrays = [block.to_ndarray().reshape(block.samples, -1) for block in blocks]
    samples = np.concatenate(arrays, dtype=np.float32)
    return _mix_down(samples, str(path)), blocks[0].sample_rate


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
    """Integer PCM or float samples, mono or with channels on either axis, as mono floats."""
    samples = np.asarray(array)
    if samples.size == 0:
        raise AffectError("samples: the audio is empty")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and min(samples.shape) > _MOST_CHANNELS):
        raise AffectError(f"samples: expected mono or multi-channel audio, got {samples.shape}")
    if samples.dtype == np.uint8:
        samples = samples / 128 - 1
    elif samples.dtype in (np.int16, np.int32):
        samples = samples / -float(np.iinfo(samples.dtype).min)
    elif samples.dtype.kind != "f":
        raise AffectError(f"samples: pass floats, uint8, int16 or int32, not {samples.dtype}")
    samples = samples.astype(np.float32).reshape(len(samples), -1)
    return _mix_down(samples.T if samples.shape[0] < samples.shape[1] else samples, "samples")


def _mix_down(samples: Samples, source: str) -> Samples:
    """(samples, channels) -> (samples,)"""
    if not np.isfinite(samples).all():
        raise AffectError(f"{source}: the audio holds NaN or infinite samples")
    channels = samples.shape[1]
    return samples[:, 0] if channels == 1 else samples @ np.full(channels, 1 / channels, "float32")


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    if rate == new_rate:
        return samples
    # Silence behind the clip lets the filter run to the end, however short the clip is.
    padded = np.pad(samples, (0, rate // 20))
    frame = av.AudioFrame.from_ndarray(padded[None], format="flt", layout="mono")
    frame.sample_rate = rate
    resampler = av.AudioResampler(rate=new_rate)
    blocks = [*resampler.resample(frame), *resampler.resample(None)]
    joined = np.concatenate([block.to_ndarray()[0] for block in blocks], dtype=np.float32)
    return joined[: -(-len(samples) * new_rate // rate)]
