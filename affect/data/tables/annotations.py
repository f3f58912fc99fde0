"""Audacity labels or a Praat TextGrid -> the rows of a table.

Neither format has columns, so a label reads `caller (channel 1): anger?`. In a TextGrid, what is
before the colon is the tier's name. The question mark is on labels that nobody has reviewed.
"""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from affect.audio.files import audio_files
from affect.config import require
from affect.data.tables.cells import NoTableError, Sheet
from affect.data.tables.grids import read_lines, refuse_if_huge
from affect.data.tables.textgrid import read_tiers
from affect.errors import AffectError, listing

log = logging.getLogger(__name__)

ANNOTATION_SUFFIXES = (".txt", ".textgrid")
_UNREVIEWED = "?"
_TRACK = re.compile(r"(?P<party>.*?) ?\(channel (?P<channel>\d+)\)", re.IGNORECASE)
_AUDACITY_LINE = re.compile(r"(-?[\d.,]+)\t(-?[\d.,]+)(?:\t(.*))?")
# How affect 0.3 wrote a time, and the step between its times.
_WHOLE_MS, _FRAME_MS = re.compile(r"(\d{1,9})[.,](\d{3})000"), 32


class Annotation(NamedTuple):
    line: int
    start: str
    end: str
    # Who speaks, and on which channel. Either may be left out.
    track: str
    text: str


def track_name(party: int | str | None, channel: int | None) -> str:
    name = party if isinstance(party, str) else f"party {party or 0}"
    return f"{name} (channel {channel or 0})"


def unreviewed(prediction: str | None) -> str:
    """A model's label, marked so that it is not read back as a person's."""
    return f"{prediction or ''}{_UNREVIEWED}"


def read_annotations(path: Path) -> list[Annotation] | None:
    """None if the file is in neither format."""
    if path.suffix.lower() not in ANNOTATION_SUFFIXES:
        return None
    refuse_if_huge(path, size=path.stat().st_size)
    try:
        lines = read_lines(path)
    except UnicodeDecodeError:
        advice = "In Praat, choose one under Text writing settings, and use 'Save as text file'."
        raise NoTableError(f"{path} is not UTF-8 or UTF-16 text. {advice}") from None
    first = next((line.strip() for line in lines if line.strip()), "")
    if path.suffix.lower() == ".textgrid" or "ooTextFile" in first:
        return _from_textgrid(path, "".join(lines))
    return list(_from_audacity(path, lines)) if _AUDACITY_LINE.fullmatch(first) else None


def is_from_a_timeline(annotations: Iterable[Annotation]) -> bool:
    return any(_TRACK.fullmatch(annotation.track) for annotation in annotations)


def _from_audacity(path: Path, lines: list[str]) -> Iterator[Annotation]:
    for number, line in enumerate(map(str.strip, lines), start=1):
        # A line that starts with a backslash holds the frequencies of the label above it.
        if not line or line.startswith("\\"):
            continue
        if not (cells := _AUDACITY_LINE.fullmatch(line)):
            raise NoTableError(f"{path}, line {number}: expected a start, an end and a label")
        start, end, text = cells.groups("")
        # With its channel, a party's name may itself hold a colon.
        named = _TRACK.match(text)
        track, label = (named[0], text[named.end() :]) if named else text.rpartition(":")[::2]
        yield Annotation(number, start, end, track.strip(), label.strip(": "))


def _from_textgrid(path: Path, text: str) -> list[Annotation]:
    """Beside the tiers of a timeline, other tiers hold such things as a transcript."""
    tiers = read_tiers(path, text)
    spans = [tier for tier in tiers if tier.has_intervals]
    kept = [tier for tier in spans if _TRACK.fullmatch(tier.name)] or spans
    if others := [f"'{tier.name}'" for tier in tiers if tier not in kept]:
        rule = "A tier of labels has intervals, and a name such as 'caller (channel 1)'."
        log.warning("%s: left out the tiers %s. %s", path, ", ".join(others), rule)
    return [
        Annotation(line, start, end, tier.name, label)
        for tier in kept
        for line, start, end, label in tier.intervals
        if label
    ]


def as_sheets(files: dict[Path, list[Annotation]], audio_folder: Path) -> list[Sheet]:
    """A sheet for each file, whose recording has its name and is in or below `audio_folder`."""
    recordings = defaultdict(list)
    for recording in audio_files(audio_folder):
        for name in (recording.stem, recording.name):
            recordings[unicodedata.normalize("NFC", name)].append(recording)
    return [
        _sheet(path, _recording(path, recordings, audio_folder), annotations)
        for path, annotations in files.items()
    ]


def _recording(path: Path, recordings: dict[str, list[Path]], folder: Path) -> str:
    found = recordings.get(unicodedata.normalize("NFC", path.stem), [])
    require(
        bool(found),
        f"{path}: {folder} has no recording called '{path.stem}'. Name the file after its "
        "recording, and set data.audio_folder if that lies elsewhere.",
    )
    names = [file.as_posix() for file in [one for one in found if not one.parent.parts] or found]
    require(
        len(names) == 1,
        f"{path} fits several recordings. Set data.audio_folder, or name it with the recording's "
        f"ending, as {found[0].name}{path.suffix}:{listing(names)}",
    )
    return names[0]


def _sheet(path: Path, recording: str, annotations: Sequence[Annotation]) -> Sheet:
    if any(re.fullmatch(r"channel \d+", one.track) for one in annotations):
        raise AffectError(
            f"{path} names channels as affect 0.3 did, which did not mark the labels that nobody "
            "reviewed. Remove those, and write 'party 0 (channel 0)' for 'channel 0'."
        )
    if _may_be_unmarked_predictions(annotations):
        log.warning(
            "%s has a timeline's times but names no party, as affect 0.3 saved one party. That "
            "version did not mark the labels that nobody reviewed, so remove any such labels.",
            path,
        )
    spans = [one for one in annotations if one.start != one.end]
    if points := len(annotations) - len(spans):
        log.warning("%s: left out %d label(s) that mark a point and no span.", path, points)
    speakers = _parties_and_channels({one.track for one in spans})
    columns = {
        "file": [recording] * len(spans),
        "party": [speakers[one.track][0] for one in spans],
        "channel": [speakers[one.track][1] for one in spans],
        "start": [one.start for one in spans],
        "end": [one.end for one in spans],
        "label": ["" if one.text.endswith(_UNREVIEWED) else one.text for one in spans],
        # This column makes it a review, whose rows without a label are left out.
        "prediction": [""] * len(spans),
    }
    return Sheet(path.name, [one.line for one in spans], columns)


def _may_be_unmarked_predictions(annotations: Sequence[Annotation]) -> bool:
    """Whether most times lie on the voice detector's frames, as times set by hand do not."""
    if any(one.track or one.text.endswith(_UNREVIEWED) for one in annotations):
        return False
    times = (time for one in annotations for time in (one.start, one.end))
    exact = [int(match[1] + match[2]) for match in map(_WHOLE_MS.fullmatch, times) if match]
    # Whole seconds are more likely typed.
    on_frames = sum(ms % _FRAME_MS == 0 and ms % 1000 != 0 for ms in exact)
    return on_frames >= len(annotations) > 0


def _parties_and_channels(tracks: set[str]) -> dict[str, tuple[str, str]]:
    """A party that is named without a channel is on the one that it has elsewhere, or the mix."""
    named = {track: match.groups() for track in tracks if (match := _TRACK.fullmatch(track))}
    found = {}
    for track in tracks:
        party, channel = named.get(track, (track, ""))
        channels = {theirs for name, theirs in named.values() if name == party}
        if not channel and len(channels) == 1:
            (channel,) = channels
        found[track] = (re.sub(r"^party (?=\d+$)", "", party), channel)
    return found
