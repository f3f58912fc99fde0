"""False alarms on ordinary conversations, beside the emotions that are found at the same settings.

Nobody labelled the conversations. That they are not negative is the user's assumption.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from affect.data.segments import SegmentTable
from affect.data.spellings import meaning

Probabilities = NDArray[Any]

_NEGATIVE = {"anger", "contempt", "disgust", "fear", "frustration", "sadness", "negative"}
# The curve's points: the odds of neutral are multiplied by each of these.
_NEUTRAL_FACTORS = 2.0 ** np.arange(-6, 10.1, 0.5)


class OperatingPoint(TypedDict):
    neutral_prior: float
    # The share of the conversations' speech time that gets a negative label.
    false_alarms: float
    # For each labelled class, the share of its utterances that get it, out of all the classes.
    finds: dict[str, float]


class Recording(TypedDict):
    file: str
    # Of speech, under each label.
    seconds: dict[str, float]


class Conversations(OperatingPoint):
    neutral: str
    negative: list[str]
    seconds: dict[str, float]
    recordings: list[Recording]
    curve: list[OperatingPoint]


class Heard(NamedTuple):
    """A row for each of a conversation's segments."""

    probabilities: Probabilities
    seconds: NDArray[np.float64]


class Labelled(NamedTuple):
    """The utterances' labels, and the probabilities of their segments over all the classes."""

    labels: NDArray[Any]
    probabilities: Probabilities
    segments: SegmentTable


def negative_classes(classes: Sequence[str], neutral: str) -> list[str]:
    """If none is a known negative emotion, every class but neutral counts."""
    known = [name for name in classes if meaning(name) in _NEGATIVE]
    return known or [name for name in classes if name != neutral]


def with_neutral_odds(probabilities: Probabilities, neutral: int, factor: float) -> Probabilities:
    """As they would be if the prior odds of neutral were `factor` times as high."""
    weighted = np.array(probabilities, float)
    weighted[..., neutral] *= factor
    return weighted / weighted.sum(axis=-1, keepdims=True)


def score_conversations(
    priors: dict[str, float], neutral: str, recordings: dict[str, Heard], labelled: Labelled
) -> Conversations:
    classes, number = list(priors), list(priors).index(neutral)
    negative, labels = negative_classes(classes, neutral), labelled.labels
    everything = Heard(*map(np.concatenate, zip(*recordings.values(), strict=True)))

    def seconds(heard: Heard, factor: float = 1) -> dict[str, float]:
        given = with_neutral_odds(heard.probabilities, number, factor).argmax(axis=1)
        totals = np.bincount(given, heard.seconds, len(classes)).round(3)
        return dict(zip(classes, totals.tolist(), strict=True))

    def at(factor: float) -> OperatingPoint:
        by_segment = with_neutral_odds(labelled.probabilities, number, factor)
        by_utterance = labelled.segments.average(by_segment, np.arange(len(labels)))
        given = np.array(classes)[by_utterance.argmax(axis=1)]
        prior = with_neutral_odds(np.array(list(priors.values())), number, factor)[number]
        return {
            "neutral_prior": float(prior),
            "false_alarms": share_of(negative, seconds(everything, factor)),
            "finds": {c: float(np.mean(given[labels == c] == c)) for c in classes if c in labels},
        }

    return {
        **at(1),
        "neutral": neutral,
        "negative": negative,
        "seconds": seconds(everything),
        "recordings": [{"file": file, "seconds": seconds(own)} for file, own in recordings.items()],
        "curve": [at(factor) for factor in _NEUTRAL_FACTORS],
    }


def share_of(labels: Sequence[str], seconds: dict[str, float]) -> float:
    """The share of the speech that has one of these labels."""
    return sum(seconds[label] for label in labels) / sum(seconds.values())
