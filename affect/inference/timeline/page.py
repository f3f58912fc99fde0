"""A timeline as a page on which to hear and correct it."""

from __future__ import annotations

import base64
import colorsys
from collections.abc import Iterator, Mapping
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import av

from affect.audio import mix_down, mono_frame, open_audio
from affect.errors import AffectError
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
    """
    if timeline.file is None:
        raise AffectError("a page plays its audio, so it needs the timeline of a file")
    text = page_template("affect.inference.timeline", clock=_clock).generate(
        timeline=timeline,
        name=Path(timeline.file).name,
        colours=_colours(timeline.classes),
        audio=() if audio_link else _mp3_as_base64(Path(timeline.file)),
        nonce=token_hex(),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path.resolve(), text)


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
