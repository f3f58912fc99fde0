"""What a call's page plays: the recording itself if a browser can, or else an MP3 copy."""

import os
from pathlib import Path
from urllib.parse import quote

from affect.audio.decoding.encoded import Encoded

# By a file's ending, the codecs that browsers play and seek in exactly. MP3 is not among them, as
# a seek misses by seconds where its bit rate varies.
_PLAYABLE = {
    ".wav": {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"},
    ".flac": {"flac"},
}
_RATES = range(8000, 96001)


def browsers_play(recording: Path) -> bool:
    ending = recording.suffix.lower()
    if ending not in _PLAYABLE:
        return False
    with Encoded(recording, str(recording)).container() as container:
        codec = container.streams.audio[0].codec_context
        return (
            f".{container.format.name}" == ending
            and codec.name in _PLAYABLE[ending]
            and codec.layout.nb_channels <= 2
            and codec.sample_rate in _RATES
        )


def link(target: Path, folder: Path) -> str:
    """The URL of a file, from a page in that folder."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(target, folder)).as_posix()))
    except ValueError:  # on another Windows drive
        return target.as_uri()
