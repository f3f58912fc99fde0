"""MLflow: a parent run per experiment and a child per fold. Only the main process writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from affect.results import Result
from affect.training.job import Job
from affect.training.module import Epoch
from affect.training.outputs import fold_metrics
from affect.training.provenance import code_version, git_commit
from affect.training.run import Run
from affect.training.store import Store

_FIT_TAGS = ("hardware", "devices", "trained_in")


class RunLog:
    """A run that is opened again goes on in the MLflow runs that it already has."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._client, self._run = store, store.client, run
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
        if not self._client.get_metric_history(self._ids["all"], "fold_uar"):
            self._store.log(self._ids["all"], by_fold, first_step=1)
            self._store.log(self._ids["all"], _by_class(result), first_step=1)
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
        self._finished.discard(part)
        if part in self._ids:
            self._client.update_run(self._ids[part], "RUNNING")
            self._open[part] = max(
                len(self._client.get_metric_history(self._ids[part], curve))
                for curve in ("train_loss", "val_loss")
            )
        else:
            self._ids[part], self._open[part] = self._create(part), 0
        plan = self._run.plan
        settings = plan.experiment.settings() | {
            "data.path": plan.manifest.name,
            "classes": ", ".join(plan.manifest.classes),
            "protocol": plan.split.protocol,
        }
        self._store.log(self._ids[part], params=settings)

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
            self._store.log(self._ids[part], new, first_step=self._open[part] + 1)
            self._open[part] += len(new)

    def _log(self, part: str, scores: Mapping[str, float], fit: Mapping[str, Any]) -> None:
        self._store.log(self._ids[part], [scores], tags={key: fit[key] for key in _FIT_TAGS})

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
    return scores


def _by_class(result: Result) -> list[dict[str, float]]:
    """A step per class, since a chart for each would bury the curves."""
    pairs = zip(result.metrics["precision"], result.metrics["recall"], strict=True)
    return [{} if r is None else {"class_precision": p, "class_recall": r} for p, r in pairs]


def _shared_keys(epochs: Sequence[Epoch]) -> list[str]:
    return [key for key in epochs[0] if all(key in epoch for epoch in epochs)]
