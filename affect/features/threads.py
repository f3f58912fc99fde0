"""Work on many recordings at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from affect.errors import AffectError

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_all_cores(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result | AffectError]:
    """Results in order, with a bad input's error in place of its result.

    Threads are enough, as FFmpeg, torch and openSMILE all release the GIL.
    """

    def attempt(item: Item) -> Result | AffectError:
        try:
            return work(item)
        except AffectError as error:
            return error

    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores) as pool:
            # A bounded queue, so that results never pile up in memory.
            running: deque[Future[Result | AffectError]] = deque()
            for item in items:
                running.append(pool.submit(attempt, item))
                if len(running) > 4 * cores:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        torch.set_num_threads(cores)
