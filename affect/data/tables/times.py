"""Which columns of a table are times, and their cells in seconds."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from affect.data.spellings import is_missing
from affect.data.tables.columns import NONE, TIMES, require_one
from affect.errors import AffectError

KEEP_TIMES = f"If the times only describe the clips, set data.columns=start={NONE}."

_WORDS = {
    "start": "start|begin|beg|onset|tmin|xmin",
    "end": "end|stop|finish|offset|tmax|xmax",
    "duration": "duration|dur|length",
}
_PER_SECOND = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "milliseconds"], 1e3),
    **dict.fromkeys(["us", "microseconds"], 1e6),
    **dict.fromkeys(["min", "mins", "minutes"], 1 / 60),
}
_UNIT = "|".join(_PER_SECOND)
# Matched against a name's letters alone, so 'Begin Time (s)' is 'begintimes'.
_NAMES = {
    role: re.compile(
        rf"(?:segment|seg|clip|utterance|utt|turn|time|t)?(?:{words})(?:time)?"
        rf"(?:(?:in)?(?P<unit>{_UNIT})|(?:hhmm)?ssms(?:ec)?)?"
    )
    for role, words in _WORDS.items()
}
_EDGE = f"{_WORDS['start']}|{_WORDS['end']}"
_LIKE_A_TIME = re.compile(rf"(?:.*[\W_])?(?:{_EDGE})(?:[\W_].*|samples?|frames?|timestamp)?")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
_WITH_UNIT = re.compile(rf"([\d.,]+) ?({_UNIT})")


def time_columns(
    path: Path, columns: Mapping[str, Sequence[str]], named: Mapping[str, str]
) -> dict[str, str]:
    """Those of start, end and duration that cut the audio -> the table's name for each."""
    if named.get("start") == NONE and not named.keys() & {"end", "duration"}:
        return {}
    free = [name for name in columns if name not in named.values()]
    found = {
        role: [role] if role in free else [name for name in free if _match(role, name)]
        for role in TIMES
    }
    found |= {role: [name] for role, name in named.items() if role in TIMES and name != NONE}
    if not found["start"] and found["duration"]:
        # An offset ends what has an onset, but starts what has a duration.
        found["start"] = [name for name in found["end"] if "offset" in name and name in free]
        found["end"] = [name for name in found["end"] if name not in found["start"]]
    found |= {role: [] for role in TIMES if named.get(role) == NONE}
    # Alone, or beside both ends, a duration only describes the clip.
    if "duration" not in named and bool(found["start"]) == bool(found["end"]):
        found["duration"] = []
    for role, names in found.items():
        require_one(path, role, names)
    times = {role: names[0] for role, names in found.items() if names}
    if len(times) < 2 and not named.keys() & set(TIMES):
        unclear = [name for role, name in times.items() if name != role]
        unclear += [n for n in free if n not in times.values() and _holds_times(n, columns[n])]
        if unclear:
            raise AffectError(
                f"{path}: it is not clear how to cut the audio by '{unclear[0]}'. Give start and "
                f"end in seconds, or name them with data.columns=start=NAME,end=NAME. {KEEP_TIMES}"
            )
    return times


def units_per_second(name: str) -> float:
    """By the end of a column's name, as in 'start_ms'."""
    for role in TIMES:
        if match := _match(role, name):
            return _PER_SECOND[match["unit"] or "s"]
    last = re.split(r"[\W_]+", name.rstrip(")]"))[-1]
    if last in ("sample", "samples", "frame", "frames"):
        raise AffectError(f"'{name}' counts {last}: divide it by their rate, to give seconds")
    return _PER_SECOND.get(last, 1.0)


def seconds(text: str, per_second: float = 1.0) -> float:
    """A number, a clock time or a timedelta. NaN where it is missing."""
    if is_missing(text):
        return math.nan
    if ":" in text and (clock := _CLOCK.fullmatch(text)):
        days, hours, minutes = (int(part or 0) for part in clock.groups()[:3])
        return round(((days * 24 + hours) * 60 + minutes) * 60 + number(clock[4]), 9)
    digits = text
    if text[-1].isalpha() and (with_unit := _WITH_UNIT.fullmatch(text)):
        digits, per_second = with_unit[1], _PER_SECOND[with_unit[2]]
    if per_second > 1 and re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise AffectError(f"'{text}' may have a thousands separator: remove it, or use a point")
    try:
        return number(digits) / per_second
    except AffectError:
        raise AffectError(f"'{text}' is not a time, such as 75.5 or 1:15.5") from None


def number(text: str) -> float:
    """Seconds and votes have no thousands, so a comma is a decimal one."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise AffectError(f"'{text}' is not a number of 0 or more")
    return value


def _match(role: str, name: str) -> re.Match[str] | None:
    return _NAMES[role].fullmatch(re.sub(r"[\W_]", "", name))


def _holds_times(name: str, cells: Sequence[str]) -> bool:
    """True of 'start_frame', but not of 'end_reason' or 'start_date'."""
    first = next((cell for cell in cells if not is_missing(cell)), "")
    if not (first and _LIKE_A_TIME.fullmatch(name)):
        return False
    try:
        seconds(first)
    except AffectError:
        return False
    return True
