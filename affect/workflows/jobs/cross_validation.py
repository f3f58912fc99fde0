"""Drive runs to their end: hand out the jobs, show progress, log and write the results."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from tqdm import tqdm

from affect.errors import AffectError
from affect.runs.folder import RunFolder
from affect.runs.mlflow.store import Store, store_errors
from affect.workflows.jobs.job import Job
from affect.workflows.jobs.local import Executor, run_locally, threads_per_job
from affect.workflows.jobs.run import Run
from affect.workflows.jobs.tracking import RunLog

_PROGRESS_SECONDS = 1.0
_PROGRESS_TICKS_PER_LOG = 10


@store_errors()
def cross_validate(
    runs: Sequence[Run],
    executor: Executor = run_locally,
    keep_going: bool = False,
) -> dict[Run, RunFolder | BaseException]:
    """Do the jobs that are missing, and give each run's result or its first error."""
    progress = _Progress(runs)
    jobs = [job for run in runs for job in run.jobs]
    missing = []
    try:
        for job in jobs:
            if job.done:
                progress.ended(job, None)
            else:
                missing.append(job)
        if missing:
            # Counting all jobs, so that the threads, and thus the results, outlast a restart.
            outcomes = executor(missing, threads_per_job(len(jobs)))
            with progress.watching(missing), closing(outcomes):
                for job, error in outcomes:
                    progress.ended(job, error)
                    if error and not keep_going:
                        raise error
    except BaseException as stop:
        progress.abandon("FAILED" if isinstance(stop, Exception) else "KILLED")
        raise
    progress.abandon("FAILED")
    return {run: progress.results[run] for run in runs}


class _Progress:
    """Follows the jobs' folders, so it works the same wherever the jobs run."""

    def __init__(self, runs: Sequence[Run]) -> None:
        store = Store()
        self.results: dict[Run, RunFolder | BaseException] = {}
        self._logs = {run: RunLog(store, run) for run in runs}
        self._unfinished = {job: run for run in runs for job in run.jobs}
        self._lock = threading.Lock()

    def ended(self, job: Job, error: BaseException | None) -> None:
        with self._lock:
            run = self._unfinished.pop(job)
            run_log = self._logs[run]
            if error:
                self.results.setdefault(run, error)
                run_log.abandon("FAILED", job)
                return
            run_log.finish_job(job)
            if run in self.results or any(other in self._unfinished for other in run.jobs):
                return
            if run_log.complete and run.is_written():
                self.results[run] = RunFolder.load(run.out.folder)
                return
            self.results[run] = result = run.write()
            run_log.finish(result)

    def abandon(self, status: str) -> None:
        for run_log in self._logs.values():
            run_log.abandon(status)

    @contextmanager
    def watching(self, jobs: Sequence[Job]) -> Iterator[None]:
        # By cost, so that the time left holds when jobs differ in size.
        total = sum(job.cost for job in jobs)
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
        bar = tqdm(total=total, desc="training", bar_format=layout, smoothing=0)
        stop = threading.Event()

        def show(log_curves: bool) -> None:
            with self._lock:
                going = [job for job in jobs if job in self._unfinished]
                left = sum(
                    job.cost * (1 - len(job.history()) / job.plan.experiment.trainer.max_epochs)
                    for job in going
                )
                for job in going if log_curves else []:
                    self._logs[self._unfinished[job]].log_epochs(job)
            bar.desc = f"training, {len(jobs) - len(going)} of {len(jobs)} fits done"
            bar.update(total - left - bar.n)

        def follow() -> None:
            ticks = 0
            while not stop.wait(_PROGRESS_SECONDS):
                ticks += 1
                # A store that fails is reported once, when the job's end is logged.
                with suppress(AffectError), store_errors():
                    show(ticks % _PROGRESS_TICKS_PER_LOG == 0)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
            show(False)
        finally:
            stop.set()
            follower.join()
            bar.close()
