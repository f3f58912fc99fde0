"""Where the feature cache lies, and what it holds. Needs no torch."""

import os
import re
import shutil
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from affect.storage import read_json
from affect.text.columns import align

LOCK, SETTINGS = "lock", "settings.json"
_SHOWN = ("encoder", "layers", "level", "sample_rate", "bands")


def cache_root() -> Path:
    return Path(os.environ.get("AFFECT_CACHE") or user_cache_path("affect")).expanduser().absolute()


def describe_cache() -> str:
    rows = [[folder.name, _settings(folder), f"{_megabytes(folder):.1f}"] for folder in _folders()]
    total = f"{sum(map(_megabytes, _folders())):.1f} MB in {cache_root()}"
    table = align([["folder", "settings", "MB"], *rows], text_columns=2)
    return f"{table}\n{total}" if rows else total


def clear_cache() -> str:
    freed = 0.0
    for folder in _folders():
        with FileLock(folder / LOCK):
            freed += _megabytes(folder)
            shutil.rmtree(folder, ignore_errors=True)
            # Windows keeps the files that a run has open.
            freed -= _megabytes(folder)
    return f"Freed {freed:.1f} MB in {cache_root()}"


def _folders() -> list[Path]:
    """Only the cache's own: AFFECT_CACHE may name a folder that holds other things too."""
    named = (
        one for one in cache_root().glob("*") if re.fullmatch(r"[\w.-]+-[0-9a-f]{16}", one.name)
    )
    return sorted(folder for folder in named if any(folder.glob("*.f32")))


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.glob("*")) / 1e6


def _settings(folder: Path) -> str:
    settings = read_json(folder / SETTINGS) if (folder / SETTINGS).is_file() else {}
    return " ".join(f"{key}={settings[key]}" for key in _SHOWN if key in settings)
