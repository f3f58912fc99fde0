"""Run a saved model on files, arrays or live audio."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice, tee
from typing import Any

import numpy as np

from affect.audio import SILENT_RANGE, Audio, AudioLike, Clip, decode, open_audio
from affect.audio.files import expand_folders
from affect.audio.segment import AudioSegment, Segment
from affect.audio.speech.detector import has_speech
from affect.audio.speech.finder import SpeechFinder
from affect.audio.speech.utterances import whole_or_speech
from affect.config import require
from affect.errors import AffectError
from affect.features.base import Frames, speaker_mean
from affect.features.threads import map_on_all_cores
from affect.inference.parties.assignment import Conversation
from affect.inference.parties.request import OnlyLike, Parties, PartiesLike
from affect.inference.parties.voices import Voices
from affect.inference.prediction import Prediction
from affect.inference.speakers import Speakers
from affect.inference.timeline.rows import Timeline
from affect.inference.timeline.stream import Stream
from affect.models.calibration import Posterior, Turn
from affect.models.classifier import Classifier

log = logging.getLogger(__name__)

File = str | os.PathLike[str]
_PATH = (str, os.PathLike)
# A segment and the network's probabilities for it, or None where its party is left unlabelled.
_Heard = tuple[Segment, Frames | None]

_FILES_PER_GROUP, _SEGMENTS_PER_TASK, _SEGMENTS_AT_ONCE = 1024, 12, 256


class Predictor:
    """A saved model, ready to use. `affect.load` gives one."""

    def __init__(self, classifier: Classifier, name: str = "") -> None:
        self.name = name
        self._classifier, self._spec = classifier, classifier.spec
        self._extractor, self._speakers = self._spec.features.build(), Speakers({})
        self._calibration = self._spec.calibrated
        # Voices are told apart where the model's own encoder runs, or else on the CPU.
        self._voices = Voices(*self._spec.features.hardware)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._spec.classes

    @property
    def priors(self) -> dict[str, float]:
        """How common it expects each class to be."""
        return dict(zip(self.classes, self._calibration.priors.tolist(), strict=True))

    def predict(self, audio: AudioLike, sample_rate: int | None = None) -> Prediction:
        """The emotion in one recording.

        Args:
            audio: a path, an audio file's bytes, a binary file object, or an array or tensor.
            sample_rate: in Hz, for an array or tensor.

        Example:
            print(model.predict("call.wav").probabilities)
        """
        self._require_speaker()
        (outcome,) = self._predict_some([open_audio(audio, sample_rate)])
        if isinstance(outcome, AffectError):
            raise outcome
        return outcome

    def predict_files(self, files: Iterable[File]) -> Iterator[Prediction | AffectError]:
        """Many files, batched and in order. An unreadable one gives its error in its place.

        Args:
            files: paths.

        Example:
            answers = list(model.predict_files(Path("audio").glob("*.wav")))
        """
        self._require_speaker()
        names = _paths(files, "predict_files")
        while group := list(islice(names, _FILES_PER_GROUP)):
            tasks = ([open_audio(file) for file in share] for share in self._extractor.tasks(group))
            # Finished first, so that the caller's own code never runs with torch on one thread.
            yield from list(map_on_all_cores(self._predict_some, tasks))

    def timeline(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        parties: PartiesLike = "auto",
        only: OnlyLike = None,
    ) -> Timeline:
        """A row for each segment of each party's speech. A file is read a block at a time.

        Args:
            audio, sample_rate: as for `predict`.
            parties: "auto", their number, their names as a list or as "agent,caller", the path of
                an RTTM file, or "channels" to take each channel as one party. Names go to the
                channels in order or, on one channel, by who speaks first.
            only: the party or parties to label. No emotion is computed for the others' rows.

        Example:
            for row in model.timeline("call.wav", parties="agent,caller", only="caller").rows:
                print(row.party, row.start, row.end, row.prediction)
        """
        self._require_speaker()
        request, opened = Parties.parse(parties, only), open_audio(audio, sample_rate)
        conversation = Conversation(opened, request, None if self._speakers.means else self._voices)
        found = self._speakers.known_parties(conversation, opened.name, set())
        tasks = iter(lambda: list(islice(found, _SEGMENTS_PER_TASK)), [])
        heard = list(map_on_all_cores(partial(self._hear, request), tasks))
        rows = self._rows(opened.file, heard, Posterior(self._calibration))
        if rows and not any(row.prediction for row in rows):
            log.warning("%s: no party that --only names speaks here.", opened.name)
        return Timeline(opened.file, conversation.seconds, self.classes, rows, self.name)

    def stream(
        self,
        sample_rate: int,
        channels: int = 1,
        parties: PartiesLike = "auto",
        only: OnlyLike = None,
    ) -> Stream:
        """A timeline of audio that is still coming in. Each channel is one party.

        Args:
            sample_rate, channels: of the chunks that it will be fed.
            parties, only: as for `timeline`, with at most a party for each channel.

        Example:
            stream = model.stream(8000)
            rows = stream.feed(chunk) + stream.close()
        """
        self._require_speaker()
        request, name = Parties.parse(parties, only), "the stream"
        others, posterior = set[int | None](), Posterior(self._calibration)

        def label(found: list[AudioSegment]) -> list[Prediction]:
            known = self._speakers.known_parties(request.of_channels(found, name), name, others)
            return self._rows(None, self._hear(request, list(known)), posterior)

        stream = Stream(label, sample_rate, channels)
        request.require_channels(channels, name, "live audio has one party on each channel")
        return stream

    def embed(self, audio: Any, sample_rate: int | None = None) -> Frames:
        """What the model's output layers take: a vector for one recording, or a row for each.

        Files go through the feature cache. A recording without speech is embedded whole.

        Args:
            audio: a recording as for `predict`, a list of those, a folder, or a table as a path
                or a DataFrame. A table has `file`, and perhaps `channel`, `start` and `end`.
            sample_rate: in Hz, for an array or tensor.

        Example:
            vectors = model.embed("calls.csv")
        """
        # Imported only now, as prediction needs no pandas.
        from affect.inference.embedding import embed_clips, is_table, listed_clips

        if hasattr(audio, "columns") or (isinstance(audio, _PATH) and is_table(audio)):
            table = audio if hasattr(audio, "columns") else [os.fspath(audio)]
            return embed_clips(self._classifier, self._extractor, listed_clips(table))
        several = _is_several(audio)
        items = audio if several and not isinstance(audio, _PATH) else [audio]
        recordings = expand_folders(items)
        require(bool(recordings), "embed was given no recordings")
        all_files = all(isinstance(recording, str) for recording in recordings)
        if all_files and sample_rate is None and not self._speakers.means:
            rows = embed_clips(self._classifier, self._extractor, listed_clips(recordings))
        else:
            rows = np.stack([self._embed_one(open_audio(one, sample_rate)) for one in recordings])
        return rows if several else rows[0]

    def for_speaker(self, files: Iterable[File], channel: int | None = None) -> "Predictor":
        """For a model that subtracts each speaker's mean: a copy that knows one more speaker.

        Args:
            files: recordings of that voice alone, in several moods.
            channel: the channel that they are on. Leave it out where there is only one party.

        Example:
            model.for_speaker(agent_files, 0).for_speaker(caller_files, 1).timeline("call.wav")
        """
        require(self._spec.features.by_speaker, "this model needs no speaker's recordings")
        require(
            channel not in self._speakers.means,
            "this party already has a speaker: give each speaker a channel of their own",
        )
        known, frames = copy(self), list[Frames]()
        known._speakers = Speakers({})
        for file in _paths(files, "for_speaker"):
            segments = list(known._segments(open_audio(file)))
            require(
                len({segment.channel for segment in segments}) <= 1,
                f"{file} has two parties, and a speaker's recordings must hold that voice alone",
            )
            frames += self._extractor.extract_all(segment.clip for segment in segments)
        require(
            len(frames) >= 2, "a speaker's mean needs at least two recordings, in several moods"
        )
        known._speakers = Speakers(self._speakers.means | {channel: speaker_mean(frames)})
        return known

    def _embed_one(self, audio: Audio) -> Frames:
        """Without the cache. It is the mean of its segments' vectors, weighted by their length."""
        self._require_speaker()
        segments = list(self._segments(audio)) or [AudioSegment(clip=decode(audio))]
        rows = self._classifier.embeddings(*self._frames(segments))
        return np.average(rows, axis=0, weights=[len(one.clip[0]) for one in segments]).astype("f4")

    def _require_speaker(self) -> None:
        require(
            not self._spec.features.by_speaker or bool(self._speakers.means),
            "this model subtracts each speaker's mean, so it needs recordings of the same voice in "
            "several moods: pass their folder with --speaker, or call for_speaker(files)",
        )

    def _segments(self, audio: Audio) -> Iterator[AudioSegment]:
        """The segments that a recording is predicted from. Without speech there are none."""
        found: Iterable[AudioSegment]
        if self._speakers.by_channel:
            found = SpeechFinder.over(audio.blocks())[1]
        elif self._spec.speech_only:
            found = whole_or_speech(audio.blocks())
        else:
            found = [AudioSegment(clip=decode(audio))]
        for segment in self._speakers.known_parties(found, audio.name, set()):
            if segment.channel is not None or self._can_label(segment.clip):
                yield segment

    def _can_label(self, whole: Clip) -> bool:
        audible = np.ptp(whole[0]) >= SILENT_RANGE
        return bool(audible) and (not self._spec.needs_speech or has_speech(*whole))

    def _predict_some(self, recordings: Sequence[Audio]) -> list[Prediction | AffectError]:
        """A recording's probabilities are the mean of its segments', weighted by their length."""
        errors: dict[int, AffectError] = {}
        turns: list[Turn] = []
        own = defaultdict(list)  # a recording's number -> those of its segments

        def segments() -> Iterator[AudioSegment]:
            for number, audio in enumerate(recordings):
                try:
                    for segment in self._segments(audio):
                        own[number].append(len(turns))
                        end = segment.start + len(segment.clip[0]) / segment.clip[1]
                        turns.append(Turn((number, segment.channel), segment.start, end))
                        yield segment
                except AffectError as error:
                    errors[number] = error

        found, raw = segments(), list[Frames]()
        while some := self._probabilities(islice(found, _SEGMENTS_AT_ONCE)):
            raw += some
        rows = Posterior(self._calibration)(raw, turns)
        seconds = np.array([turn.end - turn.start for turn in turns])
        means = {n: np.average(rows[each], 0, seconds[each]).tolist() for n, each in own.items()}
        return [
            errors.get(number)
            or Prediction.of(Segment(audio.file), self.classes, means.get(number))
            for number, audio in enumerate(recordings)
        ]

    def _hear(self, parties: Parties, found: Sequence[AudioSegment]) -> list[_Heard]:
        raw = iter(self._probabilities(filter(parties.is_labelled, found)))
        return [(one.span, next(raw) if parties.is_labelled(one) else None) for one in found]

    def _rows(
        self, file: str | None, heard: list[_Heard], posterior: Posterior
    ) -> list[Prediction]:
        turns = [Turn(span.party, span.start, span.end) for span, raw in heard if raw is not None]
        answers = iter(posterior([raw for _, raw in heard if raw is not None], turns).tolist())
        rows = []
        for span, raw in heard:
            answer = None if raw is None else next(answers)
            rows.append(Prediction.of(replace(span, file=file), self.classes, answer))
        return rows

    def _probabilities(self, segments: Iterable[AudioSegment]) -> list[Frames]:
        """The network's own."""
        frames, offsets, lengths = self._frames(segments)
        return list(self._classifier.probabilities(frames, offsets, lengths)) if len(frames) else []

    def _frames(self, segments: Iterable[AudioSegment]) -> tuple[Frames, Any, Any]:
        """In one flat array, with each segment's offset and length there."""
        ours, theirs = tee(segments)
        extracted = self._extractor.extract_all(segment.clip for segment in theirs)
        each = list(map(self._speakers.without_mean, extracted, ours))
        lengths = np.array([len(frames) for frames in each])
        return np.concatenate(each or [np.empty(0, "f4")]), lengths.cumsum() - lengths, lengths


def _is_several(audio: Any) -> bool:
    """A folder or a collection of recordings. Bytes, file objects and samples are one recording."""
    if isinstance(audio, _PATH):
        return os.path.isdir(audio)
    if isinstance(audio, list | tuple):
        return not (audio and isinstance(audio[0], int | float | np.number | list | tuple))
    if hasattr(audio, "dtype"):  # an array of names, as opposed to an array or tensor of samples
        return getattr(audio.dtype, "kind", "f") in "OU"
    encoded = isinstance(audio, bytes | bytearray | memoryview) or hasattr(audio, "read")
    return isinstance(audio, Iterable) and not encoded


def _paths(files: Any, call: str) -> Iterator[str]:
    """One path stands for a list of one."""
    several = isinstance(files, Iterable) and not isinstance(files, str | bytes | bytearray)
    for file in files if several else [files]:
        if not isinstance(file, _PATH):
            raise AffectError(f"{call} takes paths, not {type(file).__name__}")
        yield os.fspath(file)
