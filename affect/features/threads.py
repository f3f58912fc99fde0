"""Work on many recordings at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def share_out(items: Sequence[Item], most: int) -> Iterator[Sequence[Item]]:
    """Tasks that shrink towards the end, so that all cores finish together."""
    start, cores = 0, torch.get_num_threads()
    while start < len(items):
        size = min(most, max((len(items) - start) // (2 * cores), 1))
        yield items[start : start + size]
        start += size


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
