"""A recording -> its segments of speech, each with its party."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from affect.audio import Audio, Clip, Samples
from affect.audio.segment import AudioSegment, Segment
from affect.audio.speech.finder import AS_LOUD, LONGEST_SECONDS, SpeechFinder
from affect.audio.speech.spans import cut_spans
from affect.config import require
from affect.features.threads import map_on_all_cores
from affect.inference.parties.clustering import LEAST_SECONDS, diarise
from affect.inference.parties.request import Parties
from affect.inference.parties.voices import WINDOW_SECONDS, Voices, Windows

# A call's second channel is expected to speak within this many segments. If it speaks later, only
# time is lost.
_SEGMENTS_AHEAD, _SEGMENTS_PER_TASK = 32, 3


class Conversation:
    """One recording's segments, in the order in which they end.

    Without `voices`, each channel is one party. Memory holds a few segments' samples at a time, so
    a recording whose voices are told apart is read twice.
    """

    def __init__(self, audio: Audio, parties: Parties, voices: Voices | None) -> None:
        self._audio, self._parties, self._voices = audio, parties, voices
        # The recording's length, once all segments have been taken.
        self.seconds = 0.0

    def __iter__(self) -> Iterator[AudioSegment]:
        if self._parties.rttm and self._voices:
            return self._as_given(self._parties.rttm.turns_of(self._audio.file))
        return self._as_found()

    def _as_found(self) -> Iterator[AudioSegment]:
        finder, found = SpeechFinder.over(self._blocks())
        name, parties = self._audio.name, self._parties
        if self._voices is None:
            reason = "this model subtracts one speaker's mean from each channel"
        elif self._audio.file and Path(self._audio.file).is_fifo():
            reason = "a pipe cannot be read twice to tell voices apart"
        else:
            reason = "a channel of a call is not split further"
            head = _head(found, _SEGMENTS_AHEAD if finder.channels > 1 else 1)
            found = chain(head, found)
            if not head:
                return
            if self._shares_a_channel(head, finder):
                yield from self._by_voice(self._voices, found, finder.channels, reason)
                return
        parties.require_channels(finder.channels, name, reason)
        yield from parties.of_channels(found, name)

    def _shares_a_channel(self, head: Sequence[Segment], finder: SpeechFinder) -> bool:
        """Whether the parties may all be on one channel, going by the first segments."""
        if self._parties.by_channel or len({segment.channel for segment in head}) > 1:
            return False
        count = self._parties.count
        if count is None:
            return _enough_for_two(head)
        if count == 1:
            return head[0].channel != 0
        # With a party for each channel, a silent channel is a party who says nothing.
        doubled = 2 * finder.echoes >= len(head)
        return doubled or count != finder.channels

    def _by_voice(
        self, voices: Voices, found: Iterator[AudioSegment], channels: int, reason: str
    ) -> Iterator[AudioSegment]:
        def embed(task: list[AudioSegment]) -> Iterable[tuple[Segment, Windows]]:
            each = voices.embed([segment.clip for segment in task])
            return zip([segment.span for segment in task], each, strict=True)

        tasks = iter(lambda: list(islice(found, _SEGMENTS_PER_TASK)), [])
        spans, windows = zip(*map_on_all_cores(embed, tasks), strict=True)
        if len({span.channel for span in spans}) == 1:
            return self._read_again(self._turns(spans, windows))
        self._parties.require_channels(channels, self._audio.name, reason)
        return self._parties.of_channels(self._read_again(spans), self._audio.name)

    def _turns(self, spans: Sequence[Segment], windows: Sequence[Windows]) -> list[Segment]:
        """The spans, split where the speaker changes."""
        runs, turns = diarise(windows, self._parties.count), []
        # One unnamed voice keeps the number of its channel.
        alone = not self._parties.names and not any(run.speaker for run in chain(*runs))
        for span, own in zip(spans, runs, strict=True):
            starts = [round(span.start + run.first_window * WINDOW_SECONDS, 3) for run in own]
            for run, (start, end) in zip(own, pairwise([*starts, span.end]), strict=True):
                party = span.channel if alone else self._parties.name(run.speaker)
                turns.append(replace(span, start=start, end=end, party=party))
        return turns

    def _read_again(self, spans: Sequence[Segment]) -> Iterator[AudioSegment]:
        blocks = self._audio.blocks(on_flaw=lambda reported: None)
        for span, (samples, rate) in cut_spans(blocks, spans):
            yield AudioSegment(**vars(span), clip=(samples[:, span.channel].copy(), rate))

    def _as_given(self, turns: Sequence[Segment]) -> Iterator[AudioSegment]:
        """An RTTM file's turns. One that was made from the mix names only the first channel."""
        name, of_mix = self._audio.name, not any(turn.channel for turn in turns)
        spans = [part for turn in turns for part in _short_parts(turn)]
        for span, (samples, rate) in cut_spans(self._blocks(), spans):
            require(
                len(samples) > 0,
                f"{name}: ends at {self.seconds:g} s, and the RTTM file has speech at "
                f"{span.start:g} s. Is it of another recording?",
            )
            channel = _loudest(samples) if of_mix else span.channel or 0
            require(
                channel < samples.shape[1],
                f"{name}: has {samples.shape[1]} channel(s), and the RTTM file has a turn on "
                f"channel {channel + 1}, counted from 1",
            )
            end, clip = min(span.end, round(self.seconds, 3)), (samples[:, channel].copy(), rate)
            yield AudioSegment(None, channel, span.start, end, span.party, clip=clip)

    def _blocks(self) -> Iterator[Clip]:
        samples = 0
        for block, rate in self._audio.blocks():
            samples += len(block)
            self.seconds = samples / rate
            yield block, rate


def _head(found: Iterator[AudioSegment], fewest: int) -> list[AudioSegment]:
    """The first segments, until they also hold enough speech for two parties."""
    head = []
    for segment in found:
        head.append(segment)
        if len(head) >= fewest and _enough_for_two(head):
            break
    return head


def _enough_for_two(segments: Sequence[Segment]) -> bool:
    return sum(segment.end - segment.start for segment in segments) >= 2 * LEAST_SECONDS


def _short_parts(turn: Segment) -> list[Segment]:
    """Equal parts, none longer than a segment that the voice detector finds."""
    count = math.ceil((turn.end - turn.start) / LONGEST_SECONDS)
    edges = np.linspace(turn.start, turn.end, count + 1).round(3).tolist()
    return [replace(turn, start=start, end=end) for start, end in pairwise(edges)]


def _loudest(samples: Samples) -> int:
    """The first channel that is as loud as any."""
    powers = np.square(samples).sum(axis=0)
    return int(np.argmax(powers * AS_LOUD >= powers.max()))
