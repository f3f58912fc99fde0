"""What `affect predict` prints and writes."""

import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

from affect.audio import read_blocks
from affect.config import require
from affect.errors import AffectError
from affect.inference.prediction import SPAN_COLUMNS, Prediction
from affect.inference.predictor import Predictor
from affect.inference.timeline.overwriting import require_replaceable
from affect.inference.timeline.rows import Timeline
from affect.scoring.targets import Target
from affect.text.columns import align
from affect.text.csv_output import write_csv

STANDARD_INPUT = "-"
Record = dict[str, Any]


def check_request(
    files: Sequence[str], timeline: bool, outputs: Mapping[str, Path], force: bool
) -> None:
    live = STANDARD_INPUT in files
    require(not live or timeline, "standard input is read with --timeline only")
    if live or outputs:
        require(len(files) == 1, "a saved or live timeline takes one recording")
    require(not (live and ".html" in outputs), "--html needs a file, as the page holds its audio")
    distinct = {path.resolve() for path in outputs.values()}
    require(len(distinct) == len(outputs), "give each output its own file")
    for path in outputs.values():
        require_replaceable(path, files[0], force)


def print_predictions(predictor: Predictor, files: Sequence[str], style: str) -> int:
    """Returns the exit status, which is 1 if a file could not be read."""
    errors: list[AffectError] = []

    def records() -> Iterator[Record]:
        for outcome in predictor.predict_files(files):
            if isinstance(outcome, AffectError):
                _note(outcome, errors)
            else:
                yield outcome.record()

    _print(["file", "prediction"], predictor.classes, records(), style)
    return 1 if errors else 0


def print_timelines(
    predictor: Predictor,
    files: Sequence[str],
    style: str,
    outputs: Mapping[str, Path],
    force: bool,
    who: Mapping[str, Any],
) -> int:
    """As `print_predictions`.

    `outputs` are the files to save, by their usual ending. `who` has `parties` and `only`.
    """
    errors: list[AffectError] = []
    timelines: list[Timeline] = []

    def rows() -> Iterator[Prediction]:
        for file in files:
            try:
                if file == STANDARD_INPUT:
                    yield from _live_rows(predictor, who, timelines)
                else:
                    timelines.append(predictor.timeline(file, **who))
                    yield from timelines[-1].rows
            except AffectError as error:
                _note(error, errors)

    columns, live = ["file", *SPAN_COLUMNS, "prediction"], STANDARD_INPUT in files
    _print(columns, predictor.classes, (row.record() for row in rows()), style, live)
    for timeline in timelines:
        if style == "table":
            print(f"\n{_summary(timeline)}" if timeline.rows else f"{timeline.file}: no speech")
        for kind, path in outputs.items():
            from affect.inference.timeline.files import write

            write(timeline, path, kind, force)
    return 1 if errors else 0


def _live_rows(
    predictor: Predictor, who: Mapping[str, Any], timelines: list[Timeline]
) -> Iterator[Prediction]:
    # Unbuffered, so that a read gives what has come and does not wait for more.
    with (
        open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe,
        _ctrl_c_ends(pipe.fileno()),
    ):
        blocks = read_blocks(cast(BinaryIO, pipe))
        first, rate = next(blocks)
        stream, rows = predictor.stream(rate, first.shape[1], **who), []
        for block in chain([first], (block for block, _ in blocks), [None]):
            for row in stream.close() if block is None else stream.feed(block):
                rows.append(replace(row, file=STANDARD_INPUT))
                yield rows[-1]
    timeline = Timeline(STANDARD_INPUT, stream.seconds, predictor.classes, rows, predictor.name)
    timelines.append(timeline)


@contextmanager
def _ctrl_c_ends(descriptor: int) -> Iterator[None]:
    """Ctrl-C is how live audio stops, so it ends the input and the timeline is still saved."""

    def end(*_: object) -> None:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), descriptor)

    before = signal.signal(signal.SIGINT, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _note(error: AffectError, errors: list[AffectError]) -> None:
    print(f"error: {error}", file=sys.stderr)
    errors.append(error)


def _print(
    leading: list[str],
    classes: Sequence[str],
    records: Iterable[Record],
    style: str,
    live: bool = False,
) -> None:
    """CSV and JSON go out a record at a time, and so does a live table."""
    columns = [*leading, *Target(tuple(classes)).columns]
    records = _flushing(records) if live else records
    if style == "csv":
        write_csv(sys.stdout, columns, records)
    elif style == "json":
        print("[", end="")
        for number, record in enumerate(records):
            print(f"{',' if number else ''}\n  {json.dumps(record)}", end="")
        print("\n]")
    elif live:
        span = ["", "customer", "0000.00", "0000.00"]
        widest = ["", *span, max(classes, key=len), *[""] * len(classes)]
        print(align([columns, widest], len(leading)).splitlines()[0])
        for record in records:
            print(align([columns, widest, _cells(record)], len(leading)).splitlines()[-1])
    elif rows := list(map(_cells, records)):
        print(align([columns, *rows], text_columns=len(leading)))


def _flushing(records: Iterable[Record]) -> Iterator[Record]:
    """Flushes stdout once each record has been printed."""
    for record in records:
        yield record
        sys.stdout.flush()


def _cells(record: Record) -> list[str]:
    values = ("" if value is None else value for value in record.values())
    return [f"{value:.2f}" if isinstance(value, float) else str(value) for value in values]


def _summary(timeline: Timeline) -> str:
    rows = [[str(timeline.file), "speech", *timeline.classes]]
    summary = timeline.summary()
    for party, own in timeline.parties().items():
        total = sum(row.end - row.start for row in own)
        shares = [f"{part / total:.0%}" for part in summary[party].values()]
        name = party if isinstance(party, str) else f"party {party}"
        labelled = own[0].prediction is not None
        rows.append([name, f"{total:.1f} s", *(shares if labelled else ["-"] * len(shares))])
    return align(rows)
