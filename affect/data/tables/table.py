"""The user's own table of files, labels and speakers."""

import logging
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.manifest import PARTS, TEST, VOTES, Manifest, clip_keys, from_table, votes_in
from affect.data.parties import has_parties
from affect.data.settings import DataConfig
from affect.data.spellings import is_missing, is_no_value, meaning, plain, usual_spellings
from affect.data.tables.annotations import as_sheets, read_annotations
from affect.data.tables.cells import Sheet, read_sheets
from affect.data.tables.columns import NONE, header, named_columns
from affect.data.tables.reviews import only_reviewed, without_second_saves
from affect.data.tables.table_audio import find_audio, is_cut_already
from affect.data.tables.times import KEEP_TIMES, number, seconds, time_columns, units_per_second
from affect.errors import AffectError, listing

log = logging.getLogger(__name__)

_NEEDS = "file and label. For other names, set data.columns=file=NAME,label=NAME."
_SIDES = {"left": 0.0, "l": 0.0, "right": 1.0, "r": 1.0}


def read_table(path: Path, config: DataConfig, labelled: bool = True) -> Manifest:
    annotations = read_annotations(path)
    if annotations is None:
        sheets = table_sheets(path, config, labelled)
    else:
        sheets = as_sheets({path: annotations}, audio_root(path.parent, config))
    return from_sheets(path, sheets, config, labelled)


def audio_root(beside: Path, config: DataConfig) -> Path:
    """The folder that a table's relative files lie in. `beside` is the table's own."""
    root = Path(config.audio_folder).expanduser() if config.audio_folder else beside
    require(root.is_dir(), f"data.audio_folder: {root} is not a folder")
    return root


def table_sheets(path: Path, config: DataConfig, labelled: bool = True) -> list[Sheet]:
    needs = _NEEDS if labelled else "file"
    return read_sheets(path, partial(header, path, named_columns(config), labelled), needs)


def from_sheets(
    path: Path, sheets: Sequence[Sheet], config: DataConfig, labelled: bool = True
) -> Manifest:
    """The sheets of a file or folder as one table. Names such as train and test are the split."""
    sheets = only_reviewed(path, sheets) if labelled else sheets
    sheets = [sheet for sheet in sheets if sheet.numbers]
    require(bool(sheets), f"{path}: found no utterances in it")
    root = audio_root(path if path.is_dir() else path.parent, config)
    paths = find_audio(root, dict.fromkeys(f for sheet in sheets for f in sheet.columns["file"]))
    parts = {PARTS.get(plain(sheet.name)) for sheet in sheets}
    named = named_columns(config)
    are_parts = len(parts) > 1 and None not in parts and "split" not in named

    problems = _Problems(sheets)
    tables, first_row = [], 0
    for sheet in sheets:
        part = {"split": [sheet.name] * len(sheet.numbers)} if are_parts else {}
        cells = _Cells(part | sheet.columns, first_row, problems)
        tables.append(_parse(path, cells, paths, named))
        first_row += len(sheet.numbers)
    table = pd.concat(tables)
    table = table.fillna({name: "" for name in table if table[name].dtype != float})

    if labelled:
        _settle_labels(table, config, problems)
        _settle_ids(table, config, problems)
        table = without_second_saves(table, sheets)
        _note_repeats(table, problems)
    else:
        table["label"] = ""
    problems.stop(path)
    return from_table(path.stem, "table", _with_votes_by_label(table))


class _Problems:
    """The first fault of each bad row, so that all are listed at once."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self._sheets = sheets
        self._faults: dict[int, str] = {}
        self._advice: dict[str, None] = {}

    def note(self, rows: Iterable[int], fault: str, advice: str = "") -> None:
        for row in rows:
            if row not in self._faults:
                self._faults[row] = fault
                self._advice[advice] = None

    def place(self, row: int) -> str:
        for sheet in self._sheets:
            if row < len(sheet.numbers):
                break
            row -= len(sheet.numbers)
        name = f"'{sheet.name}' " if len(self._sheets) > 1 else ""
        return f"{name}row {sheet.numbers[row]}"

    def stop(self, path: Path) -> None:
        if self._faults:
            lines = [f"{self.place(row)}: {fault}" for row, fault in sorted(self._faults.items())]
            advice = "".join(f"\n{sentence}" for sentence in self._advice if sentence)
            raise AffectError(f"{path} has {len(lines)} bad row(s):{listing(lines)}{advice}")


class _Cells:
    """One sheet's text, with its rows numbered as in the whole table."""

    def __init__(self, columns: dict[str, list[str]], first_row: int, problems: _Problems) -> None:
        self.columns, self.problems = columns, problems
        self.rows = pd.RangeIndex(first_row, first_row + len(columns["file"]))

    def parse(self, name: str, read: Callable[[str], Any], bad: Any, advice: str = "") -> list[Any]:
        """Each distinct text is read once. A cell that is refused is noted, and becomes `bad`."""
        values, faults = {}, {}
        for text in set(self.columns[name]):
            try:
                values[text] = read(text)
            except AffectError as error:
                values[text], faults[text] = bad, f"{name} {error}"
        for row, text in zip(self.rows, self.columns[name], strict=True) if faults else ():
            if text in faults:
                self.problems.note([row], faults[text], advice)
        return [values[text] for text in self.columns[name]]


def _parse(
    path: Path, cells: _Cells, paths: Mapping[str, str], named: Mapping[str, str]
) -> pd.DataFrame:
    files, times = cells.columns["file"], time_columns(path, cells.columns, named)
    columns: dict[str, Any] = {"file": files, "path": [paths[file] for file in files]}
    columns["channel"] = math.nan
    for name in cells.columns:
        if name == "channel":
            advice = f"If it is not the audio's channel, set data.columns=channel={NONE}."
            columns[name] = cells.parse(name, _channel, math.nan, advice)
        elif name == "split":
            columns[name] = cells.parse(name, _part, "")
        elif name.startswith(VOTES):
            columns[name] = cells.parse(name, lambda text: number(text or "0"), 0.0)
        elif name in times.values():
            columns[name] = cells.columns[name]
        elif name != "file":
            columns[name] = cells.parse(name, partial(unicodedata.normalize, "NFC"), "")
    table = pd.DataFrame(columns, index=cells.rows)
    cells.problems.note(table.index[table["file"] == ""], "the file is empty")

    spans = _spans(cells, times)
    if times and is_cut_already(path, table[["path", "channel"]].join(spans)):
        log.warning("%s: the clips are cut already, so their times are kept as slices.", path)
        times, spans = {}, _spans(cells, {})
    table = table.drop(columns=list(times.values()))
    return table.rename(columns={name: f"other_{name}" for name in spans}).join(spans)


def _channel(text: str) -> float:
    word = plain(text)
    if is_missing(word):
        return math.nan
    if word not in _SIDES and not (word.isdecimal() and len(word) < 4):
        raise AffectError(f"'{text}' is not a channel's number from 0, left or right")
    return _SIDES[word] if word in _SIDES else float(word)


def _part(text: str) -> str:
    if plain(text) not in PARTS:
        raise AffectError(f"'{text}' is not train, devel or test")
    return PARTS[plain(text)]


def _spans(cells: _Cells, times: Mapping[str, str]) -> pd.DataFrame:
    spans = pd.DataFrame(math.nan, index=cells.rows, columns=["start", "end", "duration"])
    for role, name in times.items():
        read = partial(seconds, per_second=units_per_second(name))
        spans[role] = cells.parse(name, read, math.nan, KEEP_TIMES)
    if "start" not in times:
        spans["start"] = (spans["end"] - spans["duration"]).round(9)
        cells.problems.note(spans.index[spans["start"] < 0], "it lasts longer than its end allows")
    start = spans["start"].fillna(0)
    spans["end"] = spans["end"].fillna((start + spans["duration"]).round(9))
    for row, end in spans["end"][spans["end"] <= start].items():
        cells.problems.note([row], f"end {end:g} is not after the start")
    if "start" in times:
        written = np.array(cells.columns[times["start"]], dtype=object) != ""
        unknown = written & spans["start"].isna() & spans["end"].notna()
        cells.problems.note(spans.index[unknown], "it has an end, but its start is not known")
    return spans[["start", "end"]]


def _settle_labels(table: pd.DataFrame, config: DataConfig, problems: _Problems) -> None:
    """Only a test row may lack a label. 'NA' is no class unless the settings speak of it."""
    labels = table["label"]
    blind = table["split"] == TEST if "split" in table else pd.Series(False, table.index)
    spoken_of = set(map(plain, config.named_labels))
    lacking = [text for text in labels.unique() if is_no_value(text)]
    lacking = [text for text in lacking if plain(text) not in spoken_of]
    problems.note(table.index[(labels == "") & ~blind], "the label is empty")
    # data.classes leaves these rows out, and counts them.
    for text in () if config.classes else lacking:
        problems.note(
            table.index[(labels == text) & ~blind],
            f"the label is missing ('{text}')",
            "Label these rows, or name the classes to keep with data.classes=A,B.",
        )
    labels = labels.mask(labels.isin(lacking) & blind, "")
    table["label"] = labels.map(usual_spellings(labels.tolist()))


def _settle_ids(table: pd.DataFrame, config: DataConfig, problems: _Problems) -> None:
    """Speakers, folds and parts are given for all rows or for none. A group may be left out."""
    speakers_follow = bool(config.speaker_pattern) or has_parties(table)
    for name in table.columns.intersection(["speaker", "group", "fold", "split"]):
        given = table[name]
        lacking = given.isin([text for text in given.unique() if is_no_value(text)])
        optional = name == "group" or (name == "speaker" and speakers_follow)
        if not (optional or lacking.all()):
            for row, text in given[lacking].items():
                fault = f"missing ('{text}')" if text else "empty"
                problems.note([row], f"the {name} is {fault}")
        given = given.mask(lacking, "")
        table[name] = given.map(usual_spellings(given.tolist()))


def _note_repeats(table: pd.DataFrame, problems: _Problems) -> None:
    clips = clip_keys(table)
    first_rows: dict[tuple[Any, ...], int] = {}
    for row, *clip in clips[clips.duplicated(keep=False)].itertuples():
        if (first := first_rows.setdefault(tuple(clip), row)) != row:
            problems.note(
                [row],
                f"repeats the clip of {problems.place(first)}",
                "Rows that share a file need their own start and end, or channel.",
            )


def _with_votes_by_label(table: pd.DataFrame) -> pd.DataFrame:
    """Each `votes_` column takes the spelling of its label, and those of one label are summed."""
    labels = table["label"].unique()
    spelt = {key(label): label for key in (meaning, plain) for label in labels}
    sources = defaultdict(list)
    for name in votes_in(table):
        category = name.removeprefix(VOTES)
        label = spelt.get(plain(category)) or spelt.get(meaning(category), category)
        sources[VOTES + label].append(name)
    votes = {name: table[names].sum(axis=1) for name, names in sources.items()}
    return table.drop(columns=votes_in(table).columns).assign(**votes)
