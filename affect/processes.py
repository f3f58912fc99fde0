"""Set up the processes that are affect's own: a command, and its workers. Needs no torch."""

import atexit
import gc
import multiprocessing
import os
import threading
import time

_OBJECTS_BETWEEN_COLLECTIONS = 30_000


def collect_garbage_less() -> None:
    """Run the garbage collector less often, and not at exit.

    torch, Lightning and MLflow make 600,000 objects that live to the end. Searching those would
    take a second while they load, and two more at exit.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def start_worker(parent: int) -> None:
    """Set up a worker process, which exits as soon as its command has gone."""

    def watch() -> None:
        command = multiprocessing.parent_process()
        # loky gives a handle to wait on only on Windows, where a parent's id outlives it.
        if command and command.sentinel is not None:
            command.join()
        else:
            while os.getppid() == parent:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    collect_garbage_less()
