"""Ogg's pages (RFC 3533). FFmpeg skips a damaged one without a word."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO, Any

import av

from affect.audio.flaws import Flaw

# Signature, flags, stream serial, page number, checksum and the count of segments.
_HEADER = struct.Struct("<4sxB8xIIIB")
_BEGINS_STREAM = 2
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def check_pages(file: IO[bytes]) -> tuple[Flaw | None, list[int]]:
    """The first flaw and, up to there, the offset of each recording chained to the first."""
    next_numbers: dict[int, int] = {}
    links, in_headers = list[int](), True
    while header := file.read(_HEADER.size):
        if not b"OggS".startswith(header[:4]):
            # A tag may come before the first page or after the last.
            between_pages = next_numbers and b"OggS" in file.read(1 << 20)
            return Flaw.DAMAGED if between_pages else None, links
        if len(header) < _HEADER.size:
            return Flaw.CUT_SHORT, links
        _, flags, serial, number, checksum, segments = _HEADER.unpack(header)
        lengths = file.read(segments)
        body = file.read(sum(lengths))
        if len(lengths) < segments or len(body) < sum(lengths):
            return Flaw.CUT_SHORT, links
        page = header[:22] + bytes(4) + header[26:] + lengths + body
        if _checksum(page) != checksum or number > next_numbers.get(serial, number):
            return Flaw.DAMAGED, links
        if flags & _BEGINS_STREAM and not in_headers:
            links.append(file.tell() - len(page))
        next_numbers[serial], in_headers = number + 1, bool(flags & _BEGINS_STREAM)
    return None, links


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits in the other order, and no inversions."""
    mirrored = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int(f"{mirrored:032b}"[::-1], 2)


def stamp_from_page_ends(packets: Iterable["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
    """A page states when it ends. Except for Opus, FFmpeg starts it where the last that it read
    ended, so the page after a lost one would come early."""
    page: list[av.Packet[Any]] = []
    for _, group in groupby(packets, lambda packet: packet.pos):
        following = list(group)
        if page and page[-1].pts is not None and following[0].pts is not None:
            early_by = max(following[0].pts - page[-1].pts - (page[-1].duration or 0), 0)
            for packet in page:
                if packet.pts is not None:
                    packet.pts += early_by
        yield from page
        page = following
    yield from page
