"""A whole recording as one mono clip."""

import numpy as np

from affect.audio.arrays import Clip
from affect.audio.channels import channel_spread, mix, polarities
from affect.audio.flaws import OnFlaw
from affect.audio.sources import Audio, AudioLike, open_audio
from affect.errors import AffectError

# The longest file that is decoded whole. A timeline has no limit.
MOST_HOURS = 4


def decode(source: AudioLike, channel: int | None = None, on_flaw: OnFlaw | None = None) -> Clip:
    """The channels' average, or one channel counted from 0, and the sample rate.

    A flaw goes to `on_flaw` or, without one, to the log as a warning.
    """
    audio = open_audio(source)
    blocks = _mixed(audio, on_flaw) if channel is None else _one_channel(audio, channel, on_flaw)
    return np.concatenate([block for block, _ in blocks]), blocks[0][1]


def _mixed(audio: Audio, on_flaw: OnFlaw | None) -> list[Clip]:
    blocks, spreads = [], []
    for block, rate in audio.blocks(on_flaw, MOST_HOURS):
        if block.shape[1] == 1:
            blocks.append((block[:, 0], rate))
        else:
            blocks.append((mix(block, np.ones(block.shape[1])), rate))
            spreads.append(channel_spread(block))
    # Rare, so reading it again is better than holding every channel of every file.
    if spreads and (signs := polarities(np.sum(spreads, axis=0))).min() < 0:
        again = audio.blocks(on_flaw=lambda reported: None)
        blocks = [(mix(block, signs), rate) for block, rate in again]
    return blocks


def _one_channel(audio: Audio, channel: int, on_flaw: OnFlaw | None) -> list[Clip]:
    blocks = []
    for block, rate in audio.blocks(on_flaw, MOST_HOURS):
        if not 0 <= channel < block.shape[1]:
            raise AffectError(
                f"{audio.name}: has no channel {channel}. "
                f"It has {block.shape[1]} channel(s), counted from 0."
            )
        # A copy, so that the other channels are freed.
        blocks.append((block[:, channel].copy(), rate))
    return blocks
