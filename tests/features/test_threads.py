"""Beside a caller's own threads and forks, as in a web server."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import soundfile
import torch

from affect.features import threads

FORK = """
import multiprocessing, sys, torch, affect

torch.set_num_threads(2)
files = sys.argv[1:]
predictor = affect.load()

def answers():
    one, many = predictor.predict(files[0]), list(predictor.predict_files(files))
    return one, many, predictor.timeline(files[0]), torch.get_num_threads()

def in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(answers).get(90)

after_loading = in_a_child()
in_the_parent = answers()
assert after_loading == in_the_parent == in_a_child() == answers()
assert in_the_parent[0].prediction
"""


def test_a_forked_child_gives_the_same_answers(sentences, tmp_path):
    files = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for file, samples in zip(files, sentences, strict=False):
        soundfile.write(file, samples[:24000], 16000)
    assert subprocess.run([sys.executable, "-c", FORK, *files], check=False).returncode == 0


def test_a_child_never_inherits_a_held_lock():
    lock = threads.fork_safe_lock()
    lock.acquire()
    threading.Timer(0.1, lock.release).start()
    if not (child := os.fork()):
        os._exit(lock.locked())
    assert (os.waitpid(child, 0)[1], lock.locked()) == (0, False)


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def in_a_new_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def mapping():
    """Stops once in the middle of its work, to yield the count that the work has."""
    counts = threads.map_on_all_cores(lambda _: [torch.get_num_threads()], range(9))
    yield next(counts)
    assert set(counts) == {1}


def limited():
    with threads.torch_threads(1):
        yield torch.get_num_threads()


@pytest.mark.parametrize("call", [mapping, limited])
def test_overlapping_calls_leave_every_thread_its_count(three_threads, call):
    first, second = call(), call()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        assert one.submit(next, first).result() == other.submit(next, second).result() == 1
        one.submit(list, first).result()
        other.submit(list, second).result()
        assert [pool.submit(torch.get_num_threads).result() for pool in (one, other)] == [3, 3]
    assert in_a_new_thread(torch.get_num_threads) == 3


def test_a_thread_that_starts_during_a_call_gets_the_default(three_threads):
    with threads.torch_threads(2):
        assert (torch.get_num_threads(), in_a_new_thread(torch.get_num_threads)) == (2, 3)
