"""A network's probabilities -> a model's answers, by Bayes' rule.

Dividing out the priors that the network was trained with leaves each class's log-likelihood, here
called the evidence. That is shifted for the user's line, pooled with the party's earlier speech,
weakened if it rests on little speech, and multiplied by the priors that are expected in use.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affect.config import require
from affect.scoring.priors import parse_priors
from affect.scoring.scores import LEAST_PROBABILITY

Evidence = NDArray[np.float64]

# The time constant, in seconds, with which a party's earlier speech is forgotten in a pause.
_MEMORY_SECONDS = 20.0


@dataclass(frozen=True)
class CalibrationConfig:
    """The settings under `calibration.`. By default a network's probabilities stay as they are."""

    # "equal", or shares such as "neutral=0.8". By default they are those of the training loss.
    priors: str | None = None
    # With less speech than this, the evidence is weakened in proportion.
    sure_seconds: float = 0.0
    # The most that a party's earlier segments count for, in seconds of speech.
    context_seconds: float = 0.0

    def __post_init__(self) -> None:
        for key in ("sure_seconds", "context_seconds"):
            require(0 <= getattr(self, key) <= 60, f"calibration.{key} is from 0 to 60")


@dataclass(frozen=True)
class Calibration:
    """What stands between a model's network and its answers. Arrays have a value per class."""

    config: CalibrationConfig
    priors: NDArray[np.float64]
    # Added to the network's log-probabilities, to give the evidence.
    shift: Evidence

    @classmethod
    def of(
        cls,
        config: CalibrationConfig,
        classes: tuple[str, ...],
        training_priors: tuple[float, ...],
        offsets: tuple[float, ...],
    ) -> "Calibration":
        trained = np.array(training_priors or np.ones(len(classes)))
        # Dividing by a share of 0 would make a class that was never trained on the likeliest.
        trained[trained == 0] = trained.max()
        priors = parse_priors(config.priors, classes) if config.priors else trained / trained.sum()
        return cls(config, priors, np.array(offsets or 0.0) - np.log(trained))

    def evidence(self, probabilities: ArrayLike) -> Evidence:
        """From the network's (segments, classes)."""
        floored = np.maximum(probabilities, LEAST_PROBABILITY, dtype=float)
        return np.log(floored).reshape(-1, len(self.shift)) + self.shift

    def among(self, classes: Any) -> "Calibration":
        """For a choice among only these classes, given by their numbers."""
        return Calibration(self.config, self.priors[classes], self.shift[classes])


class Turn(NamedTuple):
    """When a segment was spoken, in seconds. Turns with equal parties are one voice."""

    party: Any
    start: float
    end: float


class _Earlier(NamedTuple):
    evidence: Evidence
    seconds: float
    end: float


class Posterior:
    """Takes each party's segments in order, in any portions, and looks back only."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._config = calibration, calibration.config
        self._earlier: dict[Hashable, _Earlier] = {}

    def __call__(self, probabilities: ArrayLike, turns: Iterable[Turn]) -> NDArray[np.float32]:
        """The network's (segments, classes) -> the model's."""
        evidence = self._calibration.evidence(probabilities)
        if self._config.context_seconds or self._config.sure_seconds:
            for row, turn in enumerate(turns):
                pooled, seconds = self._with_context(evidence[row], turn)
                evidence[row] = pooled * min(seconds / (self._config.sure_seconds or seconds), 1)
        odds = np.exp(evidence - evidence.max(axis=1, keepdims=True)) * self._calibration.priors
        return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)

    def _with_context(self, own: Evidence, turn: Turn) -> tuple[Evidence, float]:
        """The mean of this evidence and the party's earlier, and the seconds that it rests on."""
        seconds, pooled = max(turn.end - turn.start, 1e-6), own.copy()
        if earlier := self._earlier.get(turn.party):
            kept = math.exp(-max(turn.start - earlier.end, 0) / _MEMORY_SECONDS)
            weight = kept * min(earlier.seconds, self._config.context_seconds)
            pooled = (seconds * own + weight * earlier.evidence) / (seconds + weight)
            seconds += weight
        self._earlier[turn.party] = _Earlier(pooled, seconds, turn.end)
        return pooled, seconds
