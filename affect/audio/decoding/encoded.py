"""Encoded audio in a file, a file object or a pipe, and how FFmpeg opens it."""

import io
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

import av
from av.container import InputContainer

from affect.audio.decoding.headerless import HEADERLESS_ENDINGS, headerless_format
from affect.errors import AffectError

# FFmpeg searches 16-bit WAV for a disguised codec, which takes longer than decoding it.
_OPTIONS = {"max_probe_packets": "1"}
# Otherwise FFmpeg waits for seconds of a live stream before it hands over the first.
_LIVE_OPTIONS = {"probesize": "32", "analyzeduration": "1"}
# FFmpeg's score for a format that it only guesses. Raw PCM can pass for some obscure ones.
_GUESSED = 25


@dataclass(frozen=True)
class Encoded:
    source: Path | IO[bytes]
    # For messages. Its ending names a headerless format.
    name: str

    @cached_property
    def is_pipe(self) -> bool:
        """Whether it can be read only once, as it comes."""
        source = self.source
        return source.is_fifo() if isinstance(source, Path) else not source.seekable()

    def reader(self) -> IO[bytes]:
        """The bytes from the start, independent of any other reader. Not for a pipe."""
        if isinstance(self.source, Path):
            return self.source.open("rb")
        self.source.seek(0, os.SEEK_END)
        return cast(IO[bytes], _Cursor(self.source, 0, self.source.tell()))

    def part(self, reader: IO[bytes], start: int, end: int) -> "Encoded":
        """Some of its bytes, as a file of their own."""
        return Encoded(cast(IO[bytes], _Cursor(reader, start, end)), self.name)

    def container(self) -> InputContainer:
        demuxer, options = self._format()
        # The whitelist keeps a playlist posing as audio from opening URLs or, for bytes, files.
        if isinstance(self.source, Path):
            file, protocols = cast(Any, str(self.source.absolute())), "file"
        elif self.is_pipe:
            file, protocols, options = self.source, "none", options | _LIVE_OPTIONS
        else:
            file, protocols = self.reader(), "none"
        options |= _OPTIONS | {"protocol_whitelist": protocols}
        container = av.open(file, "r", demuxer, container_options=options)
        if container.probe_score < _GUESSED and not (demuxer or self._vouches_for(container)):
            container.close()
            raise AffectError(
                f"{self.name}: cannot be read as audio (it has no header of an audio format)"
            )
        return container

    def _vouches_for(self, container: InputContainer) -> bool:
        """Whether a low score has another cause: a short look at a pipe, a long tag, few frames."""
        if self.is_pipe or self._ending() in container.format.extensions:
            return True
        with self.reader() as file:
            return file.read(3) == b"ID3"

    def _ending(self) -> str:
        return os.path.splitext(self.name)[1][1:].lower()

    def _format(self) -> tuple[str | None, dict[str, str]]:
        ending = self._ending()
        if ending not in HEADERLESS_ENDINGS:
            return None, {}
        if self.is_pipe:
            return headerless_format(ending, b"", self.name)
        with self.reader() as file:
            return headerless_format(ending, file.read(8), self.name)


class _Cursor(io.RawIOBase):
    """A position of its own in a file object that others read too. Closing leaves that open."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._start, self._size, self._position = file, start, end - start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            offset += self._size
        elif whence == os.SEEK_CUR:
            offset += self._position
        self._position = max(offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        if (left := self._size - self._position) <= 0:
            return b""
        self._file.seek(self._start + self._position)
        data = self._file.read(left if size < 0 else min(size, left))
        self._position += len(data)
        return data
