"""One growing, memory-mapped file of frames per feature setting, shared by all runs.

Frames are appended and synced before the index that names them is renamed into place, so a
reader never sees half a clip, and a killed writer leaves only unnamed bytes at the end.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from filelock import FileLock

from affect.data.windows import Indices
from affect.features.base import FeatureSet, Frames
from affect.plugins.outside_code import describe_code
from affect.storage import replacing, when_free, write_json
from affect.storage.cache_folders import LOCK, SETTINGS, cache_root

# Raise this when decoding or a feature set changes its output.
_REVISION = 5
_ENTRY = np.dtype([("key", "S32"), ("offset", "<i8"), ("length", "<i8"), ("checksum", "<u4")])

# First row, rows, checksum.
Place = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class CachedClips:
    """Where each clip of a data set lies in the cache. Degraded copies follow, a set at a time."""

    file: Path
    width: int
    # Each clip's key in the cache.
    keys: list[str]
    offsets: Indices
    lengths: Indices

    @cached_property
    def frames(self) -> Frames:
        """(rows, width), mapped and not read."""
        rows = int((self.offsets + self.lengths).max())
        return np.asarray(np.memmap(self.file, np.float32, "r", shape=(rows, self.width)))

    def clip(self, row: int) -> Frames:
        return self.frames[self.offsets[row] : self.offsets[row] + self.lengths[row]]

    def __getstate__(self) -> dict[str, Any]:
        """Another process maps the file itself."""
        return {name: value for name, value in vars(self).items() if name != "frames"}


class FeatureCache:
    def __init__(self, features: FeatureSet) -> None:
        versions = [version(package) for package in ("av", *features.packages)]
        code = describe_code(type(features))
        identity = json.dumps([_REVISION, features.identity(), versions, code], sort_keys=True)
        folder = (
            cache_root() / f"{features.kind}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        )
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / LOCK)
        with self._lock:
            # A new name once the cache is cleared, so that a run never maps another's frames.
            self._frames = min(folder.glob("*.f32"), default=folder / f"{uuid4().hex}.f32")
            if not self._frames.exists():
                write_json(folder / SETTINGS, features.identity())
                self._frames.touch()
        self._index = self._frames.with_suffix(".npy")
        self._width, self._row_bytes = features.width, 4 * features.width

    def intact(self, keys: Iterable[str]) -> set[str]:
        """Those of `keys` whose frames are here, and are still as they were written."""
        entries, found = self._entries(), set()
        with self._frames.open("rb") as file:
            for key in sorted(entries.keys() & set(keys), key=entries.__getitem__):
                offset, length, checksum = entries[key]
                file.seek(offset * self._row_bytes)
                if _checksum(key, file.read(length * self._row_bytes)) == checksum:
                    found.add(key)
        return found

    def add(self, clips: Mapping[str, Frames]) -> None:
        with self._lock, self._frames.open("r+b") as file:
            entries = self._entries()
            row = -(-file.seek(0, os.SEEK_END) // self._row_bytes)
            file.seek(row * self._row_bytes)
            for key, frames in clips.items():
                file.write(frames.data)
                entries[key] = (row, len(frames), _checksum(key, frames.data))
                row += len(frames)
            file.flush()
            os.fsync(file.fileno())
            index = np.array([(key, *place) for key, place in entries.items()], _ENTRY)
            with replacing(self._index) as draft, draft.open("wb") as index_file:
                np.save(index_file, index)

    def locate(self, keys: list[str]) -> CachedClips:
        entries = self._entries()
        offsets, lengths, _ = np.array([entries[key] for key in keys], np.int64).reshape(-1, 3).T
        return CachedClips(self._frames, self._width, keys, offsets, lengths)

    def _entries(self) -> dict[str, Place]:
        """What a damaged file has lost counts as never cached."""
        rows = self._frames.stat().st_size // self._row_bytes
        try:
            index = when_free(lambda: np.load(self._index))
            start, end = index["offset"], index["offset"] + index["length"]
        except Exception:  # numpy's header parser fails in many ways
            return {}
        whole = index[(start >= 0) & (start < end) & (end <= rows)].tolist()
        return {key.decode("latin-1"): (first, count, crc) for key, first, count, crc in whole}


def _checksum(key: str, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(key.encode()))
