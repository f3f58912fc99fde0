"""RTTM, NIST's format for who speaks when, which diarisation tools read and write."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from affect.audio.segment import Segment
from affect.config import require
from affect.errors import AffectError, suggestion

ENDING = ".rttm"
_LATEST_SECONDS = 1e6
_EXAMPLE = "SPEAKER call 1 0.50 2.25 <NA> <NA> agent <NA> <NA>"


@dataclass(frozen=True)
class Rttm:
    path: Path
    # By recording, which RTTM names by its file's stem.
    turns: dict[str, list[Segment]]

    @classmethod
    def read(cls, path: Path) -> "Rttm":
        """Its SPEAKER lines. The format's other lines describe words and the like."""
        try:
            lines = path.read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeError) as error:
            raise AffectError(f"{path}: cannot be read as RTTM ({error})") from None
        turns: dict[str, list[Segment]] = {}
        for number, fields in enumerate(map(str.split, lines), start=1):
            if fields[:1] == ["SPEAKER"]:
                turn = _turn(fields, f"{path}, line {number}")
                turns.setdefault(fields[1], []).append(turn)
        require(bool(turns), f"{path} has no line such as '{_EXAMPLE}'")
        return cls(path, {name: _without_overlaps(own) for name, own in turns.items()})

    @property
    def speakers(self) -> set[str]:
        return {str(turn.party) for turns in self.turns.values() for turn in turns}

    def require_told_apart(self, files: Iterable[str]) -> None:
        """Recordings with one name in two folders would silently get the same turns."""
        first: dict[str, str] = {}
        for file in map(os.path.abspath, files):
            namesake = first.setdefault(_recording(file), file)
            require(
                namesake == file,
                f"{self.path} names recordings without their folder or ending, so it cannot tell "
                f"{namesake} from {file}. Rename one.",
            )

    def turns_of(self, file: str | None) -> list[Segment]:
        if file is None:
            require(
                len(self.turns) == 1,
                f"{self.path} describes several recordings, so pass the audio as a path",
            )
            return next(iter(self.turns.values()))
        name = _recording(file)
        if name not in self.turns:
            hint = suggestion(name, self.turns)
            raise AffectError(f"{self.path} has no turns of the recording '{name}'. {hint}")
        return self.turns[name]


def rttm_lines(file: str | None, rows: Iterable[Segment]) -> Iterator[str]:
    for row in sorted(rows, key=lambda row: row.start):
        where = f"{_recording(file or 'audio')} {(row.channel or 0) + 1}"
        when = f"{row.start:.3f} {row.end - row.start:.3f}"
        yield f"SPEAKER {where} {when} <NA> <NA> {_one_field(str(row.party))} <NA> <NA>\n"


def _turn(fields: list[str], where: str) -> Segment:
    """RTTM counts channels from 1. Some tools write 0 or <NA> for the only one."""
    try:
        channel = 1 if fields[2] in ("0", "<NA>") else int(fields[2])
        start, seconds, speaker = float(fields[3]), float(fields[4]), fields[7]
    except (IndexError, ValueError):
        raise AffectError(f"{where}: expected a line such as '{_EXAMPLE}'") from None
    require(channel > 0, f"{where}: RTTM counts channels from 1")
    require(
        start >= 0 and seconds >= 0.001 and start + seconds <= _LATEST_SECONDS,
        f"{where}: a turn starts at 0 s or later, lasts 0.001 s or more, and is in seconds",
    )
    numbered = speaker.isdecimal() and speaker == str(int(speaker))
    party = int(speaker) if numbered else speaker
    return Segment(None, channel - 1, round(start, 3), round(start + seconds, 3), party)


def _without_overlaps(turns: list[Segment]) -> list[Segment]:
    """A speaker's own turns are joined where they overlap. Those of different speakers are not."""
    joined: list[Segment] = []
    for turn in sorted(turns, key=lambda turn: (str(turn.party), turn.channel, turn.start)):
        last = joined[-1] if joined else Segment()
        if (last.party, last.channel) == (turn.party, turn.channel) and turn.start < last.end:
            joined[-1] = replace(last, end=max(last.end, turn.end))
        else:
            joined.append(turn)
    return joined


def _recording(file: str) -> str:
    return _one_field(Path(file).stem)


def _one_field(text: str) -> str:
    return "_".join(text.split())
