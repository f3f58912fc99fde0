"""A timeline as a page with a player, as Audacity labels, as a Praat TextGrid or as RTTM."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from affect.data.tables.annotations import track_name, unreviewed
from affect.inference.parties.rttm import rttm_lines
from affect.inference.prediction import Prediction
from affect.inference.timeline.overwriting import remember, require_replaceable
from affect.inference.timeline.page import write_page
from affect.storage import write_text

if TYPE_CHECKING:
    from affect.inference.timeline.rows import Timeline


def write(timeline: Timeline, path: Path, kind: str, force: bool) -> None:
    """`kind` is the format's usual ending, which `path` need not have."""
    require_replaceable(path, timeline.file, force)
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[kind](timeline, path.resolve())
    remember(path)


def _audacity_labels(timeline: Timeline) -> Iterator[str]:
    for row in sorted(timeline.rows, key=lambda row: row.start):
        text = f"{track_name(row.party, row.channel)}: {unreviewed(row.prediction)}"
        yield f"{row.start:.6f}\t{row.end:.6f}\t{_one_line(text)}\n"


def _textgrid(timeline: Timeline) -> Iterator[str]:
    """Praat's long text format: a tier per party, with empty intervals between the segments."""
    tiers: dict[str, list[Prediction]] = {}
    for row in chain.from_iterable(timeline.parties().values()):
        tiers.setdefault(track_name(row.party, row.channel), []).append(row)
    tiers = tiers or {track_name(0, 0): []}
    last = max([timeline.seconds, *(row.end for row in timeline.rows)])
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {last}\n'
    yield f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for tier, (name, rows) in enumerate(tiers.items(), start=1):
        intervals, time = [], 0.0
        for row in rows:
            intervals += [(time, row.start, ""), (row.start, row.end, unreviewed(row.prediction))]
            time = row.end
        intervals = [one for one in [*intervals, (time, last, "")] if one[0] < one[1]]
        yield f'    item [{tier}]:\n        class = "IntervalTier"\n'
        yield f"        name = {_quoted(name)}\n        xmin = 0\n        xmax = {last}\n"
        yield f"        intervals: size = {len(intervals)}\n"
        for number, (start, end, label) in enumerate(intervals, start=1):
            yield f"        intervals [{number}]:\n            xmin = {start}\n"
            yield f"            xmax = {end}\n            text = {_quoted(label)}\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _quoted(text: str) -> str:
    return '"' + _one_line(text).replace('"', '""') + '"'


WRITERS: dict[str, Callable[[Timeline, Path], None]] = {
    ".html": write_page,
    ".txt": lambda timeline, path: write_text(path, _audacity_labels(timeline)),
    ".textgrid": lambda timeline, path: write_text(path, _textgrid(timeline)),
    ".rttm": lambda timeline, path: write_text(path, rttm_lines(timeline.file, timeline.rows)),
}
