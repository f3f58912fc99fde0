"""MLflow: a parent run per experiment and a child per fold. Only the main process writes."""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from affect.errors import AffectError
from affect.results import Result
from affect.training.job import Job
from affect.training.module import Epoch
from affect.training.outputs import fold_metrics
from affect.training.provenance import code_version, digest, git_commit
from affect.training.run import Run

# Read when mlflow is imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

_SQLITE = "sqlite:///"
_FIT_TAGS = ("hardware", "devices", "trained_in")


class Store:
    def __init__(self) -> None:
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlruns/mlflow.db"
        self._artifacts: Path | None = None
        try:
            if uri.startswith(_SQLITE):
                database = Path(uri.removeprefix(_SQLITE)).absolute()
                database.parent.mkdir(parents=True, exist_ok=True)
                self._artifacts = database.parent / "artifacts"
                # Two processes that create the tables at once both fail.
                with FileLock(f"{database}.lock"):
                    self.client = MlflowClient(f"{_SQLITE}{database}")
            else:
                self.client = MlflowClient(uri)
                self.client.search_experiments(max_results=1)
        except MlflowException as error:
            raise AffectError(f"cannot use MLflow. Check MLFLOW_TRACKING_URI: {error}") from None

    def experiment(self, data_name: str) -> str:
        """Runs on the same data share an MLflow experiment, where they can be compared."""
        for attempt in count(1):
            # A deleted experiment keeps its name.
            name = data_name if attempt == 1 else f"{data_name} ({attempt})"
            found = self.client.get_experiment_by_name(name) or self._create(name)
            if found.lifecycle_stage == "active":
                break
        return str(found.experiment_id)

    def log_files(
        self,
        data_name: str,
        name: str,
        files: Sequence[Path],
        key: str,
        scores: Mapping[str, float],
        params: Mapping[str, str],
    ) -> None:
        """A run for what was derived from other runs. The same files and `key` are logged once."""
        experiment, key = self.experiment(data_name), digest([key, *map(str, files)])
        earlier = self.client.search_runs([experiment], f"tags.derived_key = '{key}'")
        if earlier and earlier[0].info.status == "FINISHED":
            return
        tags = {"derived_key": key, "mlflow.source.git.commit": git_commit()}
        run = earlier[0] if earlier else self.client.create_run(experiment, None, tags, name)
        pairs = [Param(*pair) for pair in params.items()]
        self.client.log_batch(run.info.run_id, _steps([scores], -1), pairs)
        for file in files:
            self.client.log_artifact(run.info.run_id, str(file))
        self.client.set_terminated(run.info.run_id)

    def _create(self, name: str) -> Any:
        location = self._artifacts.as_uri() if self._artifacts else None
        # The tag makes the dashboard open on training runs and not on its GenAI pages.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            self.client.create_experiment(name, location, tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        return self.client.get_experiment_by_name(name)


class RunLog:
    """A run that is opened again goes on in the MLflow runs that it already has."""

    def __init__(self, store: Store, run: Run) -> None:
        self._client, self._run = store.client, run
        self._experiment = store.experiment(run.plan.manifest.name)
        stored = self._client.search_runs(
            [self._experiment], f"tags.run_folder_id = '{run.id}'", max_results=50000
        )
        self._ids = {old.data.tags["part"]: old.info.run_id for old in stored}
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
        self._log_curves(part, job.history())
        summary = fold_metrics(job) if job in self._run.fold_jobs else job.summary()
        keys = ("uar", "wa", "loss", "kept_epoch", "seconds")
        self._log(part, {key: summary[key] for key in keys if key in summary}, summary)
        self._client.log_artifacts(self._ids[part], str(job.folder / "model"), "model")
        self._close(part, "FINISHED")

    def finish(self, result: Result) -> None:
        folds = result.metrics["folds"]
        # The folds' mean curves, as far as every fold got.
        mean_curves = [
            {key: sum(epoch[key] for epoch in same) / len(same) for key in _shared_keys(same)}
            for same in zip(*(fold["epochs"] for fold in folds), strict=False)
        ]
        self._log_curves("all", mean_curves)
        self._log("all", headline(result), folds[0])
        by_fold = [{"fold_uar": fold["uar"], "fold_wa": fold["wa"]} for fold in folds]
        self._client.log_batch(self._ids["all"], _steps(by_fold, 0))
        for path in sorted(result.folder.iterdir()):
            if path.name != "folds" and not path.name.startswith("."):
                self._client.log_artifact(self._ids["all"], str(path))
        self._close("all", "FINISHED")

    def abandon(self, status: str, job: Job | None = None) -> None:
        """Mark one job's run, or all that are still open, as FAILED or KILLED."""
        if job:
            self._start(job.folder.name)
        for part in [job.folder.name] if job else list(self._open):
            self._close(part, status)

    def _start(self, part: str) -> None:
        if part in self._open:
            return
        if part != "all":
            self._start("all")
        if part in self._ids:
            self._client.update_run(self._ids[part], "RUNNING")
            self._open[part] = len(self._client.get_metric_history(self._ids[part], "train_loss"))
        else:
            self._ids[part], self._open[part] = self._create(part), 0
        plan = self._run.plan
        settings = plan.experiment.with_data(plan.manifest.name).flat() | {
            "classes": ", ".join(plan.manifest.classes),
            "protocol": plan.split.protocol,
        }
        params = [Param(key, str(value)) for key, value in settings.items()]
        self._client.log_batch(self._ids[part], params=params)

    def _create(self, part: str) -> str:
        name = self._run.plan.experiment.name
        tags = {
            "run_folder_id": self._run.id,
            "run_folder": str(self._run.folder),
            "part": part,
            "data_fingerprint": self._run.plan.fingerprint,
            "code_version": code_version(),
            "mlflow.source.git.commit": git_commit(),
            "mlflow.source.name": "affect",
        }
        if part != "all":
            tags["mlflow.parentRunId"] = self._ids["all"]
            fold = next(job.data.fold for job in self._run.jobs if job.folder.name == part)
            name = f"{name} final model" if part == "final" else f"{name} fold {fold.name}"
        return str(self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id)

    def _log_curves(self, part: str, history: Sequence[Epoch]) -> None:
        self._start(part)
        if new := history[self._open[part] :]:
            self._client.log_batch(self._ids[part], _steps(new, self._open[part]))
            self._open[part] += len(new)

    def _log(self, part: str, scores: Mapping[str, float], fit: Mapping[str, Any]) -> None:
        tags = [RunTag(key, str(fit[key])) for key in _FIT_TAGS]
        self._client.log_batch(self._ids[part], _steps([scores], -1), tags=tags)

    def _close(self, part: str, status: str) -> None:
        self._client.set_terminated(self._ids[part], status)
        del self._open[part]
        if status == "FINISHED":
            self._finished.add(part)


def headline(result: Result) -> dict[str, float]:
    metrics = result.metrics
    scores = {key: metrics[key] for key in ("uar", "wa", "loss")}
    for key in ("uar", "wa"):
        scores[f"{key}_low"], scores[f"{key}_high"] = metrics[f"{key}_interval"]
    # By class number, since MLflow allows few characters in a name.
    for kind in ("precision", "recall"):
        scores |= {f"{kind}_{n}": v for n, v in enumerate(metrics[kind]) if v is not None}
    return scores


def _steps(rows: Sequence[Mapping[str, float]], after: int) -> list[Metric]:
    now = int(time.time() * 1000)
    return [
        Metric(key, value, now, step)
        for step, row in enumerate(rows, start=after + 1)
        for key, value in row.items()
    ]


def _shared_keys(epochs: Sequence[Epoch]) -> list[str]:
    return [key for key in epochs[0] if all(key in epoch for epoch in epochs)]
