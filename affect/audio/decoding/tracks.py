"""One track's packets -> its frames."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import av

from affect.audio.decoding.gaps import Piece
from affect.audio.flaws import Flaw, OnFlaw
from affect.errors import AffectError

Packets = Iterable["av.Packet[Any]"]

_DAMAGED_SHARE = 0.05
# In seconds: the most that a damaged packet is taken to last.
_LONGEST_PACKET = 1.0
# Tags that FFmpeg hands over as packets, at the end of an MP3 file or between two joined ones.
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_PCM_PACKETS_AT_ONCE = 128


def decode_packets(
    packets: Packets, stream: av.AudioStream, name: str, note: OnFlaw
) -> Iterator[Piece]:
    """A damaged packet becomes its own few milliseconds of silence."""
    sound = damaged = 0
    # The lengths of the damaged packets since the last good one.
    lost: list[float] = []
    for packet in packets:
        try:
            frames: list[Any] = packet.decode()
        except av.FFmpegError:
            if packet.size and not _is_padding(bytes(packet), stream):
                damaged += 1
                seconds = float((packet.duration or 0) * stream.time_base)
                lost.append(min(seconds, _LONGEST_PACKET))
            continue
        if lost and frames and packet.size:
            note(Flaw.DAMAGED)
            yield sum(lost)
            lost.clear()
        sound += len(frames)
        yield from frames
    if damaged > max(sound * _DAMAGED_SHARE, bool(sound)):
        raise AffectError(f"{name}: cannot be read as audio ({damaged} parts of it are damaged)")
    if lost:
        note(Flaw.CUT_SHORT)


def _is_padding(data: bytes, stream: av.AudioStream) -> bool:
    is_mp3 = stream.container.format.name == "mp3"
    return data.startswith(_TAGS) or (is_mp3 and not any(data))


def join_pcm(packets: Packets, stream: av.AudioStream) -> Packets:
    """PCM has no frames, and a few large packets decode faster than many small ones."""
    full = (packet for packet in packets if packet.size)
    while data := b"".join(islice(full, _PCM_PACKETS_AT_ONCE)):
        joined: av.Packet[Any] = av.Packet(data)
        joined.stream = stream
        yield joined
