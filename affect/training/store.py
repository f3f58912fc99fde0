"""The MLflow store, and the only import of mlflow."""

import logging
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from affect.errors import AffectError
from affect.storage import replacing
from affect.training.provenance import digest, git_commit

# Read when mlflow is imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

SQLITE = "sqlite:///"


def _create_database(database: Path) -> None:
    """Elsewhere first: MLflow cannot open one whose making was cut short."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, replacing(database) as draft:
        MlflowClient(f"{SQLITE}{scratch}/mlflow.db")
        shutil.copyfile(Path(scratch, "mlflow.db"), draft)


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise AffectError(
            f"cannot use MLflow. Check MLFLOW_TRACKING_URI and the room on its disk: {reason}"
        ) from None


class Store:
    @store_errors()
    def __init__(self) -> None:
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlruns/mlflow.db"
        self._artifacts: Path | None = None
        if uri.startswith(SQLITE):
            database = Path(uri.removeprefix(SQLITE)).absolute()
            database.parent.mkdir(parents=True, exist_ok=True)
            self._artifacts = database.parent / "artifacts"
            # Two processes that create the tables at once both fail.
            with FileLock(f"{database}.lock"):
                if not database.exists():
                    _create_database(database)
                self.client = MlflowClient(f"{SQLITE}{database}")
        else:
            self.client = MlflowClient(uri)
            self.client.search_experiments(max_results=1)

    def experiment(self, data_name: str) -> str:
        """Runs on the same data share an MLflow experiment, where they can be compared."""
        for attempt in count(1):
            # A deleted experiment keeps its name.
            name = data_name if attempt == 1 else f"{data_name} ({attempt})"
            found = self.client.get_experiment_by_name(name) or self._create(name)
            if found.lifecycle_stage == "active":
                break
        return str(found.experiment_id)

    def log(
        self,
        run_id: str,
        steps: Sequence[Mapping[str, float]] = (),
        first_step: int = 0,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """In one write, which is a hundred times faster than one for each value."""
        now = int(time.time() * 1000)
        metrics = [
            Metric(key, value, now, step)
            for step, values in enumerate(steps, first_step)
            for key, value in values.items()
        ]
        self.client.log_batch(
            run_id,
            metrics,
            [Param(key, str(value)) for key, value in (params or {}).items()],
            [RunTag(key, str(value)) for key, value in (tags or {}).items()],
        )

    @store_errors()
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
        self.log(run.info.run_id, [scores], params=params)
        for file in files:
            self.client.log_artifact(run.info.run_id, str(file))
        self.client.set_terminated(run.info.run_id)

    def _create(self, name: str) -> Any:
        location = self._artifacts.as_uri() if self._artifacts else None
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            self.client.create_experiment(name, location, tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        return self.client.get_experiment_by_name(name)
