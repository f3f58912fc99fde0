"""A folder with its own table, or with a subfolder of recordings for each class."""

import logging
import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from affect.audio.files import audio_files, is_audio, is_hidden, visible_files
from affect.config import require
from affect.data.manifest import PARTS, TEST, Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.data.spellings import plain
from affect.data.tables.annotations import (
    ANNOTATION_SUFFIXES,
    Annotation,
    as_sheets,
    is_from_a_timeline,
    read_annotations,
)
from affect.data.tables.cells import NoTableError, Sheet
from affect.data.tables.grids import TABLE_SUFFIXES
from affect.data.tables.reviews import is_review
from affect.data.tables.table import audio_root, from_sheets, table_sheets
from affect.errors import listing

log = logging.getLogger(__name__)

_NOT_A_CLASS = re.compile(r"(actor|speaker|spk|session|fold)[_ -]?\d+")
_USE_A_TABLE = "Sort the files by class, or list them in a table with file, label and speaker."


def read_with_table(root: Path, config: DataConfig) -> Manifest | None:
    """Read the one table in `root` that has labels, one for each part of a split, or reviews."""
    tables = {}
    for path in _tables(root):
        try:
            tables[path] = table_sheets(path, config)
        except NoTableError:
            continue
    if all(is_review(sheet) for sheets in tables.values() for sheet in sheets):
        annotations = _saved_timelines(root)
        if annotations or len(tables) > 1:
            return _read_reviews(root, tables, annotations, config)
    if not tables:
        return None
    first, *others = tables
    sheets = tables[first]
    if others:
        require(
            all(plain(path.stem) in PARTS for path in tables),
            f"{root} has several tables. Pass one with --data:{listing(list(map(str, tables)))}",
        )
        sheets = [replace(sheet, name=path.stem) for path in tables for sheet in tables[path]]
    manifest = from_sheets(first, sheets, config)
    listed = set(map(os.path.normpath, manifest.column("path")))
    found = (os.path.normpath(root.absolute() / file) for file in audio_files(root))
    if unlisted := [path for path in found if path not in listed]:
        names = " or ".join(path.name for path in tables)
        left_out = f"{len(unlisted)} recording(s) that {names} does not list"
        log.warning("Left out %s, such as %s.", left_out, unlisted[0])
    return replace(manifest, name=root.resolve().name)


def _read_reviews(
    root: Path,
    tables: dict[Path, list[Sheet]],
    annotations: dict[Path, list[Annotation]],
    config: DataConfig,
) -> Manifest:
    """The corrections to many calls, as one data set."""
    sheets = [replace(sheet, name=path.stem) for path in tables for sheet in tables[path]]
    if annotations:
        sheets += as_sheets(annotations, audio_root(root, config))
    return replace(from_sheets(root, sheets, config), name=root.resolve().name)


def _saved_timelines(root: Path) -> dict[Path, list[Annotation]]:
    """The Audacity labels and TextGrids that began as timelines. Others may be transcripts."""
    found = {}
    for path in _tables(root, ANNOTATION_SUFFIXES):
        try:
            found[path] = read_annotations(path) or []
        except NoTableError as reason:
            log.warning("Left out a file: %s", reason)
    if not any(map(is_from_a_timeline, found.values())):
        return {}
    saved = {path: labels for path, labels in found.items() if is_from_a_timeline(labels)}
    if others := [path.name for path in found if path not in saved]:
        log.warning("Left out files that are not a timeline's labels: %s.", ", ".join(others))
    return saved


def _tables(root: Path, suffixes: Collection[str] = TABLE_SUFFIXES) -> list[Path]:
    # '~$' marks Excel's lock file.
    paths = (p for p in root.iterdir() if not is_hidden(p.name) and not p.name.startswith("~$"))
    return sorted(p for p in paths if p.suffix.lower() in suffixes and p.is_file())


def read(root: Path, config: DataConfig) -> Manifest | None:
    for path in _tables(root):
        try:
            table_sheets(path, config)
        except NoTableError as reason:
            log.warning("Left out a table: %s", reason)
    everything = visible_files(root)
    files = list(filter(is_audio, everything))
    if all(len(path.parts) == 1 for path in files):
        return None
    level = _split_level(root, files)
    rows = [_row(path, level) for path in files]
    loose = [row["file"] for row in rows if not row["label"] and row["split"] != TEST]
    require(not loose, f"{root}: move these files into a class subfolder:{listing(loose)}")
    labels = sorted({row["label"] for row in rows} - {""})
    require(
        not labels or not all(_NOT_A_CLASS.fullmatch(plain(label)) for label in labels),
        f"{root}: subfolders such as {''.join(labels[:1])} are not classes. {_USE_A_TABLE}",
    )
    inside = (path for path in everything if len(path.parts) > 1 and not is_audio(path))
    if others := Counter(path.suffix.lower() or "no ending" for path in inside):
        endings = ", ".join(f"{ending} ({count})" for ending, count in others.most_common())
        left_out = f"{others.total()} file(s) that are not audio by their ending"
        log.warning("Left out %s: %s.", left_out, endings)
    return build_manifest(root.resolve().name, "folders", root, rows)


def _split_level(root: Path, files: list[Path]) -> int | None:
    """The depth of folders such as train and test: above the classes, or inside each."""
    for level in (0, 1):
        names = {path.parts[level] if len(path.parts) > level + 1 else "" for path in files}
        parts = {name for name in names if plain(name) in PARTS}
        if parts == names:
            return level
        require(
            len(parts) < 2,
            f"{root} has the folders {' and '.join(sorted(parts))}, but also recordings outside "
            "them. Move those into a part of the split, or out of the data.",
        )
    return None


def _row(path: Path, level: int | None) -> dict[str, str]:
    folders = list(path.parts[:-1])
    part = "" if level is None else PARTS[plain(folders.pop(level))]
    return {"file": path.as_posix(), "label": folders[0] if folders else "", "split": part}
