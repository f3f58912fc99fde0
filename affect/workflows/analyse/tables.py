"""The stored results -> `calls.csv`, `parties.csv` and `segments.csv`, a call at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from affect.data.spellings import plain
from affect.inference.prediction import SPAN_COLUMNS, Prediction
from affect.inference.timeline.rows import Timeline
from affect.scoring.targets import Target
from affect.storage import writing_text
from affect.text.csv_output import write_csv
from affect.workflows.analyse.call import Call, Result, Status
from affect.workflows.analyse.ranking import PartyScore, score_parties
from affect.workflows.analyse.recordings import Recording

log = logging.getLogger(__name__)

Record = dict[str, Any]

_SCORE = ("score", "moment_start", "moment_end", "moment_label", "ending")
_LOST = Result(Status.FAILED, "its result is damaged. Run the command again")


@dataclass(frozen=True)
class Tables:
    classes: tuple[str, ...]
    negative: tuple[str, ...]
    with_words: bool
    # The names of the columns of the user's table.
    given: tuple[str, ...]

    def write(self, out: Path, calls: Iterable[tuple[Recording, Call]]) -> list[Record]:
        """All three list the calls in the order of their rank. Returns the rows of `calls.csv`."""
        ranked = sorted(
            ((self._call(*pair), *pair) for pair in calls), key=lambda one: _order(one[0])
        )
        for rank, (record, _, _) in enumerate(ranked, start=1):
            record["rank"] = rank if record["status"] == Status.OK else None

        def each(rows: Callable[[Result], Iterator[Record]]) -> Iterator[Record]:
            for _, recording, call in ranked:
                for row in rows(call.load() or _LOST):
                    yield row | self._about(recording)

        records, columns = [record for record, _, _ in ranked], self._columns()
        rows = {"calls": records, "parties": each(self._parties), "segments": each(self._segments)}
        for name, own in columns.items():
            with writing_text(out / f"{name}.csv") as file:
                write_csv(file, [*own, *self.users_columns.values()], rows[name])
        return records

    @cached_property
    def users_columns(self) -> dict[str, str]:
        """The table's names -> those in the results, where some are taken."""
        # In `segments.csv`, a `label` would pass every segment off as reviewed.
        taken = {"words", "label", *(name for own in self._columns().values() for name in own)}
        names = {}
        for given in self.given:
            name = given
            while plain(name) in taken or (name != given and name in self.given):
                name = f"other_{name}"
            if name != given:
                log.warning("The table's column '%s' is called '%s' in the results.", given, name)
            names[given] = name
        return names

    def _columns(self) -> dict[str, list[str]]:
        words = ["words"] if self.with_words else []
        call = ["file", "status", "rank", *_SCORE, "party", *words, "parties", "seconds"]
        party = ["file", "party", "channel", *_SCORE, *words, "speech_seconds"]
        segment = ["file", *SPAN_COLUMNS, "prediction", *Target(self.classes).columns]
        return {
            "calls": [*call, "speech_seconds", "problem", "page"],
            "parties": [*party, *(f"seconds_{name}" for name in self.classes)],
            "segments": [*segment, *words],
        }

    def _about(self, recording: Recording) -> Record:
        cells = {self.users_columns[name]: cell for name, cell in recording.columns.items()}
        return {"file": recording.file, **cells}

    def _call(self, recording: Recording, call: Call) -> Record:
        """A call has the score, the moment and the ending of its most negative party."""
        result = call.load() or _LOST
        scores = score_parties(self._timeline(result), self.negative)
        party, strongest = next(iter(scores.items()), (None, None))
        was_read = result.seconds is not None
        return {
            **self._about(recording),
            **self._score(strongest, result),
            "status": str(result.status),
            "party": party,
            "parties": len({row.party for row in result.rows}) if was_read else None,
            "seconds": round(result.seconds or 0, 3) if was_read else None,
            "speech_seconds": _speech_seconds(result.rows) if was_read else None,
            "problem": result.problem,
            "page": call.file("html").relative_to(call.out).as_posix() if result.rows else None,
        }

    def _parties(self, result: Result) -> Iterator[Record]:
        timeline = self._timeline(result)
        scores, summary = score_parties(timeline, self.negative), timeline.summary()
        for party, rows in timeline.parties().items():
            seconds = summary[party] if party in scores else {}
            yield {
                "party": party,
                "channel": rows[0].channel,
                "speech_seconds": _speech_seconds(rows),
                **self._score(scores.get(party), result),
                **{f"seconds_{name}": seconds.get(name) for name in self.classes},
            }

    def _segments(self, result: Result) -> Iterator[Record]:
        for row, words in zip_longest(result.rows, result.words):
            yield row.record() | {"words": words}

    def _score(self, scored: PartyScore | None, result: Result) -> Record:
        if scored is None:
            return dict.fromkeys([*_SCORE, *["words"] * self.with_words])
        moment = scored.moments[0]
        values = [
            round(scored.score, 4),
            moment.start,
            moment.end,
            moment.prediction,
            scored.ending,
        ]
        words = {"words": result.words[result.rows.index(moment)]} if self.with_words else {}
        return dict(zip(_SCORE, values, strict=True)) | words

    def _timeline(self, result: Result) -> Timeline:
        return Timeline(None, result.seconds or 0, self.classes, result.rows)


def _order(call: Record) -> tuple[int, float, str]:
    return list(Status).index(call["status"]), -(call["score"] or 0), call["file"]


def _speech_seconds(rows: Sequence[Prediction]) -> float:
    return round(sum(row.end - row.start for row in rows), 3)
