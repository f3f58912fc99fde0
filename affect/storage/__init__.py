"""Atomic writes and locks: a reader, or a run that was killed, never meets half of one."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from filelock import FileLock, Timeout

from affect.errors import AffectError

Result = TypeVar("Result")

_WINDOWS = sys.platform == "win32"
# In seconds, about five in all.
_WAITS = [0.005 * 2**attempt for attempt in range(10)]


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Lock a folder for writing, or refuse at once if another command holds it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise AffectError(f"another command is writing to {folder}") from None
    with held:
        yield


def write_text(path: Path, text: str | Iterable[str]) -> None:
    with writing_text(path) as file:
        file.writelines([text] if isinstance(text, str) else text)


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    """As `replacing`, with the draft open as UTF-8."""
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` once it is whole."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        when_free(lambda: draft.replace(path))
    finally:
        draft.unlink(missing_ok=True)


def when_free(use_file: Callable[[], Result]) -> Result:
    """Retry on Windows, which refuses to replace an open file, or to open one mid-replacement."""
    for wait in _WAITS if _WINDOWS else []:
        try:
            return use_file()
        except PermissionError:
            time.sleep(wait)
    return use_file()


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(when_free(path.read_bytes))
