"""The MLflow store: where it is, whether it can be written, and the calls that write to it."""

import logging
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunInfo, RunTag, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy import URL, make_url
from sqlalchemy.exc import SQLAlchemyError

from affect.data.loading import DataConfig, read_corpus
from affect.errors import AffectError
from affect.runs.mlflow.store_upkeep import ARTIFACTS, KIND_TAG, bring_up_to_date
from affect.runs.provenance import code_version, git_commit
from affect.storage import replacing
from affect.storage.checksums import digest

os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

# A search for the runs that are not another run's fold or final model.
WHOLE_RUNS = "tags.mlflow.parentRunId IS NULL"
_RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
_STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error)


def check_store(data: DataConfig) -> None:
    """Refuse now, before any long work, if a run on this data could not be logged."""
    store = Store()
    if root := store.only_artifact_root():
        store.check_artifact_root(root)
    else:
        # The root is the experiment's, which is named after the data.
        store.experiment(_data_name(data))


def _data_name(data: DataConfig) -> str:
    """Without the reader's warnings, which the run itself gives."""
    logger = logging.getLogger("affect")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        return read_corpus(data).name
    finally:
        logger.setLevel(level)


@contextmanager
def store_errors(*others: type[Exception]) -> Iterator[None]:
    kinds: tuple[type[Exception], ...] = (*_STORE_ERRORS, *others)
    try:
        yield
    except kinds as error:
        raise AffectError(
            "cannot use MLflow. Check MLFLOW_TRACKING_URI (by default the file mlruns/mlflow.db) "
            f"and the room on its disk: {_reason(error)}"
        ) from None


def local_database() -> Path | None:
    """The store's SQLite file, which may not exist yet. None for a server or another database."""
    url = _sqlite_url()
    return Path(url.database or "").absolute() if url else None


def _sqlite_url() -> URL | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlruns/mlflow.db"
    return make_url(uri) if uri.startswith("sqlite:///") else None


def _address(database: Path) -> str:
    """With the characters escaped that are URL syntax, such as `%` and `?`."""
    return (_sqlite_url() or URL.create("sqlite")).set(database=str(database)).render_as_string()


def _open_database(database: Path) -> MlflowClient:
    database.parent.mkdir(parents=True, exist_ok=True)
    # Two processes that create the tables at once both fail.
    with FileLock(f"{database}.lock"):
        if not database.exists():
            _create_database(database)
        client = MlflowClient(_address(database))
        bring_up_to_date(database)
    return client


def _create_database(database: Path) -> None:
    """Made in a scratch folder and then moved, as MLflow cannot open a half-made one."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, replacing(database) as draft:
        MlflowClient(_address(Path(scratch, "mlflow.db")))
        shutil.copyfile(Path(scratch, "mlflow.db"), draft)


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def _one_retry() -> Iterator[None]:
    """MLflow retries for minutes, which suits the end of a run but not a check at its start."""
    if _RETRIES in os.environ:
        yield
        return
    os.environ[_RETRIES] = "1"
    try:
        yield
    finally:
        del os.environ[_RETRIES]


class Store:
    # A database's driver may be missing.
    @store_errors(OSError, ImportError)
    def __init__(self) -> None:
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self._experiments: dict[str, str] = {}
        self.artifact_root: str | None = None
        if database := local_database():
            self.client = _open_database(database)
            self.artifact_root = (database.parent / ARTIFACTS).as_uri()
        else:
            self.client = MlflowClient(os.environ["MLFLOW_TRACKING_URI"])

    @store_errors()
    @_one_retry()
    def experiment(self, data_name: str) -> str:
        """Runs on the same data share an MLflow experiment. It is checked to take writes."""
        if data_name in self._experiments:
            return self._experiments[data_name]
        # A deleted experiment keeps its name.
        for name in _numbered(data_name):
            found = self.client.get_experiment_by_name(name) or self._create(name)
            if found.lifecycle_stage == "active":
                break
        self.client.set_experiment_tag(found.experiment_id, "code_version", code_version())
        self.check_artifact_root(found.artifact_location)
        self._experiments[data_name] = found.experiment_id
        return str(found.experiment_id)

    @store_errors()
    def only_artifact_root(self) -> str | None:
        """The folder beside a SQLite file, if every experiment keeps its files there."""
        if self.artifact_root is None:
            return None
        experiments = self.client.search_experiments(filter_string="name != 'Default'")
        same = all(found.artifact_location == self.artifact_root for found in experiments)
        return self.artifact_root if same else None

    def check_artifact_root(self, root: str) -> None:
        with TemporaryDirectory() as scratch, self._artifacts(root) as artifacts:
            probe = Path(scratch, f"write-check-{uuid4().hex}")
            probe.touch()
            artifacts.log_artifact(str(probe))
            # Logging needs no right to delete.
            with suppress(Exception):
                artifacts.delete_artifacts(probe.name)

    def create_run(
        self, experiment: str, name: str, tags: dict[str, str], start_ms: int | None = None
    ) -> RunInfo:
        tags = tags | {"mlflow.source.git.commit": git_commit(), "mlflow.source.name": "affect"}
        return self.client.create_run(experiment, start_ms, tags, name).info

    def unused_name(self, experiment: str, name: str) -> str:
        """`name`, numbered if another of the experiment's runs has it."""
        # In a LIKE pattern `_` is any character, so that the user's text needs no quoting.
        pattern = re.sub(r"\W", "_", name)
        similar = f"{WHOLE_RUNS} and run_name LIKE '{pattern}%'"
        runs = self.client.search_runs([experiment], similar, ViewType.ALL, max_results=50000)
        taken = {run.info.run_name for run in runs}
        return next(free for free in _numbered(name) if free not in taken)

    def upload(self, run: RunInfo, paths: Iterable[Path]) -> None:
        """Files and folders, each under its own name."""
        # Not through the client, which remembers where a run was before its store was copied.
        with self._artifacts(run.artifact_uri) as artifacts:
            for path in paths:
                if path.is_dir():
                    artifacts.log_artifacts(str(path), path.name)
                else:
                    artifacts.log_artifact(str(path))

    def log(
        self,
        run_id: str,
        steps: Sequence[Mapping[str, float]] = (),
        first_step: int = 0,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """Metrics, parameters and tags in one write: a hundred times faster than one by one."""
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
        if earlier:
            run = earlier[0].info
        else:
            name = self.unused_name(experiment, name)
            run = self.create_run(experiment, name, {"derived_key": key})
        self.log(run.run_id, [scores], params=params)
        self.upload(run, files)
        self.client.set_terminated(run.run_id)

    def _create(self, name: str) -> Any:
        try:
            self.client.create_experiment(name, self.artifact_root, dict([KIND_TAG]))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        return self.client.get_experiment_by_name(name)

    @contextmanager
    def _artifacts(self, uri: str) -> Iterator[Any]:
        try:
            yield get_artifact_repository(uri, self.client.tracking_uri)
        except Exception as error:  # each kind of storage raises its own library's errors
            if isinstance(error, ImportError):
                fix = "Install the missing package"
            elif self.artifact_root:
                fix = "Make it writable, with room on its disk"
            else:
                variables = "MLFLOW_ARTIFACTS_DESTINATION and MLFLOW_DEFAULT_ARTIFACT_ROOT"
                fix = f"Check the server's {variables}"
            raise AffectError(
                f"cannot use MLflow's artifact root {uri}: {_reason(error)}. "
                f"{fix}, or set MLFLOW_TRACKING_URI to another store."
            ) from None


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} ({number})" for number in count(2))
