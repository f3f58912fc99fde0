"""Whatever holds audio -> blocks of samples."""

import io
import logging
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from numpy.typing import ArrayLike

from affect.audio.arrays import Clip, checked_rate, from_array
from affect.audio.decoding.decoder import decode_blocks
from affect.audio.decoding.encoded import Encoded
from affect.audio.flaws import Flaw, OnFlaw
from affect.errors import AffectError

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Audio:
    """A recording that can be read again and again."""

    # The path as it was given, if there is one.
    file: str | None
    # For messages.
    name: str
    _content: Path | IO[bytes] | Clip
    # What the caller says of an encoded recording, which has a rate of its own.
    _claimed_rate: int | None = None

    def blocks(self, on_flaw: OnFlaw | None = None, most_hours: float = math.inf) -> Iterator[Clip]:
        """(samples, channels) at a time, with their rate. Each block has the same rate and width.

        A flaw goes to `on_flaw` or, without one, to the log. `most_hours` limits encoded audio.
        """
        if isinstance(self._content, tuple):
            yield self._content
            return
        encoded = Encoded(self._content, self.name)
        for block, rate in decode_blocks(encoded, on_flaw or self._warn, most_hours):
            if self._claimed_rate not in (None, rate):
                raise AffectError(
                    f"{self.name}: its sample rate is {rate} Hz, not {self._claimed_rate}. "
                    "Leave out sample_rate, which is for arrays."
                )
            yield block, rate

    def _warn(self, flaw: Flaw) -> None:
        log.warning("%s: %s.", self.name, flaw.description)


AudioLike = Audio | str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | ArrayLike


def open_audio(audio: AudioLike, sample_rate: int | None = None) -> Audio:
    """A path, an audio file's bytes, a binary file object, or samples at `sample_rate`.

    Encoded audio is not decoded yet, so what is wrong with it is raised by `blocks`.
    """
    if isinstance(audio, Audio):
        return audio
    if isinstance(audio, str | os.PathLike):
        path = audio if isinstance(audio, Path) else Path(os.fsdecode(audio))
        return Audio(os.fsdecode(audio), str(path), path, sample_rate)
    if isinstance(audio, bytes | bytearray | memoryview):
        return Audio(None, "bytes", io.BytesIO(bytes(audio)), sample_rate)
    if hasattr(audio, "read"):
        name = getattr(audio, "name", None)
        name = name if isinstance(name, str) and name else "file object"
        return Audio(None, name, _seekable(audio, name), sample_rate)
    return Audio(None, "samples", (from_array(audio), checked_rate(sample_rate)))


def _seekable(file: Any, name: str) -> IO[bytes]:
    try:
        if isinstance(file.read(0), bytes):
            can_seek = hasattr(file, "seekable") and file.seekable()
            return file if can_seek else io.BytesIO(file.read())
    except (OSError, TypeError, ValueError) as error:
        raise AffectError(f"{name}: cannot be read ({error})") from None
    raise AffectError(f"{name}: it does not give bytes. Open the file in binary mode, 'rb'.")


def read_blocks(pipe: IO[bytes]) -> Iterator[Clip]:
    """(samples, channels) at a time from standard input, as soon as they have come."""
    return Audio(None, "standard input", pipe).blocks()
