"""A run folder for predictions that no training here made: a fusion's, or a saved model's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from affect.report.page import write_report
from affect.runs.folder import FORMAT_VERSION, Result
from affect.runs.mlflow.store import Store
from affect.storage import exclusive
from affect.workflows.jobs.outputs import utterance_scores, write_result
from affect.workflows.jobs.run import claim
from affect.workflows.jobs.tracking import run_scores


def save_derived(
    folder: Path,
    classes: tuple[str, ...],
    parts: dict[str, pd.DataFrame],
    folds: Sequence[str],
    about: dict[str, Any],
) -> Result:
    by_fold = dict(list(parts["test"].groupby("fold")))
    scores = [{"fold": fold, **utterance_scores(by_fold[fold], classes, True)} for fold in folds]
    folder = folder.absolute()
    claim(folder, about["key"])
    with exclusive(folder):
        metrics = {"format_version": FORMAT_VERSION, **about, "folds": scores}
        result = write_result(folder, classes, parts, metrics)
        write_report(result)
    params = {"protocol": about["protocol"]}
    if "fused" in about:
        params["fused"] = ", ".join(about["fused"])
    files = sorted(folder.glob("[!.]*"))
    Store().log_files(about["data"], result.name, files, about["key"], run_scores(result), params)
    return result
