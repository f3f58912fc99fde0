"""Write records as CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_FORMULA = re.compile(r"(?!([+-]?\d+(\.\d+)?|-)\Z)[=+\-@\t\r]")


def write_csv(out: TextIO, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record[column]) for column in columns] for record in records)


def csv_text(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    write_csv(text, columns, records)
    return text.getvalue()


def without_formula_guard(cell: str) -> str:
    """The text that a written cell stands for."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run such text as a formula; the apostrophe keeps it text.
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
