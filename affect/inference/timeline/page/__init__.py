"""A timeline as a page on which to hear and correct it. The page's scripts draw it from JSON."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from affect.audio import open_audio
from affect.audio.mp3 import write_mp3
from affect.data.spellings import meaning
from affect.errors import AffectError
from affect.storage import write_text
from affect.text.templates import page_template

if TYPE_CHECKING:
    from affect.inference.timeline.rows import Timeline

_STYLES = ("page.css", "looks.css")
_SCRIPTS = ("text.js", "review.js", "player.js", "chart.js", "moments.js", "panels.js", "main.js")
# A look is a colour with a pattern, in looks.css. An emotion has the same one under every model.
_EMOTION_LOOKS = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
_SPARE_LOOKS = ("sky", "brown", "olive", "navy", "teal")


def write_page(
    timeline: Timeline,
    path: Path,
    audio_link: str | None = None,
    words: Mapping[int, str] | None = None,
) -> None:
    """Write the page, in place of any file there. `#t=SECONDS` opens it at that segment.

    Args:
        timeline: of a file.
        path: the page's file.
        audio_link: the recording's URL, relative to the page. Without it the page holds the audio.
        words: what was said, by a row's index in `timeline.rows`.

    Example:
        write_page(timeline, Path("pages/call.html"), "../call.wav", {0: "Good morning"})
    """
    if timeline.file is None:
        raise AffectError("a page plays its audio, so it needs the timeline of a file")
    text = page_template(__name__).generate(
        name=Path(timeline.file).name,
        call=_call(timeline, words or {}),
        audio_link=audio_link,
        mp3=_mp3_as_base64(Path(timeline.file)),
        style=_inline(_STYLES),
        script=_inline(_SCRIPTS),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path.resolve(), text)


def _call(timeline: Timeline, words: Mapping[int, str]) -> dict[str, Any]:
    """All that the scripts know."""
    segments = [
        {
            "channel": row.channel,
            "party": str(row.party),
            "start": row.start,
            "end": row.end,
            "prediction": row.prediction,
            "probabilities": [
                round(row.probabilities.get(name) or 0, 4) for name in timeline.classes
            ],
            "words": words.get(index, ""),
        }
        for index, row in sorted(enumerate(timeline.rows), key=lambda pair: pair[1].start)
    ]
    return {
        # Absolute, as the browser chooses the folder of the saved table.
        "file": os.path.abspath(str(timeline.file)),
        "seconds": timeline.seconds,
        "model": timeline.model,
        "classes": timeline.classes,
        "looks": _looks(timeline.classes),
        "parties": list(map(str, timeline.parties())),
        "segments": segments,
    }


def _looks(classes: Sequence[str]) -> list[str]:
    spare, looks = cycle(_SPARE_LOOKS), list[str]()
    for emotion in map(meaning, classes):
        has_own = emotion in _EMOTION_LOOKS and emotion not in looks
        looks.append(emotion if has_own else next(spare))
    return looks


@cache
def _inline(names: tuple[str, ...]) -> dict[str, str]:
    """These files as one text, and the hash by which the Content-Security-Policy allows it."""
    text = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in names)
    digest = hashlib.sha256(text.encode()).digest()
    return {"text": text, "hash": f"sha256-{base64.b64encode(digest).decode()}"}


def _mp3_as_base64(path: Path) -> Iterator[str]:
    with TemporaryFile() as file:
        write_mp3(open_audio(path), file)
        file.seek(0)
        while chunk := file.read(3 << 16):
            yield base64.b64encode(chunk).decode()
