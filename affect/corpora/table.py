"""The user's own table of files, labels and speakers."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from affect.config import require
from affect.corpora.cells import column_name, read_rows
from affect.corpora.settings import DataConfig
from affect.errors import AffectError, listing, suggestion
from affect.manifest import DEVEL, TEST, TRAIN, VOTES, Manifest, build_manifest

log = logging.getLogger(__name__)

_PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], DEVEL),
    **dict.fromkeys(["test", "testing"], TEST),
}


# What else people call a column, where the table has none of the usual name.
_ALIASES = {
    "file": (
        *("path", "filename", "file_name", "filepath", "file_path"),
        *("audio", "audio_file", "audio_path", "wav", "wav_file", "wav_path"),
    ),
    "label": ("emotion", "emotion_label", "class", "category", "target"),
    "speaker": ("speaker_id", "speakerid", "spk", "spk_id", "actor", "actor_id", "subject_id"),
}
# Not taken for start and end, as beside clips that are already cut they tell where those came from.
_LIKE_TIMES = {"start_time", "end_time", "onset", "offset", "begin", "stop"}
_COLUMNS = (*_ALIASES, "start", "end", "fold", "split")


def read_table(path: Path, config: DataConfig) -> Manifest:
    named = {
        column_name(ours): column_name(theirs) for ours, theirs in config.pairs("columns").items()
    }
    for column in named:
        require(
            column in _COLUMNS,
            f"data.columns: '{column}' is unknown. {suggestion(column, _COLUMNS)}",
        )
    rows = read_rows(path, ["file", "label"], lambda cells: _header(path, cells, named))
    spellings = {
        column: usual_spellings(row.get(column, "") for row in rows.values())
        for column in ("label", "speaker", "fold")
    }
    parsed, problems = [], []
    first_rows: dict[tuple[str, ...], int] = {}
    for number, row in rows.items():
        try:
            parsed.append(_parse(row, spellings))
            clip = tuple(row.get(column, "") for column in ("file", "channel", "start", "end"))
            if first_rows.setdefault(clip, number) != number:
                raise AffectError(f"repeats the clip of row {first_rows[clip]}")
        except AffectError as error:
            problems.append(f"row {number}: {error}")
    if problems:
        raise AffectError(f"{path} has {len(problems)} bad row(s):{listing(problems)}")
    root = Path(config.audio_folder).expanduser() if config.audio_folder else path.parent
    require(root.is_dir(), f"data.audio_folder: {root} is not a folder")
    return build_manifest(path.stem, "table", root, parsed)


def _header(path: Path, cells: list[str], named: dict[str, str]) -> list[str]:
    """The cells under the names that affect uses, if they make a header at all."""
    names = [column_name(cell) for cell in cells]
    free = [name for name in names if name not in named.values()]
    sources = {
        column: [column] if column in free else [name for name in free if name in aliases]
        for column, aliases in _ALIASES.items()
    } | {column: [name for name in names if name == theirs] for column, theirs in named.items()}
    if not (sources["file"] and sources["label"]):
        return []
    for column, found in sources.items():
        require(bool(found) or column not in named, f"{path} has no column '{named.get(column)}'")
        require(
            len(set(found)) < 2,
            f"{path}: the {column} could be in {' or '.join(map(repr, found))}. "
            f"Name the column with data.columns={column}=NAME.",
        )
    for name in sorted(set(free) & _LIKE_TIMES) if not {"start", "end"} & {*names, *named} else ():
        log.warning(
            "'%s' is a slice. To cut the audio by it, set data.columns=start=...,end=...", name
        )
    ours = {found[0]: column for column, found in sources.items() if found}
    # A column that gave up its name to another stays as a slice.
    return [ours.get(name, f"other_{name}" if name in named else name) for name in names]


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
    parsed["channel"] = _number(row, "channel")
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
