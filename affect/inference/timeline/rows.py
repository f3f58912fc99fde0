"""What a timeline holds."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affect.errors import AffectError
from affect.inference.prediction import Prediction


@dataclass(frozen=True)
class Timeline:
    """How each party to a recording sounded. `Predictor.timeline` gives one.

    Attributes:
        file: the recording's path, or None for audio that has none.
        classes: the model's labels.
        seconds: the recording's length.
        rows: a `Prediction` for each segment of speech, in the order in which they end.

    Example:
        for row in model.timeline("call.wav").rows:
            print(row.channel, row.start, row.end, row.prediction)
    """

    file: str | None
    seconds: float
    classes: tuple[str, ...]
    rows: list[Prediction]

    def parties(self) -> dict[int, list[Prediction]]:
        """The rows of each channel that has speech of its own."""
        channels = sorted({row.channel for row in self.rows if row.channel is not None})
        return {channel: [r for r in self.rows if r.channel == channel] for channel in channels}

    def probabilities(self) -> NDArray[np.float64]:
        """(rows, classes)"""
        values = [list(row.probabilities.values()) for row in self.rows]
        return np.array(values, float).reshape(-1, len(self.classes))

    def lengths(self) -> NDArray[np.float64]:
        """(rows,) in seconds."""
        return np.array([row.end - row.start for row in self.rows], float)

    def summary(self) -> dict[int, dict[str, float]]:
        """For each party's channel, the seconds of speech under each label.

        Example:
            angry_seconds = timeline.summary()[0]["anger"]
        """
        return {
            channel: {
                name: round(sum(r.end - r.start for r in rows if r.prediction == name), 3)
                for name in self.classes
            }
            for channel, rows in self.parties().items()
        }

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the timeline to a file.

        Args:
            path: its ending chooses a page (.html), Audacity labels (.txt) or a Praat TextGrid.
            force: replace any file there, and not only a saved timeline that nobody has edited.

        Example:
            timeline.save("call.html")
        """
        from affect.inference.timeline.files import WRITERS, write

        kind = Path(path).suffix.lower()
        if kind not in WRITERS:
            raise AffectError(f"{path}: a timeline is saved as .html, .txt or .TextGrid")
        write(self, Path(path).expanduser(), kind, force)
