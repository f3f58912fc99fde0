"""What a timeline holds."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect.config import require
from affect.inference.prediction import Prediction


@dataclass(frozen=True)
class Timeline:
    """How each party to a recording sounded. `Predictor.timeline` gives one.

    Attributes:
        file: the recording's path, or None for audio that has none.
        classes: the model's labels.
        seconds: the recording's length.
        rows: a `Prediction` for each segment of speech, in the order in which they end.
        model: the name of the model that labelled them.

    Example:
        for row in model.timeline("call.wav").rows:
            print(row.party, row.start, row.end, row.prediction)
    """

    file: str | None
    seconds: float
    classes: tuple[str, ...]
    rows: list[Prediction]
    model: str = ""

    def parties(self) -> dict[int | str, list[Prediction]]:
        """The rows of each party, by channel and then by who speaks first."""
        parties: dict[Any, list[Prediction]] = {}
        for row in sorted(self.rows, key=lambda row: (row.channel, row.start)):
            parties.setdefault(row.party, []).append(row)
        return parties

    def probabilities(self) -> NDArray[np.float64]:
        """(rows, classes), with NaN in the rows of a party that was left unlabelled."""
        values = [list(row.probabilities.values()) for row in self.rows]
        return np.array(values, float).reshape(-1, len(self.classes))

    def lengths(self) -> NDArray[np.float64]:
        """(rows,) in seconds."""
        return np.array([row.end - row.start for row in self.rows], float)

    def summary(self) -> dict[int | str, dict[str, float]]:
        """For each party, the seconds of speech under each label. An unlabelled party has none.

        Example:
            angry_seconds = timeline.summary()[0]["anger"]
        """
        return {
            party: {
                name: round(sum(r.end - r.start for r in rows if r.prediction == name), 3)
                for name in self.classes
            }
            for party, rows in self.parties().items()
        }

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the timeline to a file.

        Args:
            path: its ending chooses a page (.html), Audacity labels (.txt), a Praat TextGrid, or
                who speaks when (.rttm).
            force: replace any file there, and not only a saved timeline that nobody has edited.

        Example:
            timeline.save("call.html")
        """
        # Imported only now, as prediction needs neither the templates nor the table readers.
        from affect.inference.timeline.files import WRITERS, write

        kind = Path(path).suffix.lower()
        require(kind in WRITERS, f"{path}: a timeline is saved as .html, .txt, .TextGrid or .rttm")
        write(self, Path(path).expanduser(), kind, force)
