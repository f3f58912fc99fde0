"""What a model of speech takes of a recording: all of it if it is one utterance, else its speech.

Prediction, training and scoring all go by this rule.
"""

from collections.abc import Iterable
from itertools import chain, pairwise

import numpy as np

from affect.audio import SAME_SOUND, Clip, Samples, mix_down
from affect.audio.channels import channel_spread
from affect.audio.segment import AudioSegment
from affect.audio.speech.detector import FAINT_SPEECH_SECONDS
from affect.audio.speech.finder import SpeechFinder

# In seconds. Up to the first, one sound is always one utterance. Past the second, it never is.
ALWAYS_ONE_UTTERANCE, _LONGEST_UTTERANCE = 4, 12
# In seconds without speech: of any kind, and of sound within 6 dB of the speech.
_LONGEST_PAUSE, _LONGEST_OTHER_SOUND = 3, 2
# In seconds, of all pauses together. They may be longer where the speech is longer still.
_MOST_PAUSES = 3.5
_AS_LOUD_AS_SPEECH = 0.25
# A channel 20 dB below the loudest adds nothing to their mix.
_NEGLIGIBLE = 0.01


def whole_or_speech(blocks: Iterable[Clip]) -> Iterable[AudioSegment]:
    """One utterance as the mix of its channels, or else the segments that its timeline has."""
    blocks, head, seconds = iter(blocks), [], 0.0
    for block, rate in blocks:
        head.append((block, rate))
        seconds += len(block) / rate
        if seconds > _LONGEST_UTTERANCE:
            return SpeechFinder.over(chain(head, blocks))[1]
    samples = np.concatenate([block for block, _ in head])
    mixed, one_sound = mix_down(samples), _is_one_sound(samples)
    if one_sound and seconds <= ALWAYS_ONE_UTTERANCE:
        return [AudioSegment(clip=(mixed, rate))]
    found = list(SpeechFinder.over(head)[1])
    if found:
        whole = one_sound and _is_one_utterance(found, mixed)
    else:
        whole = seconds <= FAINT_SPEECH_SECONDS
    return [AudioSegment(clip=(mixed, rate))] if whole else found


def _is_one_sound(samples: Samples) -> bool:
    """Whether every channel that counts holds what the loudest does."""
    covariance = channel_spread(samples)
    power, loudest = covariance.diagonal(), covariance.diagonal().argmax()
    alike = covariance[loudest] ** 2 >= SAME_SOUND**2 * power * power[loudest]
    return bool((alike | (power < _NEGLIGIBLE * power[loudest])).all())


def _is_one_utterance(found: list[AudioSegment], mixed: Samples) -> bool:
    if len({segment.channel for segment in found}) > 1:
        return False
    rate = found[0].clip[1]
    edges = [0, *(round(time * rate) for s in found for time in (s.start, s.end)), len(mixed)]
    parts = [mixed[first:last] for first, last in pairwise(edges)]
    speech = np.concatenate(parts[1::2])
    if len(mixed) - len(speech) > max(rate * _MOST_PAUSES, len(speech)):
        return False
    for pause in parts[::2]:
        loud = len(pause) > 0 and pause.var() > _AS_LOUD_AS_SPEECH * speech.var()
        if len(pause) > rate * (_LONGEST_OTHER_SOUND if loud else _LONGEST_PAUSE):
            return False
    return True
