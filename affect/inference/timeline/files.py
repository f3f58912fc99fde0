"""A timeline as a page with a player, as Audacity labels or as a Praat TextGrid."""

from __future__ import annotations

import base64
import colorsys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import av

from affect.audio import mix_down, mono_frame, open_audio
from affect.errors import AffectError
from affect.inference.timeline.overwriting import remember, require_replaceable
from affect.storage import write_text
from affect.text.templates import page_template

if TYPE_CHECKING:
    from affect.inference.timeline.rows import Timeline

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = {
    "anger": "#d55e00",
    "disgust": "#009e73",
    "fear": "#cc79a7",
    "happiness": "#e6b800",
    "neutral": "#7d8796",
    "sadness": "#0072b2",
}
_MP3_RATE, _MP3_BIT_RATE = 16000, 32000


def write(timeline: Timeline, path: Path, kind: str, force: bool) -> None:
    require_replaceable(path, timeline.file, force)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path.resolve(), WRITERS[kind](timeline))
    remember(path)


def _audacity_labels(timeline: Timeline) -> Iterator[str]:
    several = len(timeline.parties()) > 1
    for row in sorted(timeline.rows, key=lambda row: row.start):
        party = f"channel {row.channel}: " if several else ""
        yield f"{row.start:.6f}\t{row.end:.6f}\t{party}{' '.join(str(row.prediction).split())}\n"


def _textgrid(timeline: Timeline) -> Iterator[str]:
    """Praat's long text format: a tier per party, with empty intervals between the segments."""
    parties = timeline.parties() or {0: []}
    last = max([timeline.seconds, *(row.end for row in timeline.rows)])
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {last}\n'
    yield f"tiers? <exists>\nsize = {len(parties)}\nitem []:\n"
    for tier, (channel, rows) in enumerate(parties.items(), start=1):
        intervals, time = [], 0.0
        for row in rows:
            intervals += [(time, row.start, ""), (row.start, row.end, str(row.prediction))]
            time = row.end
        intervals = [one for one in [*intervals, (time, last, "")] if one[0] < one[1]]
        yield f'    item [{tier}]:\n        class = "IntervalTier"\n'
        yield f'        name = "channel {channel}"\n        xmin = 0\n        xmax = {last}\n'
        yield f"        intervals: size = {len(intervals)}\n"
        for number, (start, end, label) in enumerate(intervals, start=1):
            text = " ".join(label.split()).replace('"', '""')
            yield f"        intervals [{number}]:\n            xmin = {start}\n"
            yield f'            xmax = {end}\n            text = "{text}"\n'


def _page(timeline: Timeline) -> Iterable[str]:
    if timeline.file is None:
        raise AffectError("a page holds its audio, so it needs the timeline of a file")
    return page_template("affect.inference.timeline", clock=_clock).generate(
        timeline=timeline,
        name=Path(timeline.file).name,
        colours=_colours(timeline.classes),
        audio=_mp3_as_base64(Path(timeline.file)),
        nonce=token_hex(),
    )


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def _colours(classes: tuple[str, ...]) -> dict[str, str]:
    if set(classes) <= set(_COLOURS):
        return {name: _COLOURS[name] for name in classes}
    hues = (colorsys.hls_to_rgb(n / len(classes), 0.45, 0.65) for n in range(len(classes)))
    codes = ("#" + bytes(round(255 * part) for part in hue).hex() for hue in hues)
    return dict(zip(classes, codes, strict=True))


def _mp3_as_base64(path: Path) -> Iterator[str]:
    """Every browser plays MP3, and at a constant bit rate seeks in it exactly."""
    with TemporaryFile() as file:
        with av.open(file, "w", "mp3") as container:
            fastest = {"compression_level": "9"}
            stream = container.add_stream("libmp3lame", _MP3_RATE, fastest, layout="mono")
            stream.codec_context.bit_rate = _MP3_BIT_RATE
            for block, rate in open_audio(path).blocks(on_flaw=lambda reported: None):
                container.mux(stream.encode(mono_frame(mix_down(block).clip(-1, 1), rate)))
            container.mux(stream.encode(None))
        file.seek(0)
        while chunk := file.read(3 << 16):
            yield base64.b64encode(chunk).decode()


WRITERS: dict[str, Callable[[Timeline], Iterable[str]]] = {
    ".html": _page,
    ".txt": _audacity_labels,
    ".textgrid": _textgrid,
}
