"""Install folders that are not ASCII, and Windows's rules as far as Linux can play them."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from affect import storage
from affect.features import Smile
from affect.features.cache import FeatureCache
from affect.storage.cache_folders import clear_cache

EXTRACT = """
import sys, numpy as np, opensmile
from affect.features import smile

assert not opensmile.__file__.isascii() and not smile.__file__.isascii()
[frames] = smile.Smile(kind="egemaps").compute_all([np.load("samples.npy")])
np.save("frames.npy", frames)
"""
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


def test_opensmile_installed_in_a_folder_that_is_not_ascii(sentences, tmp_path):
    folder, samples = tmp_path / "José Núñez 音声", sentences[0][:8000]
    for package in ("affect", "opensmile"):
        shutil.copytree(Path(find_spec(package).origin).parent, folder / package)
    np.save(folder / "samples.npy", samples)
    subprocess.run([sys.executable, "-c", EXTRACT], cwd=folder, check=True)
    [expected] = Smile(kind="egemaps").compute_all([samples])
    assert len(expected) > 1
    np.testing.assert_array_equal(np.load(folder / "frames.npy"), expected)


def test_a_worker_stops_though_its_dead_parents_id_stays():
    """The output ends only when the worker, which shares it, has gone."""
    assert subprocess.check_output([sys.executable, "-c", ORPHAN], text=True) == "True\n"


@pytest.fixture
def readers(monkeypatch):
    """The open files, which cannot be replaced. One is closed during each wait."""
    files, replace = [], os.replace

    def replace_unless_open(draft, target):
        if Path(target) in files:
            raise PermissionError(13, "Access is denied", str(target))
        replace(draft, target)

    monkeypatch.setattr(storage, "_WINDOWS", True, raising=False)
    monkeypatch.setattr(os, "replace", replace_unless_open)
    clock = SimpleNamespace(sleep=lambda seconds: files.pop())
    monkeypatch.setattr(storage, "time", clock, raising=False)
    return files


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECT_CACHE", str(tmp_path))
    cache = FeatureCache(Smile(kind="egemaps"))
    cache.add({"first": np.ones((3000, 88), np.float32)})
    return cache


def test_a_file_is_replaced_once_its_readers_have_closed_it(readers, tmp_path):
    storage.write_json(tmp_path / "epochs", 1)
    readers += [tmp_path / "epochs"] * 3
    storage.write_json(tmp_path / "epochs", 2)
    assert storage.read_json(tmp_path / "epochs") == 2


def test_a_file_that_stays_open_is_an_error_and_keeps_its_content(readers, tmp_path):
    storage.write_json(tmp_path / "table", 1)
    readers += [tmp_path / "table"] * 100
    with pytest.raises(PermissionError, match="table"):
        storage.write_json(tmp_path / "table", 2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1\n"]


def test_the_cache_grows_while_its_index_is_read(readers, cache, tmp_path):
    readers += tmp_path.glob("*/*.npy")
    assert readers
    cache.add({"second": np.ones((2, 88), np.float32)})
    assert cache.intact(["first", "second"]) == {"first", "second"}


def test_files_that_cannot_be_deleted_are_not_counted_as_freed(cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda folder, ignore_errors: None)
        assert clear_cache().startswith("Freed 0.0 MB")
    assert clear_cache().startswith("Freed 1.1 MB")
