"""A recording as a small MP3 for a page to play."""

from typing import IO

import av

from affect.audio.channels import mix_down
from affect.audio.resampling import mono_frame
from affect.audio.sources import Audio

_RATE, _BIT_RATE = 16000, 32000


def write_mp3(audio: Audio, file: IO[bytes]) -> None:
    """Mono. Every browser plays MP3, and at a constant bit rate seeks in it exactly."""
    with av.open(file, "w", "mp3") as container:
        fastest = {"compression_level": "9"}
        stream = container.add_stream("libmp3lame", _RATE, fastest, layout="mono")
        stream.codec_context.bit_rate = _BIT_RATE
        for block, rate in audio.blocks(on_flaw=lambda reported: None):
            container.mux(stream.encode(mono_frame(mix_down(block).clip(-1, 1), rate)))
        container.mux(stream.encode(None))
