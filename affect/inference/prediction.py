"""A model's answer for one segment."""

from dataclasses import dataclass
from typing import Any

from affect.audio.segment import Segment
from affect.scoring.targets import Target

SPAN_COLUMNS = ("channel", "party", "start", "end")


@dataclass(frozen=True, kw_only=True)
class Prediction(Segment):
    """For a whole recording, or for a row of its timeline.

    Attributes:
        file: the path, if the audio had one.
        channel, start, end: a timeline row's channel from 0, and its span in seconds.
        party: who speaks in that row: a number from 0, or a name that you gave.
        prediction: the likeliest class. None without speech, or for a party left unlabelled.
        probabilities: by class. Each is None where `prediction` is.
    """

    prediction: str | None
    probabilities: dict[str, Any]

    @classmethod
    def of(
        cls, segment: Segment, classes: tuple[str, ...], row: list[float] | None
    ) -> "Prediction":
        given = dict(zip(classes, row, strict=True)) if row else dict.fromkeys(classes)
        best = classes[row.index(max(row))] if row else None
        where = (segment.file, segment.channel, segment.start, segment.end, segment.party)
        return cls(*where, prediction=best, probabilities=given)

    @property
    def confidence(self) -> float | None:
        return self.probabilities[self.prediction] if self.prediction else None

    def record(self) -> dict[str, Any]:
        """The row that `affect predict` prints."""
        span = () if self.channel is None else SPAN_COLUMNS
        record = {name: getattr(self, name) for name in ("file", *span, "prediction")}
        columns = Target(tuple(self.probabilities)).columns
        return record | dict(zip(columns, self.probabilities.values(), strict=True))
