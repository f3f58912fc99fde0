"""Praat's TextGrid, in its long or short text format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from affect.data.tables.cells import NoTableError

# Both formats are the same quoted texts and free-standing numbers. All else is comment.
_TOKEN = re.compile(r'"(?P<text>(?:[^"]|"")*)"|(?<!\S)(?P<number>-?\d[\d.e+-]*)(?!\S)|!.*|\n')


@dataclass(frozen=True)
class Tier:
    name: str
    # False for a tier of points.
    has_intervals: bool
    # The line of its text, the start, the end and the text.
    intervals: list[tuple[int, str, str, str]]


def read_tiers(path: Path, text: str) -> list[Tier]:
    values = _Values(path, text)
    if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
        raise values.error()
    _start, _end, count = values.number(), values.number(), values.count()
    tiers = [_tier(values) for _ in range(count)]
    if not values.at_end():
        raise values.error()
    return tiers


def _tier(values: "_Values") -> Tier:
    has_intervals, name = values.text() == "IntervalTier", values.text()
    _start, _end, count = values.number(), values.number(), values.count()
    intervals = []
    for _ in range(count):
        start = values.number()
        end = values.number() if has_intervals else start
        text = values.text()
        intervals.append((values.line, start, end, text))
    return Tier(name, has_intervals, intervals)


class _Values:
    """The file's values, to be taken in order."""

    def __init__(self, path: Path, text: str) -> None:
        self.line = 1
        self._path, self._tokens = path, self._scan(text)

    def text(self) -> str:
        return " ".join(self._next("text").replace('""', '"').split())

    def number(self) -> str:
        return self._next("number")

    def count(self) -> int:
        if not (number := self.number()).isdecimal():
            raise self.error()
        return int(number)

    def at_end(self) -> bool:
        return next(self._tokens, None) is None

    def error(self) -> NoTableError:
        return NoTableError(
            f"{self._path}, line {self.line}: this is not a whole TextGrid. "
            "In Praat, use 'Save as text file'."
        )

    def _next(self, kind: str) -> str:
        token = next(self._tokens, None)
        if token is None or token.lastgroup != kind:
            raise self.error()
        return token[kind]

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        for token in _TOKEN.finditer(text):
            self.line += token[0].count("\n")
            if token.lastgroup:
                yield token
