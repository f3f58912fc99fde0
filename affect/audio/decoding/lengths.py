"""Whether a file holds all that it says. FFmpeg reads what is there, and mentions no loss."""

import os
import struct
from collections.abc import Mapping
from typing import IO, Any

import av
from av.container import InputContainer
from av.stream import Stream

from affect.audio.decoding.encoded import Encoded

# A writer that cannot seek back puts about 2 or 4 GiB in the header, for "unknown".
_UNKNOWN_BYTES = 0x7E000000
# Some writers count the header in with the audio.
_SPARE_BYTES = 128
# Headers are off by a codec's padding, or by the last picture of a video.
_SPARE_SECONDS, _SPARE_VIDEO_SECONDS = 0.2, 2.0
# Where FFmpeg hides a loss by taking the length from the file's size: the first chunk's offset,
# a chunk's header, and the name of the chunk that holds the audio.
_CHUNKED = {
    "wav": (12, struct.Struct("<4sI"), b"data"),
    "w64": (0, struct.Struct("<16sQ"), b"riff"),
    "caf": (8, struct.Struct(">4sQ"), b"data"),
    "avi": (0, struct.Struct("<4sI"), b"RIFF"),
}
_MOST_CHUNKS = 64


def stated_seconds(container: InputContainer) -> float:
    """The length that the file states, or 0. Some formats count it from time 0, not their start."""
    streams = container.streams.audio
    codec = streams[0].codec_context
    is_pcm = codec is not None and codec.name.startswith("pcm_")
    # Otherwise a guess from the first frames' bit rate, which can be far off.
    if container.duration_estimation_method == "bitrate" and not is_pcm:
        return 0.0
    lengths = [_seconds(one.duration, one) for one in streams if one.duration]
    seconds = max(lengths, default=(container.duration or 0) / av.time_base)
    stated_bytes = seconds * ((codec and codec.bit_rate) or 0) / 8
    return 0.0 if stated_bytes >= _UNKNOWN_BYTES > (container.size or 0) else seconds


def ends_early(
    container: InputContainer, stated: float, last_packets: Mapping[int, "av.Packet[Any]"]
) -> bool:
    """Whether the last packets of its streams, by index, all fall short of the stated length."""
    ends = (
        _seconds((last.pts or 0) + (last.duration or 0), container.streams[index])
        for index, last in last_packets.items()
    )
    reached, start = max(ends, default=stated), (container.start_time or 0) / av.time_base
    if start > stated:
        reached -= start
    return reached < stated - (_SPARE_VIDEO_SECONDS if container.streams.video else _SPARE_SECONDS)


def _seconds(ticks: int, stream: Stream) -> float:
    return ticks * float(stream.time_base)


def lacks_bytes(encoded: Encoded, container: InputContainer) -> bool:
    """Whether the chunk that holds the audio runs past the end of the file."""
    kind = container.format.name
    # FFmpeg takes the length from a WAV header only after checking it against the file's size.
    if kind not in _CHUNKED or (kind == "wav" and container.duration_estimation_method == "stream"):
        return False
    with encoded.reader() as file:
        return _missing_bytes(file, *_CHUNKED[kind]) > _SPARE_BYTES


def _missing_bytes(file: IO[bytes], offset: int, header: struct.Struct, audio_chunk: bytes) -> int:
    size = file.seek(0, os.SEEK_END)
    for _ in range(_MOST_CHUNKS):
        if offset + header.size > size:
            break
        file.seek(offset)
        name, length = header.unpack(file.read(header.size))
        offset += header.size + length
        if name.startswith(audio_chunk):
            return offset - size if length < _UNKNOWN_BYTES else 0
        offset += length % 2
    return 0
