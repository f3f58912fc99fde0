"""What a timeline holds."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affect.errors import AffectError

SPAN_COLUMNS = ("channel", "start", "end")


@dataclass(frozen=True)
class Stretch:
    """`channel` counts from 0, and `start` and `end` are in seconds."""

    file: str | None
    channel: int
    start: float
    end: float
    prediction: str
    probabilities: dict[str, float]

    @property
    def confidence(self) -> float:
        return self.probabilities[self.prediction]

    def record(self) -> dict[str, Any]:
        """The row that `affect predict --timeline` prints."""
        columns = {name: getattr(self, name) for name in ("file", *SPAN_COLUMNS, "prediction")}
        return columns | {f"p_{name}": value for name, value in self.probabilities.items()}


@dataclass(frozen=True)
class Timeline:
    file: str | None
    seconds: float
    classes: tuple[str, ...]
    # In the order in which they end.
    rows: list[Stretch]

    def parties(self) -> dict[int, list[Stretch]]:
        """The rows of each channel that has speech of its own."""
        channels = sorted({row.channel for row in self.rows})
        return {channel: [r for r in self.rows if r.channel == channel] for channel in channels}

    def summary(self) -> dict[int, dict[str, float]]:
        """For each party, the seconds of speech under each label."""
        return {
            channel: {
                name: round(sum(r.end - r.start for r in rows if r.prediction == name), 3)
                for name in self.classes
            }
            for channel, rows in self.parties().items()
        }

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """A page (.html), Audacity labels (.txt) or a Praat TextGrid, by the name's ending.

        Without `force`, the only file that it replaces is a saved timeline that nobody has edited.
        """
        from affect.inference.timeline.files import WRITERS, write

        kind = Path(path).suffix.lower()
        if kind not in WRITERS:
            raise AffectError(f"{path}: a timeline is saved as .html, .txt or .TextGrid")
        write(self, Path(path).expanduser(), kind, force)
