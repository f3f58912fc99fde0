"""Scores over utterances, from torchmetrics' confusion matrix."""

from dataclasses import dataclass

from torch import Tensor
from torchmetrics.functional.classification import (
    multiclass_accuracy,
    multiclass_confusion_matrix,
    multiclass_precision,
    multiclass_recall,
)

from affect.runs.folder import LEAST_PROBABILITY


@dataclass(frozen=True)
class Scores:
    uar: float
    wa: float
    # The unweighted cross-entropy of the utterance probabilities.
    loss: float
    precision: list[float]
    # None for a class with no utterance.
    recall: list[float | None]
    # Rows are labels, columns predictions.
    confusion: list[list[int]]


def score(probabilities: Tensor, labels: Tensor) -> Scores:
    """(utterances, classes), (utterances,)"""
    given = (probabilities.argmax(dim=1), labels, probabilities.shape[1])
    confusion = multiclass_confusion_matrix(*given)
    recall, present = multiclass_recall(*given, average=None), confusion.sum(dim=1) > 0
    right = probabilities.gather(1, labels[:, None]).clamp_min(LEAST_PROBABILITY)
    return Scores(
        # Not average="macro", which counts an absent class as 0 once it is predicted.
        uar=recall[present].mean().item(),
        wa=multiclass_accuracy(*given, average="micro").item(),
        loss=-right.log().mean().item(),
        precision=multiclass_precision(*given, average=None).tolist(),
        recall=[r if seen else None for r, seen in zip(recall.tolist(), present, strict=True)],
        confusion=confusion.tolist(),
    )
