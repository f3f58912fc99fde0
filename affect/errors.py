"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_LISTED = 20


class AffectError(Exception):
    """Bad input. The message names the cause and the fix, so no traceback is needed."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them when none is near."""
    choices = sorted(known)
    near = get_close_matches(word, choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


def listing(problems: Sequence[str]) -> str:
    """Problems as indented lines, to follow a heading."""
    lines = list(problems[:_MOST_LISTED])
    if len(problems) > _MOST_LISTED:
        lines.append(f"and {len(problems) - _MOST_LISTED} more")
    return "".join(f"\n  {line}" for line in lines)
