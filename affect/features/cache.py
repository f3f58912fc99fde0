"""One growing, memory-mapped file of frames per feature setting, shared by all runs.

Frames are appended and synced before the index that names them is renamed into place, so a
reader never sees half a clip, and a killed writer leaves only unnamed bytes at the end.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from affect.features.base import FeatureSet, Frames
from affect.windows import Indices

# Raise this when decoding or a feature set changes its output.
_REVISION = 1
_ENTRY = np.dtype([("key", "S32"), ("offset", "<i8"), ("length", "<i8")])


@dataclass(frozen=True, eq=False)
class CachedClips:
    """Where each clip of a data set lies in the cache."""

    file: Path
    width: int
    keys: list[str]
    offsets: Indices
    lengths: Indices

    @cached_property
    def frames(self) -> Frames:
        """(rows, width), mapped and not read."""
        rows = int((self.offsets + self.lengths).max())
        return np.asarray(np.memmap(self.file, np.float32, "r", shape=(rows, self.width)))

    def __getstate__(self) -> dict[str, Any]:
        """Another process maps the file itself."""
        return {name: value for name, value in vars(self).items() if name != "frames"}


class FeatureCache:
    def __init__(self, features: FeatureSet) -> None:
        versions = [version(package) for package in features.packages]
        identity = json.dumps([_REVISION, features.identity(), versions], sort_keys=True)
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        root = Path(os.environ.get("AFFECT_CACHE") or user_cache_path("affect"))
        folder = root.expanduser().absolute() / f"{features.kind}-{digest}"
        folder.mkdir(parents=True, exist_ok=True)
        self._frames, self._index = folder / "frames.f32", folder / "index.npy"
        self._lock = FileLock(folder / "lock")
        self._width, self._row_bytes = features.width, 4 * features.width

    def entries(self) -> dict[str, tuple[int, int]]:
        """Key -> (first row, rows). What a damaged file has lost counts as never cached."""
        try:
            index = np.load(self._index)
            rows = self._frames.stat().st_size // self._row_bytes
        except (FileNotFoundError, ValueError, EOFError):
            return {}
        whole = index[index["offset"] + index["length"] <= rows]
        return {key.decode(): (offset, length) for key, offset, length in whole.tolist()}

    def add(self, clips: Mapping[str, Frames]) -> None:
        with self._lock:
            entries = self.entries()
            # Forget lost entries first, or new frames would come to lie under their keys.
            self._write_index(entries)
            with self._frames.open("ab") as file:
                row = -(-file.tell() // self._row_bytes)
                file.write(bytes(row * self._row_bytes - file.tell()))
                for key, frames in clips.items():
                    if key not in entries:
                        file.write(frames.data)
                        entries[key] = (row, len(frames))
                        row += len(frames)
                file.flush()
                os.fsync(file.fileno())
            self._write_index(entries)

    def locate(self, keys: list[str]) -> CachedClips:
        entries = self.entries()
        offsets, lengths = np.array([entries[key] for key in keys], np.int64).reshape(-1, 2).T
        return CachedClips(self._frames, self._width, keys, offsets, lengths)

    def _write_index(self, entries: Mapping[str, tuple[int, int]]) -> None:
        draft = self._index.with_name("draft.npy")
        np.save(draft, np.array([(key, *place) for key, place in entries.items()], _ENTRY))
        draft.replace(self._index)
