"""What every estimator is: a fold's data -> a fitted classifier."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affect.models.classifier import Classifier
from affect.training.experiment import Experiment
from affect.training.fold import FoldData
from affect.training.hardware import Hardware

# In a fit's folder: a line of curves for each epoch so far, and the state to resume from.
EPOCHS, CHECKPOINT = "epochs.jsonl", ".checkpoint"


@dataclass(frozen=True)
class Estimator(ABC):
    experiment: Experiment

    @abstractmethod
    def hardware(self) -> Hardware:
        """Where a fit runs on this machine. It refuses devices that are not here."""

    @abstractmethod
    def cost(self, data: FoldData) -> int:
        """About as many frames as a small network would train on in the time of this fit."""

    @abstractmethod
    def fit(self, data: FoldData, folder: Path) -> tuple[Classifier, dict[str, Any]]:
        """The classifier, and what to record of its fitting. `folder` is for the fit's own use."""
