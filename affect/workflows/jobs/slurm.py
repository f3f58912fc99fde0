"""Run jobs as a Slurm array. Nodes write to the jobs' folders and never to MLflow."""

import os
import shutil
import subprocess
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from operator import methodcaller
from pathlib import Path
from typing import Any, Protocol, TypeVar

from affect.config import require
from affect.errors import AffectError

_POLL_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 15.0
# Slurm's default MaxArraySize is 1001.
_JOBS_PER_ARRAY = 1000
# Prefixes of the variables that say how to reach the cluster, and of the user's sbatch defaults.
_NOT_THE_ALLOCATIONS = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_SACK_", "SBATCH_")


class Work(Protocol):
    """What a node can do: a fit, or a share of many calls. It reports through its files alone."""

    @property
    def done(self) -> bool: ...

    def run(self, threads: int) -> None: ...


Job = TypeVar("Job", bound=Work)


@dataclass(frozen=True)
class SlurmConfig:
    """What each job asks for."""

    partition: str | None = None
    account: str | None = None
    minutes: int = 240
    memory_gb: int = 4
    gpus: int = 0
    parallel: int = 64


@dataclass(frozen=True)
class SlurmExecutor:
    config: SlurmConfig
    logs: Path

    @staticmethod
    def require_slurm() -> None:
        require(bool(find_spec("submitit")), "--slurm needs submitit: install affect's slurm extra")
        require(bool(shutil.which("sbatch")), "--slurm needs Slurm, but there is no sbatch on PATH")

    def __call__(
        self, jobs: Sequence[Job], threads: int
    ) -> Generator[tuple[Job, BaseException | None], None, None]:
        waiting: dict[Job, Any] = {}
        try:
            for first in range(0, len(jobs), _JOBS_PER_ARRAY):
                chunk = jobs[first : first + _JOBS_PER_ARRAY]
                waiting.update(zip(chunk, self._submit(chunk, threads), strict=True))
            asked, lost = time.monotonic(), set[Job]()
            while waiting:
                time.sleep(_POLL_SECONDS)
                given_up = set[Job]()
                if time.monotonic() - asked > _QUEUE_POLL_SECONDS:
                    # A job is lost once two polls in a row miss it, since a shared disk may lag.
                    gone = _left_the_queue(waiting)
                    asked, lost, given_up = time.monotonic(), gone, gone & lost
                for job, task in list(waiting.items()):
                    if job.done or job in given_up or task.paths.result_pickle.exists():
                        del waiting[job]
                        failure = f"Slurm job {task.job_id} failed: see {task.paths.stderr}"
                        yield job, None if job.done else AffectError(failure)
        finally:
            if waiting:
                _ask_slurm("scancel", *(task.job_id for task in waiting.values()))

    def _submit(self, jobs: Sequence[Job], threads: int) -> list[Any]:
        import submitit

        config = self.config
        executor = submitit.SlurmExecutor(self.logs)
        options = {
            "job_name": "affect",
            "partition": config.partition,
            "account": config.account,
            "time": config.minutes,
            "mem": f"{config.memory_gb}G",
            "gpus_per_node": config.gpus or None,
            "cpus_per_task": threads,
            "array_parallelism": config.parallel,
        }
        executor.update_parameters(**{key: v for key, v in options.items() if v is not None})
        try:
            with _outside_the_allocation():
                return executor.map_array(methodcaller("run", threads), jobs)
        except submitit.core.utils.FailedJobError as error:
            raise AffectError(f"Slurm refused the jobs: {str(error).strip()}") from None


@contextmanager
def _outside_the_allocation() -> Iterator[None]:
    """Hide the variables of the job that this command runs in, which new jobs would inherit."""
    from submitit.helpers import clean_env

    if "SLURM_JOB_ID" not in os.environ:
        yield
        return
    kept = {name: os.environ[name] for name in os.environ if name.startswith(_NOT_THE_ALLOCATIONS)}
    with clean_env(extra_names=["CUDA_VISIBLE_DEVICES"]):
        os.environ.update(kept)
        yield


def _ask_slurm(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Without the user's filters, such as SQUEUE_PARTITION, which would leave out our jobs."""
    filters = f"{program.upper()}_"
    env = {name: value for name, value in os.environ.items() if not name.startswith(filters)}
    command = [program, *arguments]
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False)


def _left_the_queue(tasks: dict[Job, Any]) -> set[Job]:
    """From squeue, as sacct answers only where the cluster keeps accounts."""
    # --all includes hidden partitions.
    queue = _ask_slurm("squeue", "--me", "--all", "--array", "--noheader", "--format=%i")
    queued = set(queue.stdout.split())
    return {
        job for job, task in tasks.items() if not queue.returncode and task.job_id not in queued
    }
