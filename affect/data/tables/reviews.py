"""Tables that began as a timeline, in which only the rows that somebody reviewed have a label."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.manifest import PARTS, TEST, clip_keys
from affect.data.spellings import plain
from affect.data.tables.cells import NoTableError, Sheet
from affect.text.csv_output import without_formula_guard

log = logging.getLogger(__name__)

_TIMELINE_COLUMNS = {"channel", "start", "end", "prediction"}
_HOW_TO_REVIEW = (
    "Save corrections from a timeline's page, fill in a 'label' column, or in Audacity labels "
    "and TextGrids remove the '?' from each label that you have checked."
)


def is_timeline(columns: Iterable[str]) -> bool:
    return set(columns) >= _TIMELINE_COLUMNS


def is_review(sheet: Sheet) -> bool:
    return is_timeline(sheet.columns)


def refuse_predictions(path: Path, header: Sequence[str], label: str | None) -> None:
    """`label` is the column that would give the labels, if any would."""
    if is_timeline(header) and label in (None, "prediction"):
        raise NoTableError(f"{path} holds a model's predictions, not labels. {_HOW_TO_REVIEW}")


def only_reviewed(path: Path, sheets: Sequence[Sheet]) -> list[Sheet]:
    """Without the reviews' rows that have no label."""
    kept = [_with_rows(one, list(_reviewed_rows(one))) if is_review(one) else one for one in sheets]
    unreviewed = sum(len(one.numbers) for one in sheets) - sum(len(one.numbers) for one in kept)
    if unreviewed:
        require(
            any(sheet.numbers for sheet in kept),
            f"{path}: none of its {unreviewed} rows has been reviewed. {_HOW_TO_REVIEW}",
        )
        log.warning("%s: left out %d row(s) that nobody reviewed.", path, unreviewed)
    return kept


def without_second_saves(table: pd.DataFrame, sheets: Sequence[Sheet]) -> pd.DataFrame:
    """`table` has the sheets' parsed rows, so it does not matter how each format writes a time."""
    reviewed = np.repeat(list(map(is_review, sheets)), [len(sheet.numbers) for sheet in sheets])
    keys = clip_keys(table).join(table.filter(["label", "split"]))
    return table[~(keys.duplicated() & reviewed)]


def _reviewed_rows(sheet: Sheet) -> Iterator[int]:
    """With any test rows, which may lack a label in every table."""
    parts = sheet.columns.get("split", [sheet.name] * len(sheet.numbers))
    for row, (label, part) in enumerate(zip(sheet.columns["label"], parts, strict=True)):
        if label or PARTS.get(plain(part)) == TEST:
            yield row


def _with_rows(sheet: Sheet, rows: list[int]) -> Sheet:
    columns = {name: [cells[row] for row in rows] for name, cells in sheet.columns.items()}
    for name in columns.keys() & {"label", "party"}:
        columns[name] = list(map(without_formula_guard, columns[name]))
    return Sheet(sheet.name, [sheet.numbers[row] for row in rows], columns)
