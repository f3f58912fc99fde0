"""Late fusion: the mean of finished runs' probabilities, as a run of its own."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.spellings import meaning
from affect.report.comparison import (
    Repeats,
    identity,
    in_fixed_order,
    require_same_utterances,
    shared_splits,
)
from affect.runs.folder import PARTS, RunFolder
from affect.runs.metrics import About
from affect.storage.checksums import digest
from affect.workflows.derived import save_derived

log = logging.getLogger(__name__)


def fusion_key(results: Sequence[RunFolder]) -> str:
    return digest(sorted(result.metrics["key"] for result in results))


def fuse(results: Sequence[RunFolder], folder: Path, name: str | None = None) -> RunFolder:
    """Every run weighs the same, so nothing is fitted to the test part."""
    require(len(results) >= 2, "give at least two runs to fuse")
    require_same_utterances(results)
    shared_splits([Repeats(str(result.folder), [result]) for result in results])
    # The fusion takes its folds and its spelling from the first run that was cross-validated.
    first = max(results, key=lambda result: len(result.metrics["folds"]))
    parts = {part: _mean(results, part, first) for part in PARTS if _all_have(results, part)}
    # What qualifies one member's score, such as a choice made on it, qualifies the fusion's too.
    protocol = "; ".join(dict.fromkeys(result.metrics["protocol"] for result in results))
    about: About = {
        "experiment": name or " + ".join(result.name for result in results),
        "fused": [result.name for result in results],
        "key": fusion_key(results),
        "protocol": protocol,
        "command": ["affect", "fuse", *(str(result.folder.absolute()) for result in results)],
        "data": first.metrics["data"],
        "data_fingerprint": first.metrics["data_fingerprint"],
        "slices": first.metrics["slices"],
        "seed": first.metrics["seed"],
    }
    folds = [fold["fold"] for fold in first.metrics["folds"]]
    return save_derived(RunFolder(folder.absolute()), first.target, parts, folds, about)


def _all_have(results: Sequence[RunFolder], part: str) -> bool:
    tables = [result.utterances(part) for result in results]
    present = [identity(table) for table in tables if len(table)]
    shared = len(present) == len(tables) and all(one == present[0] for one in present)
    if present and not shared:
        log.warning("The runs do not share their %s part, so the fusion has none.", part)
    return shared


def _mean(results: Sequence[RunFolder], part: str, like: RunFolder) -> pd.DataFrame:
    each = [
        result.probabilities(in_fixed_order(result.utterances(part)))[:, _class_order(result, like)]
        for result in results
    ]
    table = in_fixed_order(like.utterances(part))
    return table.assign(**like.target.predictions(np.mean(each, axis=0))).sort_index()


def _class_order(result: RunFolder, like: RunFolder) -> list[int]:
    """Where `result` has each of `like`'s classes, under the same name or one that means it."""
    own, wanted = result.classes, like.classes
    if set(own) != set(wanted):
        own, wanted = list(map(meaning, own)), list(map(meaning, wanted))
    require(
        sorted(own) == sorted(set(wanted)) and len(own) == len(wanted),
        f"{like.folder} and {result.folder} chose among different classes, so their "
        "probabilities cannot be averaged. Give both the same data.classes.",
    )
    return [own.index(name) for name in wanted]
