"""The scores of some utterances, as metrics.json holds them. Each is a fraction, not a percent."""

from typing import TypedDict

# The floor under a probability whose logarithm is taken.
LEAST_PROBABILITY = 1e-12


class PointScores(TypedDict):
    uar: float
    wa: float
    # The unweighted cross-entropy of the utterance probabilities.
    loss: float
    precision: list[float]
    # None for a class with no utterance.
    recall: list[float | None]
    # Rows are labels, columns predictions.
    confusion: list[list[int]]


class Scores(PointScores):
    uar_interval: list[float]
    wa_interval: list[float]
    # What the intervals are over: "speakers" or "clips".
    resampled: str
    utterances: int
    speakers: int
