"""A recording -> its segments of speech, each with its party."""

from collections.abc import Iterator

from affect.audio import Audio
from affect.audio.segment import AudioSegment
from affect.audio.speech.finder import SpeechFinder
from affect.inference.parties.request import Parties


def assign_parties(audio: Audio, parties: Parties) -> tuple[SpeechFinder, Iterator[AudioSegment]]:
    finder, found = SpeechFinder.over(audio.blocks())
    parties.require_channels(finder.channels, audio.name, "each channel is one party")
    return finder, parties.of_channels(found, audio.name)
