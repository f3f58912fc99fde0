"""The recordings to analyse: from files and folders, or from a table that describes them."""

import logging
import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from affect.audio.files import expand_folders
from affect.config import require
from affect.data.tables.cells import read_sheets
from affect.data.tables.columns import NONE, header
from affect.data.tables.grids import TABLE_SUFFIXES
from affect.data.tables.table_audio import find_audio
from affect.errors import listing
from affect.workflows.analyse.folder import CALLS, MARK

log = logging.getLogger(__name__)


class Recording(NamedTuple):
    # As the user named it.
    file: str
    path: Path
    # The other cells of its row in the user's table.
    columns: dict[str, str]


def list_recordings(given: Sequence[str], out: Path) -> list[Recording]:
    given = list(map(os.path.expanduser, given))
    missing = [name for name in given if not os.path.exists(name)]
    require(not missing, f"these do not exist:{listing(missing)}")
    tables = [Path(name) for name in given if Path(name).suffix.lower() in TABLE_SUFFIXES]
    if tables:
        require(len(given) == 1, "analyse takes recordings and folders, or else one table")
        require(
            tables[0].resolve().parent != out.resolve(),
            f"{tables[0]} is in the folder for the results. Move it, or choose another --out.",
        )
    recordings = _from_table(tables[0]) if tables else _from_folders(given)
    require(bool(recordings), "analyse was given no recordings")
    return recordings


def _from_folders(given: Sequence[str]) -> list[Recording]:
    @cache
    def holds_copies(folder: Path) -> bool:
        """An analysis that lies among the recordings has MP3 copies of some of them."""
        return folder.name == CALLS and (folder.parent / MARK).is_file()

    found: dict[Path, Recording] = {}
    repeats = []
    for file in expand_folders(given):
        path = Path(os.path.abspath(file))
        if path in found:
            repeats.append(file)
        elif not holds_copies(path.parent):
            found[path] = Recording(file, path, {})
    if repeats:
        log.warning("These are named twice, and get one row:%s", listing(repeats))
    return list(found.values())


def _from_table(table: Path) -> list[Recording]:
    sheets = read_sheets(table, partial(_header, table), "file")
    paths = find_audio(table.parent, {file for sheet in sheets for file in sheet.columns["file"]})
    names = dict.fromkeys(name for sheet in sheets for name in sheet.columns if name != "file")
    found: dict[Path, Recording] = {}
    problems = []
    for sheet in sheets:
        for index, number in enumerate(sheet.numbers):
            row = {name: cells[index] for name, cells in sheet.columns.items()}
            file, path = row["file"], Path(paths[row["file"]])
            if not file or path in found:
                fault = f"{file} is listed already" if file else "the file is empty"
                problems.append(f"{sheet.name} row {number}: {fault}".strip())
            found[path] = Recording(file, path, {name: row.get(name, "") for name in names})
    require(not problems, f"{table} needs one row for each recording:{listing(problems)}")
    require(
        not found or any(map(os.path.isfile, found)),
        f"none of the files in {table} exists. Give whole paths, or paths from its folder.",
    )
    return list(found.values())


def _header(table: Path, cells: list[str]) -> list[str] | None:
    """The file's column is found as in any table. The others keep their names as written."""
    names = header(table, {"label": NONE, "speaker": NONE}, False, cells)
    if names is None:
        return None
    return ["file" if name == "file" else cell for name, cell in zip(names, cells, strict=True)]
