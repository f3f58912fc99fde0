"""Scores over utterances, computed by torchmetrics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torchmetrics.functional.classification import (
    multiclass_accuracy,
    multiclass_confusion_matrix,
    multiclass_precision,
    multiclass_recall,
)

from affect.scoring.intervals import Outcomes
from affect.scoring.scores import LEAST_PROBABILITY, PointScores, Scores


def score(probabilities: Tensor, labels: Tensor) -> PointScores:
    """(utterances, classes), (utterances,)"""
    given = (probabilities.argmax(dim=1), labels, probabilities.shape[1])
    confusion = multiclass_confusion_matrix(*given)
    recall, present = multiclass_recall(*given, average=None), confusion.sum(dim=1) > 0
    right = probabilities.gather(1, labels[:, None]).clamp_min(LEAST_PROBABILITY)
    return {
        # Not average="macro", which counts an absent class as 0 once it is predicted.
        "uar": recall[present].mean().item(),
        "wa": multiclass_accuracy(*given, average="micro").item(),
        "loss": -right.log().mean().item(),
        "precision": multiclass_precision(*given, average=None).tolist(),
        "recall": [r if seen else None for r, seen in zip(recall.tolist(), present, strict=True)],
        "confusion": confusion.tolist(),
    }


def score_with_intervals(
    table: pd.DataFrame, classes: Sequence[str], columns: list[str], subgroup: bool
) -> Scores:
    probabilities = torch.tensor(table[columns].to_numpy(np.float32))
    labels = torch.tensor(pd.Index(classes).get_indexer(pd.Index(table["label"])))
    outcomes = Outcomes.of(table).as_subgroup() if subgroup else Outcomes.of(table)
    uar, wa = outcomes.uar(), outcomes.wa()
    return {
        **score(probabilities, labels),
        "uar_interval": [uar.low, uar.high],
        "wa_interval": [wa.low, wa.high],
        "resampled": uar.resampled,
        "utterances": len(table),
        "speakers": len(set(table["speaker"]) - {""}),
    }
