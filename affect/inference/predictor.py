"""Run a saved model on files, arrays or live audio."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from affect.audio import SILENT_RANGE, Audio, AudioLike, Clip, decode, open_audio
from affect.audio.speech.detector import has_speech
from affect.audio.speech.finder import Speech, SpeechFinder
from affect.audio.speech.utterances import whole_or_speech
from affect.config import require
from affect.errors import AffectError
from affect.features.base import Frames, speaker_mean
from affect.features.threads import map_on_all_cores, share_out
from affect.inference.speakers import Speakers
from affect.inference.timeline.rows import Stretch, Timeline
from affect.inference.timeline.stream import Stream
from affect.models.classifier import Classifier

File = str | os.PathLike[str]

_FILES_PER_GROUP, _STRETCHES_PER_TASK = 1024, 12
_SEGMENTS_AT_ONCE = 256


class _Segment(NamedTuple):
    """What the model hears at once: a whole recording, or a stretch of one channel's speech."""

    clip: Clip
    channel: int | None


@dataclass(frozen=True)
class Prediction:
    """`prediction` and the probabilities are None for a recording that holds no speech."""

    file: str | None
    prediction: str | None
    probabilities: dict[str, float | None]

    def record(self) -> dict[str, Any]:
        """The row that `affect predict` prints."""
        columns = {f"p_{name}": value for name, value in self.probabilities.items()}
        return {"file": self.file, "prediction": self.prediction, **columns}


class Predictor:
    def __init__(self, classifier: Classifier, speakers: Speakers | None = None) -> None:
        self._classifier, self._features = classifier, classifier.spec.features
        self._speakers = speakers or Speakers({})
        self._features.prepare()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classifier.spec.classes

    def predict(self, audio: AudioLike, sample_rate: int | None = None) -> Prediction:
        """The emotion in a file, its bytes or file object, or samples at `sample_rate`."""
        self._require_speaker()
        (outcome,) = self._predict_some([open_audio(audio, sample_rate)])
        if isinstance(outcome, AffectError):
            raise outcome
        return outcome

    def predict_files(self, files: Iterable[File]) -> Iterator[Prediction | AffectError]:
        """Many files, batched and in order. An unreadable one gives its error in its place."""
        self._require_speaker()
        names = _paths(files, "predict_files")
        while group := list(islice(names, _FILES_PER_GROUP)):
            shares = share_out(group, self._features.files_per_task)
            tasks = ([open_audio(file) for file in share] for share in shares)
            # Finished first, so that the caller's own code never runs with torch on one thread.
            yield from list(map_on_all_cores(self._predict_some, tasks))

    def timeline(self, audio: AudioLike, sample_rate: int | None = None) -> Timeline:
        """A row for each stretch of speech on each channel. A file is read a block at a time."""
        self._require_speaker()
        opened = open_audio(audio, sample_rate)
        finder, found = SpeechFinder.over(opened.blocks())
        found = self._speakers.known_parties(found, opened.name, set())
        tasks = iter(lambda: list(islice(found, _STRETCHES_PER_TASK)), [])
        rows = list(map_on_all_cores(partial(self._stretches, opened.file), tasks))
        return Timeline(opened.file, finder.seconds, self.classes, rows)

    def stream(self, sample_rate: int, channels: int = 1) -> Stream:
        """A timeline of audio that is still coming in."""
        self._require_speaker()
        parties: set[int] = set()

        def label(found: list[Speech]) -> list[Stretch]:
            known = self._speakers.known_parties(found, "the stream", parties)
            return self._stretches(None, list(known))

        return Stream(label, sample_rate, channels)

    def for_speaker(self, files: Iterable[File], channel: int | None = None) -> "Predictor":
        """For a model that subtracts each speaker's mean: the mean of these recordings.

        For a call, call it once for each party, with the `channel` that they are on.
        """
        require(
            self._features.normalisation == "speaker", "this model needs no speaker's recordings"
        )
        require(
            channel not in self._speakers.means,
            "this party already has a speaker: give each speaker a channel of their own",
        )
        frames: list[Frames] = []
        for file in _paths(files, "for_speaker"):
            segments = list(self._segments(open_audio(file), Speakers({})))
            require(
                len({segment.channel for segment in segments}) <= 1,
                f"{file} has two parties, and a speaker's recordings must hold that voice alone",
            )
            frames += self._features.extract_all(segment.clip for segment in segments)
        require(
            len(frames) >= 2, "a speaker's mean needs at least two recordings, in several moods"
        )
        means = self._speakers.means | {channel: speaker_mean(frames)}
        return Predictor(self._classifier, Speakers(means))

    def _require_speaker(self) -> None:
        require(
            self._features.normalisation != "speaker" or bool(self._speakers.means),
            "this model subtracts each speaker's mean, so it needs recordings of the same voice in "
            "several moods: pass their folder with --speaker, or call for_speaker(files)",
        )

    def _segments(self, audio: Audio, speakers: Speakers) -> Iterator[_Segment]:
        """What answers for a recording. There is none where it holds no speech."""
        spec = self._classifier.spec
        if speakers.by_channel:
            heard: Clip | Iterator[Speech] = SpeechFinder.over(audio.blocks())[1]
        else:
            heard = whole_or_speech(audio.blocks()) if spec.hears_speech_only else decode(audio)
        if not isinstance(heard, tuple):
            for speech in speakers.known_parties(heard, audio.name, set()):
                yield _Segment((speech.samples, speech.rate), speech.channel)
        elif np.ptp(heard[0]) >= SILENT_RANGE and (not spec.needs_speech or has_speech(*heard)):
            yield _Segment(heard, None)

    def _predict_some(self, recordings: Sequence[Audio]) -> list[Prediction | AffectError]:
        """A recording's probabilities are the mean of its segments', weighted by their length."""
        errors: dict[int, AffectError] = {}
        owners: list[tuple[int, int]] = []  # for each segment: its recording and its length

        def segments() -> Iterator[_Segment]:
            for index, audio in enumerate(recordings):
                try:
                    for segment in self._segments(audio, self._speakers):
                        owners.append((index, len(segment.clip[0])))
                        yield segment
                except AffectError as error:
                    errors[index] = error

        found, rows = segments(), list[list[float]]()
        while some := self._probabilities(islice(found, _SEGMENTS_AT_ONCE)):
            rows += some
        answers = defaultdict(list)
        for (index, length), row in zip(owners, rows, strict=True):
            answers[index].append((row, length))
        return [
            errors.get(index) or self._prediction(audio.file, answers[index])
            for index, audio in enumerate(recordings)
        ]

    def _prediction(self, file: str | None, answers: list[tuple[list[float], int]]) -> Prediction:
        if not answers:
            return Prediction(file, None, dict.fromkeys(self.classes))
        rows, lengths = zip(*answers, strict=True)
        given = self._by_class(np.average(rows, axis=0, weights=lengths).tolist())
        return Prediction(file, _best(given), {**given})

    def _stretches(self, file: str | None, found: Sequence[Speech]) -> list[Stretch]:
        rows = self._probabilities(_Segment((s.samples, s.rate), s.channel) for s in found)
        return [
            Stretch(file, speech.channel, speech.start, speech.end, _best(given), given)
            for speech, given in zip(found, map(self._by_class, rows), strict=True)
        ]

    def _probabilities(self, segments: Iterable[_Segment]) -> list[list[float]]:
        channels: list[int | None] = []

        def clips() -> Iterator[Clip]:
            for segment in segments:
                channels.append(segment.channel)
                yield segment.clip

        each = list(self._features.extract_all(clips()))
        if not each:
            return []
        lengths = np.array([len(clip) for clip in each])
        frames = np.concatenate(list(map(self._speakers.without_mean, each, channels)))
        return self._classifier.probabilities(frames, lengths.cumsum() - lengths, lengths).tolist()

    def _by_class(self, row: list[float]) -> dict[str, float]:
        return dict(zip(self.classes, row, strict=True))


def _paths(files: Iterable[File], call: str) -> Iterator[str]:
    """One path stands for a list of one."""
    several = isinstance(files, Iterable) and not isinstance(files, str | bytes | bytearray)
    for file in files if several else [files]:
        if not isinstance(file, str | os.PathLike):
            raise AffectError(f"{call} takes paths, not {type(file).__name__}")
        yield os.fspath(file)


def _best(probabilities: dict[str, float]) -> str:
    return max(probabilities, key=probabilities.__getitem__)
