"""Keep a track in time: where its timestamps jump ahead, silence goes in."""

from collections import deque
from collections.abc import Iterable, Iterator

import av

from affect.errors import AffectError

# A frame of sound, or so many seconds of silence.
Piece = av.AudioFrame | float

# In seconds. Timestamps that are off by less than this only jitter.
_JITTER = 0.1
# A jump counts once it has held for this long. Late packets, or one wrong stamp, do not.
_SETTLED = 0.5
# A jump back by this much is a new clock, as in files that were joined.
_RESTART = 1.0
_MOST_SILENT_HOURS = 4


def fill_gaps(pieces: Iterable[Piece], start: float | None, name: str) -> Iterator[Piece]:
    """`start` is the timestamp at which the recording begins, or None for the first frame's."""
    stamped, ahead = _with_offsets(pieces, start), deque[tuple[Piece, float]]()
    current = silence = 0.0
    while item := ahead.popleft() if ahead else next(stamped, None):
        piece, offset = item
        if not -_RESTART <= offset - current <= _JITTER:
            _look_ahead(stamped, ahead)
            offsets = [offset, *(later for _, later in ahead)]
            if (gap := min(offsets) - current) > _JITTER:
                current, silence = current + gap, silence + gap
                if silence > 3600 * _MOST_SILENT_HOURS:
                    raise AffectError(
                        f"{name}: the gaps in its timestamps come to over {_MOST_SILENT_HOURS} "
                        "hours. To close them, convert it to WAV."
                    )
                yield gap
            elif max(offsets) - current < -_RESTART:
                current = max(offsets)
        yield piece


def _with_offsets(pieces: Iterable[Piece], start: float | None) -> Iterator[tuple[Piece, float]]:
    """Each piece, and how far its timestamp is ahead of the length of all before it."""
    elapsed = offset = 0.0
    for piece in pieces:
        if not isinstance(piece, float) and (time := piece.time) is not None:
            start = time - elapsed if start is None else start
            offset = time - start - elapsed
        yield piece, offset
        elapsed += _seconds(piece)


def _look_ahead(stamped: Iterator[tuple[Piece, float]], ahead: deque[tuple[Piece, float]]) -> None:
    seconds = sum(_seconds(piece) for piece, _ in ahead)
    while seconds < _SETTLED and (item := next(stamped, None)):
        ahead.append(item)
        seconds += _seconds(item[0])


def _seconds(piece: Piece) -> float:
    return piece if isinstance(piece, float) else piece.samples / piece.sample_rate
