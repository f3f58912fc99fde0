"""What the user says of a recording's parties: `--parties` and `--only`."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from affect.audio.segment import AudioSegment, Segment
from affect.config import require
from affect.errors import AffectError, suggestion
from affect.inference.parties.rttm import ENDING, Rttm

PartiesLike = str | int | Sequence[str] | os.PathLike[str]
OnlyLike = str | int | Sequence[str | int] | None

MOST_PARTIES = 20
_FORMS = "auto, channels, a number, names such as agent,caller, or an .rttm file"


@dataclass(frozen=True)
class Parties:
    """By default their number is estimated, and all are labelled."""

    count: int | None = None
    names: tuple[str, ...] = ()
    # Whether each channel is one party, whatever voices it holds.
    by_channel: bool = False
    rttm: Rttm | None = None
    # The names or numbers, as text, of the parties to label. Empty for all.
    only: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, parties: PartiesLike = "auto", only: OnlyLike = None) -> "Parties":
        """From `Predictor.timeline`'s arguments, or the command line's text."""
        request = cls._parse(parties)
        if only is None:
            return request
        chosen = _items(only)
        require(bool(chosen) and all(chosen), "--only needs a party's name or number")
        for party in chosen:
            request._require_known(party)
        return replace(request, only=frozenset(chosen))

    def name(self, number: int) -> int | str:
        return self.names[number] if self.names else number

    def is_labelled(self, segment: Segment) -> bool:
        return not self.only or str(segment.party) in self.only

    def of_channels(self, found: Iterable[AudioSegment], name: str) -> Iterator[AudioSegment]:
        """`found`, with each channel as a party."""
        for segment in found:
            channel = segment.channel or 0
            require(
                self.count is None or channel < self.count,
                f"{name}: channel {channel} (from 0) has speech, and --parties gives only "
                f"{self.count}. Give a party for each channel, in order.",
            )
            yield replace(segment, party=self.name(channel))

    def require_channels(self, channels: int, name: str, reason: str) -> None:
        """Where voices are not told apart, for that `reason`, each party needs a channel."""
        require(self.rttm is None, f"{name}: an RTTM file cannot be used, as {reason}")
        require(
            (self.count or 0) <= channels,
            f"{name}: --parties gives {self.count} parties for {channels} channel(s), and {reason}",
        )

    @classmethod
    def _parse(cls, parties: Any) -> "Parties":
        if isinstance(parties, os.PathLike):
            return cls(rttm=Rttm.read(Path(parties).expanduser()))
        if isinstance(parties, str | Integral) and not isinstance(parties, bool):
            text = str(parties).strip()
            if text.lower().endswith(ENDING):
                return cls._parse(Path(text))
            if text in ("auto", "channels"):
                return cls(by_channel=text == "channels")
            if re.fullmatch(r"[-+]?[\d.]+", text):
                require(
                    text.isdecimal() and 1 <= int(text) <= MOST_PARTIES,
                    f"the number of parties is from 1 to {MOST_PARTIES}, not {text}",
                )
                return cls(count=int(text))
        else:
            require(isinstance(parties, list | tuple), f"--parties is {_FORMS}, not {parties!r}")
        names = _items(parties)
        is_file = len(names) == 1 and os.path.isfile(names[0])
        require(not is_file, f"--parties reads a file only if its name ends in {ENDING}")
        require(bool(names) and all(names), f"--parties has an empty name. It is {_FORMS}.")
        require(len(set(names)) == len(names), "--parties needs a different name for each party")
        require(len(names) <= MOST_PARTIES, f"--parties takes at most {MOST_PARTIES} names")
        return cls(len(names), tuple(names))

    def _require_known(self, party: str) -> None:
        numbers = [str(number) for number in range(self.count or MOST_PARTIES)]
        known = self.rttm.speakers if self.rttm else self.names or numbers
        if party in known:
            return
        if self.rttm or self.names or party.isdecimal():
            raise AffectError(f"--only: there is no party '{party}'. {suggestion(party, known)}")
        raise AffectError(
            f"--only: no party is called '{party}'. Name them, as in --parties agent,caller, "
            "or give a number from 0."
        )


def _items(given: Any) -> list[str]:
    """A list, or text with commas."""
    items = given if isinstance(given, list | tuple | set) else str(given).split(",")
    return [str(item).strip() for item in items]
