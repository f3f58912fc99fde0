"""Finished jobs -> metrics.json, predictions.csv and the run's model."""

import io
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from affect.data.manifest import UNLABELLED, VOTES, Manifest
from affect.data.splits import validates_on_devel
from affect.data.windows import Indices
from affect.errors import AffectError
from affect.features.base import Frames
from affect.features.extraction import channel_number
from affect.models.fingerprints import HEARD
from affect.models.folder import load_model
from affect.runs.folder import FORMAT_VERSION, METRICS, UTTERANCES, Result
from affect.runs.provenance import code_version, git_commit, package_digest
from affect.scoring.intervals import Outcomes
from affect.scoring.metrics import score
from affect.storage import write_json, write_text
from affect.storage.checksums import check_files, digest, file_sums, write_checked_json
from affect.text.csv_output import write_csv
from affect.workflows.jobs.job import Job
from affect.workflows.jobs.run import Run

_COLUMNS = ["file", "channel", "start", "end", "speaker", "fold", "label", "prediction"]


def outputs_are_current(run: Run) -> bool:
    """Whether the run's files are all whole, and were written from these jobs by this code."""
    try:
        metrics = Result.load(run.folder).metrics
        check_files(run.folder, metrics["files"])
        if run.model_job:
            load_model(run.folder)
            check_files(run.folder, file_sums(run.model_job.folder, [f"model/{HEARD}"]))
        report = (run.folder / "report.html").read_bytes()
    except (AffectError, OSError, ValueError, KeyError):
        return False
    return report.rstrip().endswith(b"</html>") and metrics.get("written_from") == _origin(run)


def _origin(run: Run) -> str:
    return digest([package_digest(), [job.summary() for job in run.jobs]])


def write_outputs(run: Run) -> Result:
    manifest, first = run.plan.manifest, run.jobs[0]
    tests = [_utterances(job, "test", job.fold.test) for job in run.fold_jobs]
    parts = {"test": pd.concat(tests).sort_index()}
    if validates_on_devel(manifest, first.fold):
        parts["development"] = _utterances(first, "validation", first.fold.validation)
    unlabelled = np.flatnonzero(manifest.targets() == UNLABELLED)
    if len(unlabelled) and run.model_job:
        parts["unlabelled"] = _utterances(run.model_job, "unlabelled", unlabelled)
    if run.model_job:
        shutil.copytree(run.model_job.folder / "model", run.folder / "model", dirs_exist_ok=True)

    metrics = {
        "format_version": FORMAT_VERSION,
        "experiment": run.plan.experiment.name,
        "data": manifest.name,
        "seed": run.plan.experiment.seed,
        "protocol": run.plan.split.protocol,
        "slices": visible_slices(manifest),
        "key": run.plan.key,
        "data_fingerprint": run.plan.fingerprint,
        "written_from": _origin(run),
        "code_version": code_version(),
        "git_commit": git_commit(),
        "folds": [fold_metrics(job) for job in run.fold_jobs],
    }
    return write_result(run.folder, manifest.classes, parts, metrics)


def write_result(
    folder: Path, classes: tuple[str, ...], parts: dict[str, pd.DataFrame], about: dict[str, Any]
) -> Result:
    """metrics.json comes last, and marks the run as finished."""
    files = [UTTERANCES]
    for part, name in (("test", "predictions.csv"), ("unlabelled", "blind_predictions.csv")):
        if part in parts:
            text, columns = io.StringIO(), _COLUMNS + [f"p_{name}" for name in classes]
            write_csv(text, columns, _with_whole_channels(parts[part][columns]))
            write_text(folder / name, text.getvalue())
            files.append(name)
    stored = {
        part: table.astype(object).where(table.notna(), None).to_dict("list")
        for part, table in parts.items()
    }
    write_json(folder / UTTERANCES, stored, indent=None)
    metrics = utterance_scores(parts["test"], classes) | {"classes": list(classes)}
    if "development" in parts:
        metrics["development"] = utterance_scores(parts["development"], classes)
    write_checked_json(folder / METRICS, metrics | about | {"files": file_sums(folder, files)})
    return Result.load(folder)


def _with_whole_channels(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    return (row | {"channel": channel_number(row["channel"])} for row in table.to_dict("records"))


def utterance_scores(
    table: pd.DataFrame, classes: tuple[str, ...], fold: bool = False
) -> dict[str, Any]:
    probabilities = torch.tensor(table[[f"p_{name}" for name in classes]].to_numpy(np.float32))
    labels = torch.tensor(pd.Index(classes).get_indexer(pd.Index(table["label"])))
    outcomes = Outcomes.of(table).as_subgroup() if fold else Outcomes.of(table)
    uar, wa = outcomes.uar(), outcomes.wa()
    return asdict(score(probabilities, labels)) | {
        # The same scores, without torchmetrics' rounding to float32.
        "uar": uar.value,
        "wa": wa.value,
        "uar_interval": [uar.low, uar.high],
        "wa_interval": [wa.low, wa.high],
        "resampled": uar.resampled,
        "utterances": len(table),
        "speakers": len(set(table["speaker"]) - {""}),
    }


def fold_metrics(job: Job) -> dict[str, Any]:
    manifest, fold = job.plan.manifest, job.fold
    speakers = {
        f"{part}_speakers": sorted(set(manifest.column("speaker")[getattr(fold, part)]) - {""})
        for part in ("train", "validation", "test")
    }
    return {
        "fold": fold.name,
        **utterance_scores(_utterances(job, "test", fold.test), manifest.classes, fold=True),
        **job.summary(),
        **speakers,
        "epochs": job.history(),
    }


def _utterances(job: Job, part: str, rows: Indices) -> pd.DataFrame:
    corpus, probabilities = job.plan.corpus, job.probabilities(part).numpy()
    return utterance_table(corpus.manifest, corpus.keys, rows, job.fold.name, probabilities)


def visible_slices(manifest: Manifest) -> list[str]:
    own_columns = {"audio_key", "prediction", *(f"p_{name}" for name in manifest.classes)}
    return [name for name in manifest.slices if name not in own_columns]


def utterance_table(
    manifest: Manifest, keys: Sequence[str], rows: Indices, fold: str, probabilities: Frames
) -> pd.DataFrame:
    table = manifest.table.iloc[rows]
    return table.loc[:, ~table.columns.str.startswith(VOTES)].assign(
        audio_key=[keys[row] for row in rows],
        fold=fold,
        prediction=np.array(manifest.classes)[probabilities.argmax(axis=1)],
        **{f"p_{name}": probabilities[:, i].tolist() for i, name in enumerate(manifest.classes)},
    )
