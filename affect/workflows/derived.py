"""The run folder of a fusion or an evaluation, which trains nothing."""

from collections.abc import Iterable

import pandas as pd

from affect.report.page import write_report
from affect.runs.folder import RunFolder
from affect.runs.metrics import About
from affect.runs.mlflow.metric_names import run_scores
from affect.runs.mlflow.store import Store
from affect.scoring.targets import Target


def save_derived(
    out: RunFolder,
    target: Target,
    parts: dict[str, pd.DataFrame],
    folds: Iterable[str],
    about: About,
) -> RunFolder:
    out.claim(about["key"])
    with out.lock():
        write_report(result := out.write(target, parts, {name: {} for name in folds}, about))
    params = {"protocol": about["protocol"]}
    if "fused" in about:
        params["fused"] = ", ".join(about["fused"])
    files, scores = result.shared_files, run_scores(result)
    Store().log_files(about["data"], result.name, files, about["key"], scores, params)
    return result
