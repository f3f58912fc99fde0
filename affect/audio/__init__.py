"""Any recording or array -> float32 samples at a chosen rate. Nothing here imports torch."""

# ruff: noqa: F401 (these are imported for the layers above)
from affect.audio.arrays import (
    MOST_CHANNELS,
    SILENT_RANGE,
    Clip,
    Samples,
    as_array,
    as_floats,
    checked_rate,
    from_array,
)
from affect.audio.channels import SAME_SOUND, mix_down
from affect.audio.clips import MOST_HOURS, decode
from affect.audio.decoding.headerless import SIGNATURES
from affect.audio.flaws import Flaw
from affect.audio.resampling import Resampler, mono_frame, resample
from affect.audio.sources import Audio, AudioLike, open_audio, read_blocks
