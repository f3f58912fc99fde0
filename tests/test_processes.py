import subprocess
import sys

ORPHAN = """
import multiprocessing, os, time
from affect.processes import start_worker

def work(parent, started):
    os.getppid = lambda: parent
    start_worker(parent)
    started.set()
    time.sleep(60)
    print("still working", flush=True)

processes = multiprocessing.get_context("fork")
started = processes.Event()
worker = processes.Process(target=work, args=(os.getpid(), started))
worker.start()
started.wait()
worker.join(0.5)
print(worker.is_alive(), flush=True)
os._exit(0)
"""


def test_a_worker_stops_though_its_dead_parents_id_stays():
    """The output ends only when the worker, which shares it, has gone."""
    assert subprocess.check_output([sys.executable, "-c", ORPHAN], text=True) == "True\n"
