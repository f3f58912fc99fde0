"""A table's file -> text under its column names."""

import csv
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from affect.data.tables.grids import MOST_ROWS, Grid, read_grids, refuse_if_huge
from affect.errors import AffectError

log = logging.getLogger(__name__)

_HEADER_WITHIN_ROWS = 20

# A row's cells -> the names of the columns, if that row is the header.
Header = Callable[[list[str]], list[str] | None]


class NoTableError(AffectError):
    """The file is not a table with the wanted columns."""


@dataclass(frozen=True)
class Sheet:
    """The rows below one header. `name` is empty outside a workbook."""

    name: str
    numbers: list[int]
    columns: dict[str, list[str]]


def read_sheets(path: Path, header: Header, needs: str) -> list[Sheet]:
    """Each sheet that has a header. In text, the header also settles the delimiter."""
    sheets, first_rows, skipped = [], list[list[str]](), []
    try:
        for grid in read_grids(path):
            names, seen = _find_header(grid, header)
            if names:
                sheets.append(_body(path, grid, names, seen[-1]))
                if not grid.sheet:
                    break
            elif seen:
                first_rows.append(seen[0])
                if grid.sheet:
                    count = len(seen) + sum(any(cells) for _, cells in grid.rows)
                    skipped.append(f"'{grid.sheet}' ({count} rows)")
    except UnicodeDecodeError:
        raise NoTableError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or xlsx") from None
    except (csv.Error, BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        kind = AffectError if isinstance(error, csv.Error) else NoTableError
        raise kind(f"{path} cannot be read as a table: {error}") from None
    if not sheets:
        widest = max(first_rows, key=len, default=[])
        found = ", ".join(widest)[:200] or "nothing"
        raise NoTableError(f"{path} starts with {found}, but needs the columns {needs}")
    if skipped:
        log.warning("%s: left out sheets that lack the columns: %s.", path, ", ".join(skipped))
    return sheets


def read_rows(
    path: Path, required: Sequence[str], rename: Callable[[list[str]], list[str]] = list
) -> dict[int, dict[str, str]]:
    """Row number -> column -> text, for a corpus's own text table."""

    def header(cells: list[str]) -> list[str] | None:
        names = rename(cells)
        return names if set(required) <= set(names) else None

    (sheet,) = read_sheets(path, header, " and ".join(required))
    return {
        number: {name: cells[index] for name, cells in sheet.columns.items()}
        for index, number in enumerate(sheet.numbers)
    }


def _find_header(grid: Grid, header: Header) -> tuple[list[str] | None, list[list[str]]]:
    """The names, if any, and the rows that were read to find them."""
    seen = []
    try:
        for _, cells in islice((row for row in grid.rows if any(row[1])), _HEADER_WITHIN_ROWS):
            seen.append([cell.strip() for cell in cells])
            if names := header(seen[-1]):
                return names, seen
    except csv.Error:
        # Quotes need not pair up under a delimiter that is not the file's.
        pass
    return None, seen


def _body(path: Path, grid: Grid, names: list[str], heading: list[str]) -> Sheet:
    where = f"{path}, sheet '{grid.sheet}'" if grid.sheet else path
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise AffectError(f"{where} has more than one '{repeated[0]}' column: remove one")
    numbers, rows, width = [], [], len(names)
    for number, cells in grid.rows:
        cells = [cell.strip() for cell in cells]
        # Tables that were pasted together repeat their header.
        if not any(cells) or cells == heading:
            continue
        if any(cells[width:]) and not grid.sheet:
            raise AffectError(
                f"{where}, row {number}: more cells than columns. "
                "Quote text that has the delimiter."
            )
        numbers.append(number)
        rows.append(cells)
        if len(rows) > MOST_ROWS:
            refuse_if_huge(path, rows=len(rows))
    columns = {}
    for index in range(max(width, max(map(len, rows), default=0))):
        cells = [row[index] if index < len(row) else "" for row in rows]
        if index < width and names[index]:
            columns[names[index]] = cells
        # A first column with no name holds the row numbers of pandas or R.
        elif index and any(cells):
            log.warning("%s: left out column %d, which has no name.", where, index + 1)
    return Sheet(grid.sheet, numbers, columns)
