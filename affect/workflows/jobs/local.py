"""Where jobs run: in this process, or in worker processes that stay alive between jobs."""

import os
import pickle
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import cloudpickle
import torch
from loky import BrokenProcessPool, ProcessPoolExecutor

from affect.errors import AffectError
from affect.processes import start_worker
from affect.workflows.jobs.job import Job

Outcome = tuple[Job, BaseException | None]
# Given jobs and the threads for each, yields every job as it ends, with its error if it failed.
Executor = Callable[[Sequence[Job], int], Generator[Outcome, None, None]]

_MOST_THREADS = 8
# Less training than this is over before workers have imported Lightning.
_FRAMES_WORTH_WORKERS = 3_000_000
_FRAMES_PER_JOB_OVERHEAD = 100_000


def threads_per_job(jobs: int) -> int:
    """Cores go to whole jobs first: these networks gain little from a second thread."""
    return min(max(torch.get_num_threads() // jobs, 1), _MOST_THREADS)


def run_locally(jobs: Sequence[Job], threads: int) -> Generator[Outcome, None, None]:
    hardware = [job.estimator.hardware() for job in jobs]
    # Workers on the CPU see no GPU, or each would say again why it cannot be used.
    slots = [{"CUDA_VISIBLE_DEVICES": ""}] * (torch.get_num_threads() // threads)
    if any(chosen.accelerator == "cuda" for chosen in hardware):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else map(str, range(torch.cuda.device_count()))
        # One worker each: a second on the same GPU only halves the speed of both.
        slots = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus][: len(slots)]
    slots = slots[: len(jobs)]
    work = sum(job.cost + _FRAMES_PER_JOB_OVERHEAD for job in jobs)
    shared = all(chosen.devices == 1 and chosen.accelerator != "mps" for chosen in hardware)
    if shared and len(slots) > 1 and work > _FRAMES_WORTH_WORKERS:
        return in_workers(jobs, threads, slots)
    return in_this_process(jobs, threads)


def in_this_process(jobs: Sequence[Job], threads: int) -> Generator[Outcome, None, None]:
    for job in jobs:
        try:
            job.run(threads)
        except Exception as error:
            yield job, error
        else:
            yield job, None


def in_workers(
    jobs: Sequence[Job], threads: int, slots: Sequence[dict[str, str]]
) -> Generator[Outcome, None, None]:
    """A pool per worker, so that each has its own GPU and a crash takes only its own job."""

    def start(slot: int) -> ProcessPoolExecutor:
        env = slots[slot] | {"OMP_NUM_THREADS": str(threads)}
        return ProcessPoolExecutor(1, initializer=start_worker, initargs=(os.getpid(),), env=env)

    pools, waiting = [start(slot) for slot in range(len(slots))], iter(jobs)
    running: dict[Future[None], tuple[Job, int]] = {}

    def feed(slot: int) -> None:
        if job := next(waiting, None):
            # Pickled now: the pool's own thread would do it while the caller caches in the plan.
            running[pools[slot].submit(_run_pickled, cloudpickle.dumps(job), threads)] = job, slot

    try:
        for slot in range(len(pools)):
            feed(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, slot), error = running.pop(future), future.exception()
                if isinstance(error, BrokenProcessPool):
                    pools[slot] = start(slot)
                    error = AffectError("its process died, perhaps for lack of memory")
                feed(slot)
                yield job, error
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _run_pickled(job: bytes, threads: int) -> None:
    pickle.loads(job).run(threads)
