"""Which files a saved timeline may replace: those that affect wrote and nobody has edited.

A label file has no room for a mark, so the hash of each file written is kept beside the cache.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from affect.config import require
from affect.storage.cache_folders import cache_root


def require_replaceable(path: Path, recording: str | None, force: bool) -> None:
    if not path.exists():
        return
    require(path.is_file(), f"{path} is not a file. Name a file for the timeline.")
    is_recording = recording is not None and Path(recording).exists() and path.samefile(recording)
    require(not is_recording, f"{path} is the recording itself. Name another file.")
    require(
        force or not path.stat().st_size or _record(path).exists(),
        f"{path} would be overwritten, and is not known as a timeline that affect saved and "
        "nobody edited. Name another file, or pass --force (in Python, force=True).",
    )


def remember(path: Path) -> None:
    # Without a record, replacing the file only takes --force.
    with suppress(OSError):
        record = _record(path)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()


def _record(path: Path) -> Path:
    with path.open("rb") as file:
        return cache_root() / "saved-timelines" / hashlib.file_digest(file, "sha256").hexdigest()
