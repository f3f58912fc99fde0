"""MLflow metric names for one class's or one fold's score, which must not read as the run's."""

import re
from collections.abc import Sequence

_LONGEST_NAME = 100


def part_keys(kind: str, names: Sequence[str], score: str) -> list[str]:
    """Such as `within_class.anger.recall`. MLflow lists these after the run's `uar` and `wa`."""
    # MLflow refuses other characters.
    safe = [re.sub(r"[^\w\- ]", "_", name)[:_LONGEST_NAME] for name in names]
    if len({name.casefold() for name in safe}) < len(safe):
        safe = [f"{number} {name}" for number, name in enumerate(safe, start=1)]
    return [f"within_{kind}.{name}.{score}" for name in safe]
