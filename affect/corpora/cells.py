"""A CSV, TSV or xlsx file -> rows of text under their column names."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from affect.config import require
from affect.errors import AffectError

MOST_ROWS = 1_000_000
_MOST_BYTES = 500_000_000
_DELIMITERS = ",;\t"
_HEADER_WITHIN_ROWS = 20

Grid = Iterator[list[str]]


def read_rows(
    path: Path, required: Sequence[str], rename: Callable[[list[str]], list[str]] = list
) -> dict[int, dict[str, str]]:
    """Row number, as a spreadsheet shows it -> column -> text.

    The header is the first row that has the `required` columns, which also settles the delimiter.
    """
    first_rows: list[list[str]] = [[]]
    try:
        for grid in _workbook_grids(path) if path.suffix.lower() == ".xlsx" else _text_grids(path):
            seen = []
            for cells in islice(grid, _HEADER_WITHIN_ROWS):
                seen.append(cells)
                header = rename([cell.strip() for cell in cells])
                if set(required) <= set(header):
                    return _body(path, header, grid, len(seen))
            first_rows += list(filter(any, seen))[:1]
    except UnicodeDecodeError:
        raise AffectError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or xlsx") from None
    except (csv.Error, BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise AffectError(f"{path} cannot be read as a table: {error}") from None
    found = ", ".join(sorted(first_rows, key=len)[-1])[:200] or "nothing"
    raise AffectError(
        f"{path} needs the columns {' and '.join(required)}; it starts with {found}. "
        "For other names, set data.columns=file=NAME,label=NAME."
    )


def _text_grids(path: Path) -> Iterable[Grid]:
    _refuse_if_huge(path, path.stat().st_size, 0)
    text = path.read_text(encoding="utf-8-sig")
    _refuse_if_huge(path, 0, text.count("\n") - 1)
    return (
        csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for delimiter in _DELIMITERS
        if delimiter in text
    )


def _workbook_grids(path: Path) -> Iterable[Grid]:
    import pandas as pd

    with ZipFile(path) as archive:
        _refuse_if_huge(path, sum(member.file_size for member in archive.infolist()), 0)
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
    )
    return (iter(sheet.to_numpy().tolist()) for sheet in sheets.values())


def _refuse_if_huge(path: Path, size: int, rows: int) -> None:
    require(size <= _MOST_BYTES, f"{path} holds over {_MOST_BYTES // 10**6} MB, a table's limit")
    require(rows <= MOST_ROWS, f"{path} has over {MOST_ROWS:,} rows, a table's limit")


def _body(path: Path, header: list[str], grid: Grid, first: int) -> dict[int, dict[str, str]]:
    repeated = sorted({name for name in header if name and header.count(name) > 1})
    if repeated:
        raise AffectError(f"{path} has more than one '{repeated[0]}' column: remove one")
    rows = {}
    for number, cells in enumerate(grid, start=first + 1):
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
