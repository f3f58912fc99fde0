"""The measure of sustained negative speech by which calls are ranked.

A party's score is the mean probability of a negative label over its most negative five seconds of
speech within any one minute. Seconds that it lacks count as 0, so one sharp word scores low.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from affect.config import require
from affect.data.spellings import meaning
from affect.inference.prediction import Prediction
from affect.inference.timeline.rows import Timeline
from affect.scoring.false_alarms import negative_classes
from affect.scoring.priors import class_number

_SCORED_SECONDS, _WITHIN_SECONDS, _ENDING_SECONDS = 5.0, 60.0, 10.0


@dataclass(frozen=True)
class PartyScore:
    # From 0 to 1.
    score: float
    # The party's segments in that minute, the most negative first.
    moments: list[Prediction]
    # The likeliest label over the party's last ten seconds of speech.
    ending: str


def choose_negative(classes: Sequence[str], named: Sequence[str] | None) -> tuple[str, ...]:
    """The classes that count as negative: the user's, or else the known ones but sadness."""
    if named:
        numbers = {class_number(name.strip(), classes, "--negative names") for name in named}
        chosen = [classes[number] for number in sorted(numbers)]
    else:
        neutral = next((name for name in classes if meaning(name) == "neutral"), "")
        known = negative_classes(classes, neutral)
        # Models take quiet, ordinary voices for sad ones, which would fill the top of the list.
        chosen = [name for name in known if meaning(name) != "sadness"] or known
    require(
        len(chosen) < len(classes),
        f"name some but not all of {', '.join(classes)} with --negative, to rank the calls by",
    )
    return tuple(chosen)


def score_parties(timeline: Timeline, negative: Sequence[str]) -> dict[int | str, PartyScore]:
    """For each party that is labelled, the highest score first."""
    scores = {}
    for party, rows in timeline.parties().items():
        if labelled := [row for row in rows if row.prediction is not None]:
            scores[party] = _score_party(sorted(labelled, key=lambda row: row.start), negative)
    return dict(sorted(scores.items(), key=lambda item: -item[1].score))


def _score_party(rows: list[Prediction], negative: Sequence[str]) -> PartyScore:
    def negativity(row: Prediction) -> float:
        return sum(row.probabilities[name] for name in negative)

    starts = [row.start for row in rows]
    best, moments = -1.0, []
    for first, start in enumerate(starts):
        minute = rows[first : bisect_left(starts, start + _WITHIN_SECONDS)]
        minute.sort(key=negativity, reverse=True)
        worst = _first_seconds(minute, _SCORED_SECONDS)
        score = sum(seconds * negativity(row) for row, seconds in worst) / _SCORED_SECONDS
        if score > best:
            best, moments = score, minute

    last = list(_first_seconds(rows[::-1], _ENDING_SECONDS))
    totals = {
        name: sum(seconds * row.probabilities[name] for row, seconds in last)
        for name in rows[0].probabilities
    }
    return PartyScore(best, moments, max(totals, key=totals.__getitem__))


def _first_seconds(
    rows: Sequence[Prediction], seconds: float
) -> Iterator[tuple[Prediction, float]]:
    """The first rows, each with the seconds of it that fit in that many."""
    left = seconds
    for row in rows:
        yield row, min(row.end - row.start, left)
        left -= row.end - row.start
        if left <= 0:
            return
