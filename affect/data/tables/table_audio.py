"""Find the recordings that a table names, and see whether they are cut already."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath

import pandas as pd

from affect.audio.files import audio_files
from affect.config import require
from affect.data.manifest import absolute_path
from affect.data.tables.times import KEEP_TIMES
from affect.errors import AffectError, listing

log = logging.getLogger(__name__)

_CLIPS_MEASURED = 20
_SAME_LENGTH_SECONDS = 0.25


def find_audio(root: Path, files: Collection[str]) -> dict[str, str]:
    """Each `file` cell -> its absolute path. One that is not found keeps the path that it gives."""
    root = root.absolute()
    paths = {file: absolute_path(root, file) for file in files}
    missing = [file for file, path in paths.items() if not os.path.isfile(path)]
    found = _respelt(root, missing)
    # Where some files are as given, the others are lost, and a namesake would be other audio.
    if missing and not found and len(missing) == len(paths):
        found = _by_name(root, missing) or _in_current_folder(missing) or _moved(root, missing)
    return paths | found


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _respelt(root: Path, files: list[str]) -> dict[str, str]:
    """Names whose accents are stored another way, or that our own CSV quoted for spreadsheets."""

    @cache
    def entries(folder: Path) -> dict[str, Path]:
        inside = folder.iterdir() if os.path.isdir(folder) else ()
        return {_composed(entry.name): entry for entry in inside}

    found = {}
    for file in files:
        if file.isascii() and not file.startswith("'"):
            continue
        path = Path()
        for part in Path(absolute_path(root, file.removeprefix("'"))).parts:
            given = path / part
            path = given if os.path.exists(given) else entries(path).get(_composed(part), given)
        if os.path.isfile(path):
            found[file] = str(path)
    return found


def _by_name(root: Path, files: list[str]) -> dict[str, str]:
    """Recordings below `root` whose path ends as the cell does, with or without the suffix."""
    endings = defaultdict(list)
    for path in audio_files(root):
        for parts in (path.parts, path.with_suffix("").parts):
            for first in range(len(parts)):
                endings[_composed("/".join(parts[first:]))].append(path)
    matches = {
        file: endings.get(_composed(str(PurePosixPath(file.replace("\\", "/")))), [])
        for file in files
    }
    unclear = [f"{file}: {fits[0]} or {fits[1]}" for file, fits in matches.items() if len(fits) > 1]
    require(
        not unclear,
        f"{root} has several recordings for {len(unclear)} name(s) in the table. Set "
        f"data.audio_folder, or give whole paths:{listing(unclear)}",
    )
    return {file: str(root / paths[0]) for file, paths in matches.items() if paths}


def _in_current_folder(files: list[str]) -> dict[str, str]:
    """`affect predict` writes paths as they were typed, wherever its output is then saved."""
    here = Path.cwd()
    paths = {file: absolute_path(here, file) for file in files}
    if not all(map(os.path.isfile, paths.values())):
        return {}
    log.warning("The table's files are not beside it, so they are read from %s.", here)
    return paths


def _moved(root: Path, files: list[str]) -> dict[str, str]:
    """Absolute paths from another machine or place, if all are laid out the same below `root`."""
    paths = {file: PureWindowsPath(file) for file in files}
    if not all(path.root for path in paths.values()):
        return {}
    # The fewer leading folders are dropped, the surer the match.
    for dropped in range(1, min(len(path.parts) for path in paths.values())):
        found = {file: str(root.joinpath(*path.parts[dropped:])) for file, path in paths.items()}
        distinct = len(set(found.values())) == len(set(paths.values()))
        if distinct and all(map(os.path.isfile, found.values())):
            log.warning("The table's files are not at their paths, so are read from %s.", root)
            return found
    return {}


def is_cut_already(source: Path, table: pd.DataFrame) -> bool:
    """Whether each file is as long as its span, which then only tells where the clip came from."""
    spans = table[(table["start"] > 0) & table["end"].notna()]
    spans = spans[~spans.duplicated(["path", "channel"], keep=False)]
    sample = spans.iloc[:: len(spans) // _CLIPS_MEASURED + 1]
    cut, whole = list[str](), list[str]()
    for path, start, end in zip(sample["path"], sample["start"], sample["end"], strict=True):
        if (length := _stated_seconds(path)) is not None:
            fits = abs(length - (end - start)) < min(_SAME_LENGTH_SECONDS, start / 2)
            if fits or end <= length + _SAME_LENGTH_SECONDS:
                (cut if fits else whole).append(path)
    # Among files that are mostly whole, an end past the file is reported when it is decoded.
    if len(cut) <= len(whole):
        return False
    shared = table.duplicated(["path", "channel"]).any()
    if whole or shared:
        raise AffectError(
            f"{source}: {cut[0]} is cut to its start and end already, but other files are not. "
            f"Empty the times of the clips that are cut. {KEEP_TIMES}"
        )
    return True


def _stated_seconds(path: str) -> float | None:
    """From the header alone. Unreadable files are reported when they are decoded."""
    import av

    try:
        with open(path, "rb") as file, av.open(file, "r") as container:
            return container.duration / av.time_base if container.duration else None
    except (OSError, ValueError, av.FFmpegError):
        return None
