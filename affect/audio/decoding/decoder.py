"""Encoded audio -> blocks of samples, through FFmpeg. Further tracks become further channels."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise, tee
from typing import cast

import av
from av.container import InputContainer

from affect.audio.arrays import MOST_CHANNELS, Clip, Samples, checked_rate
from affect.audio.decoding.blocks import Converter, Shape, first_shape, join_frames, side_by_side
from affect.audio.decoding.encoded import Encoded
from affect.audio.decoding.gaps import Piece, fill_gaps
from affect.audio.decoding.lengths import ends_early, lacks_bytes, stated_seconds
from affect.audio.decoding.ogg import check_pages, stamp_from_page_ends
from affect.audio.decoding.tracks import Packets, decode_packets, join_pcm
from affect.audio.flaws import Flaw, OnFlaw
from affect.errors import AffectError

# Formats that store no timestamps. FFmpeg makes some up, wrongly once the rate changes.
_UNTIMED = {"wav", "mp3", "aac", "ac3", "eac3", "loas"}
# In seconds: the most that an Ogg file's first page is taken to last.
_LONGEST_PAGE = 10.0


def decode_blocks(encoded: Encoded, on_flaw: OnFlaw, most_hours: float) -> Iterator[Clip]:
    """(samples, channels) at a time, with their rate. Each flaw is reported once, at the end."""
    seconds = 0.0
    try:
        with ExitStack() as opened:
            decoder = _Decoder(encoded, opened)
            _require_shorter(decoder.least_seconds(), most_hours, encoded.name)
            for block, rate in decoder.blocks():
                seconds += len(block) / rate
                _require_shorter(seconds, most_hours, encoded.name)
                yield block, rate
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise AffectError(f"{encoded.name}: cannot be read as audio ({reason})") from None
    if not seconds:
        raise AffectError(f"{encoded.name}: the audio is empty")
    for flaw in sorted(decoder.flaws):
        on_flaw(flaw)


def _require_shorter(seconds: float, most_hours: float, name: str) -> None:
    if seconds > 3600 * most_hours:
        raise AffectError(f"{name}: lasts over {most_hours} hours. Split it, or use --timeline.")


class _Decoder:
    """One pass over a recording."""

    def __init__(self, encoded: Encoded, opened: ExitStack) -> None:
        self._encoded, self._opened, self._name = encoded, opened, encoded.name
        self._container = opened.enter_context(encoded.container())
        self._format = self._container.format.name
        self.flaws: set[Flaw] = set()
        self._streams = self._readable_streams()
        self._links: list[int] = []
        self._lost_pages = False
        if not encoded.is_pipe:
            self._check_structure()
        self._stated = stated_seconds(self._container)

    def least_seconds(self) -> float:
        """How long it is at least, by its header."""
        return self._stated - max(self._start(self._container) or 0, 0)

    def blocks(self) -> Iterator[Clip]:
        if len(self._streams) > 1:
            yield from self._several_tracks()
            return
        container, stream = self._container, self._streams[0]
        pieces = self._chain() if self._links else self._pieces(self._demux(container), stream)
        # From a frame, since a header may be wrong about it, as with HE-AAC.
        shape, pieces = first_shape(pieces)
        if shape:
            for block in self._convert(pieces, stream, shape):
                yield block, shape.rate

    def _readable_streams(self) -> list[av.AudioStream]:
        streams = self._container.streams.audio
        if not streams:
            raise AffectError(f"{self._name}: the file has no audio stream")
        readable = [stream for stream in streams if stream.codec_context is not None]
        if not readable:
            raise AffectError(f"{self._name}: cannot be read as audio (its codec is unknown)")
        if len(readable) < len(streams):
            self.flaws.add(Flaw.UNREAD_TRACK)
        return readable

    def _check_structure(self) -> None:
        if self._format == "ogg":
            with self._encoded.reader() as file:
                flaw, self._links = check_pages(file)
            self._lost_pages = flaw == Flaw.DAMAGED
            if flaw:
                self.flaws.add(flaw)
        elif lacks_bytes(self._encoded, self._container):
            self.flaws.add(Flaw.CUT_SHORT)

    def _several_tracks(self) -> Iterator[Clip]:
        codecs = [stream.codec_context for stream in self._streams]
        rate = checked_rate(max(codec.sample_rate for codec in codecs), self._name)
        widths = [codec.layout.nb_channels or 1 for codec in codecs]
        if sum(widths) > MOST_CHANNELS:
            raise AffectError(f"{self._name}: its tracks have over {MOST_CHANNELS} channels in all")
        readers: list[Packets] = [self._demux(self._container)]
        if self._encoded.is_pipe:
            readers = list(tee(readers[0], len(codecs)))
        else:
            # A reader for each track, so that none is held in memory while another is silent.
            for _ in codecs[1:]:
                readers.append(self._demux(self._opened.enter_context(self._encoded.container())))
        tracks = [
            self._convert(self._pieces(packets, stream), stream, Shape(rate, width))
            for packets, stream, width in zip(readers, self._streams, widths, strict=True)
        ]
        for block in side_by_side(tracks, widths):
            yield block, rate

    def _chain(self) -> Iterator[Piece]:
        """Ogg files that were joined, one at a time, as FFmpeg follows no change of channels."""
        with self._encoded.reader() as file:
            for start, end in pairwise([0, *self._links, self._container.size or 0]):
                with self._encoded.part(file, start, end).container() as link:
                    for stream in link.streams.audio:
                        yield from self._pieces(link.demux(stream), stream)

    def _demux(self, container: InputContainer) -> Packets:
        """The packets of all streams, since the length that a file states may be its video's."""
        last = {}
        try:
            for packet in container.demux([s for s in container.streams if s.type != "data"]):
                if packet.pts is not None:
                    last[packet.stream_index] = packet
                yield packet
        except (av.InvalidDataError, av.EOFError):
            if not last:
                raise
            self.flaws.add(Flaw.CUT_SHORT)
        # A pipe's header cannot know the length, and Ogg has its own check.
        states_length = not self._encoded.is_pipe and self._format != "ogg"
        if states_length and ends_early(container, self._stated, last):
            self.flaws.add(Flaw.CUT_SHORT)

    def _pieces(self, packets: Packets, stream: av.AudioStream) -> Iterator[Piece]:
        index, codec, live = stream.index, stream.codec_context.name, self._encoded.is_pipe
        if len(stream.container.streams) > 1:
            packets = (packet for packet in packets if packet.stream_index == index)
        if self._format == "wav" and codec.startswith("pcm_") and not live:
            packets = join_pcm(packets, stream)
        if self._lost_pages and "opus" not in codec:
            packets = stamp_from_page_ends(packets)
        pieces = decode_packets(packets, stream, self._name, self.flaws.add)
        if self._format not in _UNTIMED:
            start = self._start(cast(InputContainer, stream.container))
            pieces = fill_gaps(pieces, start, self._name)
        return pieces if live else join_frames(pieces)

    def _convert(
        self, pieces: Iterator[Piece], stream: av.AudioStream, shape: Shape
    ) -> Iterator[Samples]:
        lossy = not stream.codec_context.codec.lossless
        return Converter(shape, lossy, self._name, self.flaws.add).blocks(pieces)

    def _start(self, container: InputContainer) -> float | None:
        """The timestamp that a player shows as 0."""
        if container.start_time is None:
            return None
        start = container.start_time / av.time_base
        return 0.0 if self._lost_pages and 0 < start < _LONGEST_PAGE else start
