"""The user's own table of files, labels and speakers."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from affect.corpora.cells import column_name, read_rows
from affect.errors import AffectError, listing
from affect.manifest import DEVEL, TEST, TRAIN, VOTES, Manifest, build_manifest

_PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], DEVEL),
    **dict.fromkeys(["test", "testing"], TEST),
}


def read_table(path: Path) -> Manifest:
    rows = read_rows(path, ["file", "label"], column_name)
    spellings = {
        column: usual_spellings(row.get(column, "") for row in rows.values())
        for column in ("label", "speaker", "fold")
    }
    parsed, problems = [], []
    first_rows: dict[tuple[str, ...], int] = {}
    for number, row in rows.items():
        try:
            parsed.append(_parse(row, spellings))
            clip = tuple(row.get(column, "") for column in ("file", "start", "end"))
            if first_rows.setdefault(clip, number) != number:
                raise AffectError(f"repeats the clip of row {first_rows[clip]}")
        except AffectError as error:
            problems.append(f"row {number}: {error}")
    if problems:
        raise AffectError(f"{path} has {len(problems)} bad row(s):{listing(problems)}")
    return build_manifest(path.stem, "table", path.parent, parsed)


def plain(text: str) -> str:
    return column_name(unicodedata.normalize("NFC", text))


def usual_spellings(values: Iterable[str]) -> dict[str, str]:
    """'Anger' and 'anger' are one value, spelt as most rows spell it."""
    counts = Counter(value for value in values if value)
    return {plain(value): value for value, _ in reversed(counts.most_common())}


def _parse(row: dict[str, str], spellings: dict[str, dict[str, str]]) -> dict[str, Any]:
    parsed: dict[str, Any] = {key: text for key, text in row.items() if not key.startswith(VOTES)}
    if not row["file"]:
        raise AffectError("the file is empty")
    if "split" in row:
        if row["split"].casefold() not in _PARTS:
            raise AffectError(f"split '{row['split']}' is not train, devel or test")
        parsed["split"] = _PARTS[row["split"].casefold()]
    for column, usual in spellings.items():
        parsed[column] = usual.get(plain(row.get(column, "")), "")
        blind = column == "label" and parsed.get("split") == TEST
        if not parsed[column] and (usual or column == "label") and not blind:
            raise AffectError(f"the {column} is empty")
    parsed["start"], parsed["end"] = _number(row, "start"), _number(row, "end")
    if parsed["end"] <= (0 if math.isnan(parsed["start"]) else parsed["start"]):
        raise AffectError(f"end {row['end']} is not after the start")
    for column in row:
        if column.startswith(VOTES):
            category = column.removeprefix(VOTES)
            parsed[VOTES + spellings["label"].get(plain(category), category)] = _number(row, column)
    return parsed


def _number(row: dict[str, str], column: str) -> float:
    """NaN for an empty cell. Seconds and votes have no thousands, so a comma is a decimal one."""
    text = row.get(column, "")
    if not text:
        return math.nan
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise AffectError(f"{column} '{text}' is not a number of 0 or more")
    return value
