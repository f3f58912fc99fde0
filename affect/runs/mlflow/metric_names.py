"""A run's scores under MLflow's keys. One class's or one fold's must not read as the run's."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

from affect.runs.folder import RunFolder

_LONGEST_NAME = 100


def part_keys(kind: str, names: Sequence[str], score: str) -> list[str]:
    """Such as `within_class.anger.recall`. MLflow lists these after the run's `uar` and `wa`."""
    # MLflow refuses other characters.
    safe = [re.sub(r"[^\w\- ]", "_", name)[:_LONGEST_NAME] for name in names]
    if len({name.casefold() for name in safe}) < len(safe):
        safe = [f"{number} {name}" for number, name in enumerate(safe, start=1)]
    return [f"within_{kind}.{name}.{score}" for name in safe]


def run_scores(result: RunFolder) -> dict[str, float]:
    """The pooled scores, then each class's and each fold's under a key that names it."""
    metrics: Any = result.metrics
    scores = {key: metrics[key] for key in ("uar", "wa", "loss")}
    for key in ("uar", "wa"):
        scores[f"{key}_low"], scores[f"{key}_high"] = metrics[f"{key}_interval"]
    tested = [recall is not None for recall in metrics["recall"]]
    for score in ("precision", "recall"):
        by_class = zip(part_keys("class", result.classes, score), metrics[score], strict=True)
        scores.update(compress(by_class, tested))
    if conversations := metrics.get("conversations"):
        scores["false_alarms"], finds = conversations["false_alarms"], conversations["finds"]
        scores.update(zip(part_keys("class", list(finds), "finds"), finds.values(), strict=True))
    folds = metrics["folds"]
    for score in ("uar", "wa"):
        keys = part_keys("fold", [fold["fold"] for fold in folds], score)
        scores.update(zip(keys, (fold[score] for fold in folds), strict=True))
    return scores
