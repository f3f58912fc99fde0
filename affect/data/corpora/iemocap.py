"""The IEMOCAP full release (Busso et al., 2008), from its EmoEvaluation summary files."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from affect.data.corpora.files import find_below
from affect.data.manifest import VOTES, Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.errors import AffectError

log = logging.getLogger(__name__)

# Turn-line code -> the word on an evaluator's line.
WORDS = {
    "ang": "Anger",
    "hap": "Happiness",
    "neu": "Neutral",
    "sad": "Sadness",
    "exc": "Excited",
    "fru": "Frustration",
    "sur": "Surprise",
    "fea": "Fear",
    "dis": "Disgust",
    "oth": "Other",
}
_NAMES = {word: word.lower() for word in WORDS.values()} | {"Excited": "excitement"}
_KEPT = {
    "drop": {"ang", "hap", "neu", "sad"},
    "replace": {"ang", "exc", "neu", "sad"},
    "merge": {"ang", "hap", "exc", "neu", "sad"},
}
# The letter after the session says who wore the markers. The speaker's is the last one.
_TURN_LINE = re.compile(
    r"\[[\d.]+ - [\d.]+\]\s+"
    r"(?P<turn>(?P<dialog>Ses0(?P<session>[1-5])[FM]_(?P<style>impro|script)\w+)_(?P<sex>[FM])\d+)"
    rf"\s+(?P<code>xxx|{'|'.join(WORDS)})\s"
)


class _Turn(NamedTuple):
    line: re.Match[str]
    # Every word on every line, the speaker's own included, is one vote.
    votes: Counter[str]


def read(root: Path, config: DataConfig) -> Manifest | None:
    # Not recursive: the subfolders hold per-rater files in another grammar.
    summaries = find_below(root, "Session[1-5]/dialog/EmoEvaluation/Ses*.txt")
    if not summaries:
        return None
    turns = [(turn, summary) for summary in summaries for turn in _turns(summary)]
    rows = [
        _row(turn, summary.parents[2].relative_to(root), config)
        for turn, summary in turns
        if turn.line["code"] in _KEPT[config.excited]
    ]
    if count := len(turns) - len(rows):
        log.warning("Left out %d IEMOCAP turns of other categories, or with no majority.", count)
    return build_manifest("iemocap", "iemocap", root, rows)


def _turns(summary: Path) -> list[_Turn]:
    turns: list[_Turn] = []
    # Only comments could hold other than ASCII, and they are not used.
    lines = summary.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), start=1):
        if match := _TURN_LINE.match(line):
            turns.append(_Turn(match, Counter()))
        elif line.startswith("C-") and turns and "\t" in line:
            # The third field is a comment, which may hold emotion words and semicolons.
            words = {word.strip() for word in line.split("\t")[1].split(";")} - {""}
            if unknown := words - set(_NAMES):
                raise AffectError(f"{summary}, line {number}: unknown category '{min(unknown)}'")
            turns[-1].votes.update(words)
        elif line and not line.startswith(("%", "A-")):
            raise AffectError(f"{summary}, line {number}: not a turn or an evaluation: {line[:80]}")
    return turns


def _row(turn: _Turn, session: Path, config: DataConfig) -> dict[str, Any]:
    line, word = turn.line, WORDS[turn.line["code"]]
    names = _NAMES | {"Excited": "happiness"} if config.excited == "merge" else _NAMES
    votes = Counter({VOTES + name: 0 for name in names.values()})
    for voted, count in turn.votes.items():
        votes[VOTES + names[voted]] += count
    return {
        "file": f"{session.as_posix()}/sentences/wav/{line['dialog']}/{line['turn']}.wav",
        "label": names[word],
        "speaker": line["session"] + line["sex"],
        "group": line["session"],
        "session": line["session"],
        "sex": "female" if line["sex"] == "F" else "male",
        "style": "improvised" if line["style"] == "impro" else "scripted",
        "agreement": str(turn.votes[word]),
        **votes,
    }
