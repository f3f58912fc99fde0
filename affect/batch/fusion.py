"""Late fusion: the mean of finished runs' probabilities, as a run of its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from affect.comparison import in_fixed_order, require_comparable
from affect.config import require
from affect.report.derived import save_derived
from affect.results import PARTS, Result
from affect.training.provenance import digest


def fusion_key(results: Sequence[Result]) -> str:
    return digest(sorted(result.metrics["key"] for result in results))


def fuse(results: Sequence[Result], folder: Path, name: str | None = None) -> Result:
    """Every run weighs the same, so nothing is fitted to the test part."""
    require(len(results) >= 2, "give at least two runs to fuse")
    require_comparable(results)
    first, classes = results[0], tuple(results[0].classes)
    parts = {
        part: _mean([result.utterances(part) for result in results], first)
        for part in PARTS
        if all(len(result.utterances(part)) for result in results)
    }
    # What qualifies one member's score, such as a choice made on it, qualifies the fusion's too.
    protocol = "; ".join(dict.fromkeys(result.metrics["protocol"] for result in results))
    about = {
        "experiment": name or " + ".join(result.name for result in results),
        "fused": [result.name for result in results],
        "key": fusion_key(results),
        "protocol": protocol,
        **{key: first.metrics[key] for key in ("data", "data_fingerprint", "slices", "seed")},
    }
    folds = [fold["fold"] for fold in first.metrics["folds"]]
    return save_derived(folder, classes, parts, folds, about)


def _mean(tables: Sequence[pd.DataFrame], like: Result) -> pd.DataFrame:
    ordered = [in_fixed_order(table) for table in tables]
    mean = np.mean([like.probabilities(table) for table in ordered], axis=0)
    columns = {f"p_{name}": mean[:, index] for index, name in enumerate(like.classes)}
    prediction = np.array(like.classes)[mean.argmax(axis=1)]
    return ordered[0].assign(prediction=prediction, **columns).sort_index()
