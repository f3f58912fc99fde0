"""Encoded audio -> blocks of samples, through FFmpeg."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import av
from av.container import InputContainer

from affect.audio.arrays import Clip, as_floats, checked_rate
from affect.audio.flaws import Flaw
from affect.errors import AffectError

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


def decode_blocks(
    source: Path | IO[bytes], name: str, report: Callable[[Flaw], None], most_hours: float
) -> Iterator[Clip]:
    live, seconds = not (isinstance(source, Path) or source.seekable()), 0.0
    options = _FFMPEG_OPTIONS | (_LIVE_OPTIONS if live else {})
    try:
        if not isinstance(source, Path):
            options["protocol_whitelist"] = "none"
            if not live:
                source.seek(0)
        with av.open(
            str(source.absolute()) if isinstance(source, Path) else source,
            "r",
            container_options=options,
        ) as container:
            if not container.streams.audio:
                raise AffectError(f"{name}: the file has no audio stream")
            announced = (container.duration or 0) / av.time_base
            # Packed, because PyAV mishandles planar frames of eight or more channels.
            to_float, frames = av.AudioResampler(format="flt"), _frames(container, name, report)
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


def _frames(
    container: InputContainer, name: str, report: Callable[[Flaw], None]
) -> Iterator[av.AudioFrame]:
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
        report(Flaw.DAMAGED)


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
