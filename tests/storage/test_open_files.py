"""Windows's rules for open files, as far as Linux can play them."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from affect import storage
from affect.features import Smile
from affect.features.cache import FeatureCache
from affect.storage.cache_folders import clear_cache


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
