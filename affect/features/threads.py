"""Work on many recordings at once, beside the caller's own threads and forks."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

FILES_PER_TASK = 24
_SHORT_FILE_BYTES = 400_000
_OMP_PAUSE_SOFT = 1


def fork_safe_lock() -> threading.Lock:
    """A lock for the life of the process. A fork waits for it, so no child inherits it locked."""
    lock = threading.Lock()
    if sys.platform != "win32":
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


def _stop_openmp_pool() -> None:
    """Stop this thread's OpenMP workers. Its next parallel operation starts new ones.

    A forked child has no such workers, and GNU OpenMP would wait for them for ever.
    """
    if pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None):
        pause(_OMP_PAUSE_SOFT)


if sys.platform == "linux":
    os.register_at_fork(before=_stop_openmp_pool)

_SETTING_THREADS = fork_safe_lock()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run torch on `count` threads in the calling thread. Other threads keep their own count."""
    before = _thread_count()
    _set_thread_count(count)
    try:
        yield
    finally:
        _set_thread_count(before)


def _thread_count() -> int:
    with _SETTING_THREADS:
        return torch.get_num_threads()


def _set_thread_count(count: int) -> None:
    """Set the calling thread's count alone.

    torch also makes it the default for new threads, so a spare thread puts the default back.
    """
    if _thread_count() == count:
        return
    with _SETTING_THREADS, ThreadPoolExecutor(1) as spare:
        default = spare.submit(torch.get_num_threads).result()
        torch.set_num_threads(count)
        spare.submit(torch.set_num_threads, default).result()


def share_out(files: Sequence[str], most: int, shrink: bool = True) -> Iterator[list[str]]:
    """Tasks of up to `most` short files. They may shrink at the end, so cores finish together."""
    cores, task, size = _thread_count(), [], 0
    for left, file in zip(range(len(files), 0, -1), files, strict=True):
        task.append(file)
        size += os.path.getsize(file) if os.path.isfile(file) else 0
        enough = min(most, left / (2 * cores)) if shrink else most
        if len(task) >= enough or size >= most * _SHORT_FILE_BYTES or left == 1:
            yield task
            task, size = [], 0


def map_on_all_cores(
    work: Callable[[Item], Iterable[Result]], tasks: Iterable[Item]
) -> Iterator[Result]:
    """The results of all tasks, in order.

    Threads are enough, as FFmpeg, torch and openSMILE all release the GIL.
    """
    cores, waiting = _thread_count(), iter(tasks)
    first = list(islice(waiting, 2))
    if len(first) < 2:
        yield from chain.from_iterable(map(work, first))
        return
    pool = ThreadPoolExecutor(cores, initializer=_set_thread_count, initargs=(1,))
    try:
        # A bounded queue, so that neither tasks nor results pile up in memory.
        running: deque[Future[list[Result]]] = deque()
        for task in chain(first, waiting):
            running.append(pool.submit(lambda one: list(work(one)), task))
            if len(running) > 2 * cores:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
