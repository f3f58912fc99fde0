"""A CSV, TSV, xlsx, JSON Lines or Parquet file -> grids of text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from affect.config import require

MOST_ROWS = 1_000_000
_MOST_BYTES = 500_000_000
_DELIMITERS = ",;\t"
# A formula with no stored value, as openpyxl and pandas write it. It would read as an empty cell.
_UNCALCULATED = re.compile(rb'<c r="\w+"( s="\d+")?><f>[^<]*</f><v( ?/|></v)>')

# Each row's number, as a spreadsheet or an editor shows it, and its cells.
Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Grid:
    """A workbook has one for each sheet. Text has one for each delimiter that it may be using."""

    rows: Rows
    sheet: str = ""


def read_grids(path: Path) -> Iterable[Grid]:
    refuse_if_huge(path, size=path.stat().st_size)
    return _READERS.get(path.suffix.lower(), _delimited)(path)


def refuse_if_huge(path: Path, size: int = 0, rows: int = 0) -> None:
    require(size <= _MOST_BYTES, f"{path} holds over {_MOST_BYTES // 10**6} MB, a table's limit")
    require(rows <= MOST_ROWS, f"{path} has over {MOST_ROWS:,} rows, a table's limit")


def read_lines(path: Path) -> list[str]:
    data = path.read_bytes()
    # UTF-8, or UTF-16 as Excel's "Unicode Text" is.
    text = data.decode(json.detect_encoding(data))
    refuse_if_huge(path, rows=text.count("\n") - 1)
    return io.StringIO(text, newline=None).readlines()


def _delimited(path: Path) -> Iterator[Grid]:
    # An open quote takes in the empty line at the end, which gives it away.
    lines = [*read_lines(path), ""]
    return (Grid(enumerate(_split(lines, delimiter), start=1)) for delimiter in _DELIMITERS)


def _split(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """The cells of each row. A quote that is never closed must not swallow the rows below it."""
    done = 0
    while True:
        first = done
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                end = first + reader.line_num
                if end > done + 1 and _are_rows(lines[done + 1 : end], delimiter, len(cells)):
                    break
                done = end
                yield cells
            else:
                return
            problem = "a quote is not closed"
        except csv.Error as error:
            problem = f"a quote is not closed, or a cell is too long ({error})"
        if delimiter != "\t":
            raise csv.Error(f"line {done + 1}: {problem}. Close or remove the quote.")
        # Most programs write TSV with no quoting, so there the quote is part of the text.
        yield lines[done].split("\t")
        done += 1


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the further lines of a quoted cell are rows of the table, and not prose."""
    counts = [line.count(delimiter) - line.count(delimiter + " ") for line in lines]
    full = sum(count >= max(width - 1, 1) for count in counts)
    return not lines[-1] or 2 * full >= len(lines)


def _workbook(path: Path) -> Iterator[Grid]:
    import openpyxl

    with ZipFile(path) as archive:
        refuse_if_huge(path, size=sum(member.file_size for member in archive.infolist()))
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        require(
            not any(_UNCALCULATED.search(archive.read(name)) for name in sheets),
            f"{path} has formulas that were never calculated. Save it from a spreadsheet.",
        )
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            # Some programs state a wrong size, and the rows past it would be lost.
            sheet.reset_dimensions()
            rows = (list(map(_text, row)) for row in sheet.iter_rows(values_only=True))
            yield Grid(enumerate(rows, start=1), sheet.title)


def _json(path: Path) -> list[Grid]:
    """An object on each line, or one array of objects."""
    numbered = enumerate(read_lines(path), start=1)
    lines = {number: line for number, line in numbered if line.strip()}
    records = {}
    if next(iter(lines.values()), "").lstrip().startswith("["):
        records = dict(enumerate(json.loads("".join(lines.values())), start=1))
    else:
        for number, line in lines.items():
            try:
                records[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not a JSON object ({error.msg})") from None
    for number, record in records.items():
        require(isinstance(record, dict), f"{path}, row {number}: expected a JSON object")
    return [_record_grid(records)]


def _parquet(path: Path) -> list[Grid]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        about = file.metadata
        size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        refuse_if_huge(path, size, about.num_rows)
        # pandas stores an index that has no name under this one.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        return [_record_grid(dict(enumerate(file.read(names).to_pylist(), start=1)))]


def _record_grid(records: Mapping[int, Mapping[str, Any]]) -> Grid:
    header = list(dict.fromkeys(chain.from_iterable(records.values())))
    rows = ((n, [_text(record.get(key)) for key in header]) for n, record in records.items())
    return Grid(chain([(0, header)], rows))


def _text(value: Any) -> str:
    if isinstance(value, dict) and "path" in value:
        # The audio column of a Hugging Face data set.
        if value.get("bytes"):
            raise ValueError("it holds the audio itself. Save the clips as files, and list those.")
        value = value["path"]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


_READERS = {
    **dict.fromkeys([".csv", ".tsv"], _delimited),
    **dict.fromkeys([".xlsx", ".xlsm"], _workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    ".parquet": _parquet,
}
TABLE_SUFFIXES = frozenset(_READERS)
