"""The folder of an analysis: its tables and index, and under `calls/` the files of each call."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from affect.config import require
from affect.runs.folder import folder_name
from affect.storage import exclusive, write_json
from affect.storage.checksums import digest

MARK, CALLS, INDEX, SLURM = "analysis.json", "calls", "index.html", "slurm"
FORMAT_VERSION = 1
_CALL_FILE = re.compile(r"(.*-[0-9a-f]{16})\.(json|html|mp3)")
# At up to four bytes each, a name stays within a file system's 255.
_NAME_LETTERS = 48


def require_own(out: Path) -> None:
    require(not out.is_file(), f"{out} is a file. Name a folder with --out.")
    require(
        (out / MARK).is_file() or not any(out.glob("[!.]*")),
        f"{out} holds files, and is not the folder of an analysis. Choose another --out.",
    )


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Lock the folder, and mark it as an analysis before anything else is written."""
    with exclusive(out):
        require_own(out)
        write_json(out / MARK, {"format_version": FORMAT_VERSION})
        (out / CALLS).mkdir(exist_ok=True)
        yield


def call_name(recording: Path) -> str:
    """What a call's files are named after. Recordings in two folders may share a stem."""
    return f"{folder_name(recording.stem)[:_NAME_LETTERS]}-{digest(str(recording))}"


def stored_calls(out: Path) -> set[str]:
    """The names of the calls that have files there. Other files are the user's."""
    matches = (_CALL_FILE.fullmatch(path.name) for path in (out / CALLS).iterdir())
    return {match[1] for match in matches if match}


def remove_call(out: Path, name: str) -> None:
    # The result goes first, as it vouches for the others.
    for ending in ("json", "html", "mp3"):
        (out / CALLS / f"{name}.{ending}").unlink(missing_ok=True)
