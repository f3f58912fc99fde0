"""Tables that began as a timeline, in which only the rows that somebody reviewed have a label."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from affect.config import require
from affect.data.manifest import TEST
from affect.data.spellings import PARTS, plain
from affect.data.tables.cells import NoTableError, Sheet
from affect.text.csv_output import without_formula_guard

log = logging.getLogger(__name__)

_TIMELINE_COLUMNS = {"channel", "start", "end", "prediction"}
_HOW_TO_REVIEW = (
    "Save corrections from a timeline's page, fill in a 'label' column, or in Audacity labels "
    "and TextGrids remove the '?' from each label that you have checked."
)


def is_review(sheet: Sheet) -> bool:
    return set(sheet.columns) >= _TIMELINE_COLUMNS


def refuse_predictions(path: Path, header: Sequence[str], label: str | None) -> None:
    """`label` is the column that would give the labels, if any would."""
    if set(header) >= _TIMELINE_COLUMNS and label in (None, "prediction"):
        raise NoTableError(f"{path} holds a model's predictions, not labels. {_HOW_TO_REVIEW}")


def only_reviewed(path: Path, sheets: Sequence[Sheet]) -> list[Sheet]:
    """Without the rows that have no label, or that an earlier sheet has, as a second save does."""
    kept, earlier, unreviewed = [], set[tuple[str, ...]](), 0
    for sheet in sheets:
        if not is_review(sheet):
            kept.append(sheet)
            continue
        reviewed = list(_reviewed_rows(sheet))
        unreviewed += len(sheet.numbers) - len(reviewed)
        names = ("file", "channel", "start", "end", "label")
        keys = {row: tuple(sheet.columns[name][row] for name in names) for row in reviewed}
        kept.append(_with_rows(sheet, [row for row in reviewed if keys[row] not in earlier]))
        earlier.update(keys.values())
    if unreviewed:
        require(
            any(sheet.numbers for sheet in kept),
            f"{path}: none of its {unreviewed} rows has been reviewed. {_HOW_TO_REVIEW}",
        )
        log.warning("%s: left out %d row(s) that nobody reviewed.", path, unreviewed)
    return kept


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
