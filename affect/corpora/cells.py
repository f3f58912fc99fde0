"""A CSV, TSV or xlsx file -> rows of text under their column names."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from affect.errors import AffectError

_DELIMITERS = ",;\t"
_HEADER_WITHIN_ROWS = 20


def read_rows(
    path: Path, required: Sequence[str], rename: Callable[[str], str] = str
) -> dict[int, dict[str, str]]:
    """Row number, as a spreadsheet shows it -> column -> text.

    The header is the first row that has the `required` columns, which also settles the delimiter.
    """
    try:
        grids = _workbook_grids(path) if path.suffix.lower() == ".xlsx" else _text_grids(path)
    except UnicodeDecodeError:
        raise AffectError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or xlsx") from None
    except (csv.Error, BadZipFile, KeyError) as error:
        raise AffectError(f"{path} cannot be read as a table: {error}") from None
    for grid in grids:
        for position, cells in enumerate(islice(grid, _HEADER_WITHIN_ROWS)):
            header = [rename(cell.strip()) for cell in cells]
            if set(required) <= set(header):
                return _body(path, header, grid, position + 1)
    first_rows = [next((row for row in grid if any(row)), []) for grid in grids]
    widest = max([[], *first_rows], key=len)
    found = ", ".join(widest)[:200] or "nothing"
    raise AffectError(f"{path} needs the columns {' and '.join(required)}; it starts with {found}")


def _text_grids(path: Path) -> list[list[list[str]]]:
    text = path.read_text(encoding="utf-8-sig")
    return [
        list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
        for delimiter in _DELIMITERS
        if delimiter in text
    ]


def _workbook_grids(path: Path) -> list[list[list[str]]]:
    import pandas as pd

    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
    )
    return [sheet.to_numpy().tolist() for sheet in sheets.values()]


def _body(
    path: Path, header: list[str], grid: list[list[str]], first: int
) -> dict[int, dict[str, str]]:
    repeated = sorted({name for name in header if name and header.count(name) > 1})
    if repeated:
        raise AffectError(f"{path} has more than one '{repeated[0]}' column: remove one")
    rows = {}
    for number, cells in enumerate(grid[first:], start=first + 1):
        cells = [cell.strip() for cell in cells] + [""] * (len(header) - len(cells))
        if any(cells[len(header) :]):
            raise AffectError(
                f"{path}, row {number}: more cells than columns. Quote text that has the delimiter."
            )
        if any(cells):
            rows[number] = {name: cell for name, cell in zip(header, cells, strict=False) if name}
    return rows


def column_name(text: str) -> str:
    """'Speaker ID' -> 'speaker_id'"""
    return re.sub(r"\s+", "_", text.casefold())
