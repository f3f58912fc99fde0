"""MLflow: a parent run per experiment and a child per fold. Only the main process writes."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from affect.runs.folder import RunFolder
from affect.runs.mlflow.metric_names import run_scores
from affect.runs.mlflow.store import Store
from affect.runs.provenance import code_version
from affect.workflows.jobs.job import SUMMARY, Job
from affect.workflows.jobs.run import Run

Epoch = dict[str, float]

_FIT_TAGS = ("hardware", "devices", "trained_in")


class RunLog:
    """A run that is opened again goes on in the MLflow runs that it already has."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._client, self._run = store, store.client, run
        self._opened_ms = _milliseconds(time.time())
        self._experiment = store.experiment(run.plan.manifest.name)
        stored = self._client.search_runs(
            [self._experiment], f"tags.run_folder_id = '{run.id}'", max_results=50000
        )
        self._infos = {old.data.tags["part"]: old.info for old in stored}
        self._finished = {old.data.tags["part"] for old in stored if old.info.status == "FINISHED"}
        self._open: dict[str, int] = {}  # part -> epochs logged

    @property
    def complete(self) -> bool:
        return {"all", *(job.folder.name for job in self._run.jobs)} <= self._finished

    def log_epochs(self, job: Job) -> None:
        if history := job.history():
            self._log_curves(job.folder.name, history)

    def finish_job(self, job: Job) -> None:
        part = job.folder.name
        if part in self._finished:
            return
        fitting = job.fitting()
        scores: dict[str, Any] = {**fitting, **fitting.get("solved", {})}
        if job in self._run.fold_jobs:
            scores |= job.plan.target.score(job.utterances("test"), subgroup=True)
        # A run's duration is its fit's, however long after the fit it is logged.
        duration_ms = _milliseconds(fitting["seconds"])
        ended_ms = _milliseconds((job.folder / SUMMARY).stat().st_mtime)
        self._start(part, ended_ms - duration_ms)
        self._log_curves(part, fitting["epochs"])
        keys = ("uar", "wa", "loss", "kept_epoch", "seconds", *fitting.get("solved", {}))
        self._log(part, {key: scores[key] for key in keys if key in scores}, fitting)
        self._store.upload(self._infos[part], [job.folder / "model"])
        self._close(part, "FINISHED", self._infos[part].start_time + duration_ms)

    def finish(self, result: RunFolder) -> None:
        folds = result.metrics["folds"]
        # The folds' mean curves, as far as every fold got.
        mean_curves = [
            {key: sum(epoch[key] for epoch in same) / len(same) for key in _shared_keys(same)}
            for same in zip(*(fold["epochs"] for fold in folds), strict=False)
        ]
        self._log_curves("all", mean_curves)
        self._log("all", run_scores(result), folds[0])
        self._store.upload(self._infos["all"], result.shared_files)
        self._close("all", "FINISHED")

    def abandon(self, status: str, job: Job | None = None) -> None:
        """Mark one job's run, or all that are still open, as FAILED or KILLED."""
        if job:
            self._start(job.folder.name)
        for part in [job.folder.name] if job else list(self._open):
            self._close(part, status)

    def _start(self, part: str, start_ms: int | None = None) -> None:
        if part in self._open:
            return
        if part != "all":
            self._start("all", self._opened_ms)
        self._finished.discard(part)
        if part in self._infos:
            self._client.update_run(self._infos[part].run_id, "RUNNING")
            self._open[part] = max(
                len(self._client.get_metric_history(self._infos[part].run_id, curve))
                for curve in ("train_loss", "val_loss")
            )
        else:
            self._create(part, start_ms)
            self._open[part] = 0
        plan = self._run.plan
        settings = plan.experiment.settings() | {
            "data.path": plan.manifest.name,
            "classes": ", ".join(plan.manifest.classes),
            "protocol": plan.split.protocol,
        }
        self._store.log(self._infos[part].run_id, params=settings)

    def _create(self, part: str, start_ms: int | None) -> None:
        tags = {
            "run_folder_id": self._run.id,
            "run_folder": str(self._run.out.folder),
            "part": part,
            "data_fingerprint": self._run.plan.inspection.data_fingerprint,
            "code_version": code_version(),
        }
        if part == "all":
            name = self._store.unused_name(self._experiment, self._run.plan.experiment.name)
        else:
            parent = self._infos["all"]
            tags["mlflow.parentRunId"] = parent.run_id
            fold = next(job.fold for job in self._run.jobs if job.folder.name == part)
            fit = "final model" if part == "final" else f"fold {fold.name}"
            name = f"{parent.run_name} {fit}"
        self._infos[part] = self._store.create_run(self._experiment, name, tags, start_ms)

    def _log_curves(self, part: str, history: Sequence[Epoch]) -> None:
        self._start(part)
        if new := history[self._open[part] :]:
            self._store.log(self._infos[part].run_id, new, first_step=self._open[part] + 1)
            self._open[part] += len(new)

    def _log(self, part: str, scores: Mapping[str, float], fit: Mapping[str, Any]) -> None:
        self._store.log(
            self._infos[part].run_id, [scores], tags={key: fit[key] for key in _FIT_TAGS}
        )

    def _close(self, part: str, status: str, end_ms: int | None = None) -> None:
        self._client.set_terminated(self._infos[part].run_id, status, end_ms)
        del self._open[part]
        if status == "FINISHED":
            self._finished.add(part)


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _shared_keys(epochs: Sequence[Epoch]) -> list[str]:
    return [key for key in epochs[0] if all(key in epoch for epoch in epochs)]
