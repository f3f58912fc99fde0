"""Work on many recordings at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHORT_FILE_BYTES = 400_000


def share_out(files: Sequence[str], most: int) -> Iterator[list[str]]:
    """Tasks of up to `most` short files. They shrink at the end, so that cores finish together."""
    cores, task, size = torch.get_num_threads(), [], 0
    for left, file in zip(range(len(files), 0, -1), files, strict=True):
        task.append(file)
        size += os.path.getsize(file) if os.path.isfile(file) else 0
        if len(task) >= min(most, left / (2 * cores)) or size >= most * _SHORT_FILE_BYTES:
            yield task
            task, size = [], 0


def map_on_all_cores(
    work: Callable[[Item], Iterable[Result]], tasks: Iterable[Item]
) -> Iterator[Result]:
    """The results of all tasks, in order.

    Threads are enough, as FFmpeg, torch and openSMILE all release the GIL.
    """
    cores, waiting = torch.get_num_threads(), iter(tasks)
    first = list(islice(waiting, 2))
    if len(first) < 2:
        yield from chain.from_iterable(map(work, first))
        return
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(cores)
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
        torch.set_num_threads(cores)
