"""Run a saved model on files, arrays or live audio."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from affect.audio import SILENT_RANGE, Clip, checked_rate, decode, from_array, mix_down, read_blocks
from affect.config import require
from affect.errors import AffectError
from affect.features.base import Frames, speaker_mean
from affect.features.threads import map_on_all_cores, share_out
from affect.inference.classifier import Classifier
from affect.inference.speech import has_speech
from affect.inference.timeline.rows import Stretch, Timeline
from affect.inference.timeline.stream import Stream
from affect.inference.timeline.stretches import Speech, SpeechFinder

File = str | os.PathLike[str]

_FILES_PER_GROUP, _STRETCHES_PER_TASK = 1024, 12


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
    def __init__(self, classifier: Classifier, speaker: Frames | None = None) -> None:
        self._classifier, self._features, self._speaker = (
            classifier,
            classifier.spec.features,
            speaker,
        )
        self._features.prepare()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classifier.spec.classes

    def predict(self, audio: File | ArrayLike, sample_rate: int | None = None) -> Prediction:
        """The emotion in one file, or in an array of samples at `sample_rate`."""
        if isinstance(audio, str | os.PathLike):
            file, clip = os.fspath(audio), decode(Path(audio))
        else:
            file, clip = None, (mix_down(from_array(audio)), checked_rate(sample_rate))
        self._require_speaker()
        return self._prediction(file, self._probabilities([clip])[0] if self._heard(clip) else None)

    def predict_files(self, files: Iterable[File]) -> Iterator[Prediction | AffectError]:
        """Many files, batched and in order. An unreadable one gives its error in its place."""
        self._require_speaker()
        several = [files] if isinstance(files, str | os.PathLike) else files
        names = (os.fspath(file) for file in several)
        while group := list(islice(names, _FILES_PER_GROUP)):
            # Finished first, so that the caller's own code never runs with torch on one thread.
            tasks = share_out(group, self._features.files_per_task)
            yield from list(map_on_all_cores(self._predict_some, tasks))

    def timeline(self, audio: File | ArrayLike, sample_rate: int | None = None) -> Timeline:
        """A row for each stretch of speech on each channel. A file is read a block at a time."""
        self._require_speaker()
        if isinstance(audio, str | os.PathLike):
            file, blocks = os.fspath(audio), read_blocks(Path(audio))
        else:
            file, blocks = None, iter([(from_array(audio), checked_rate(sample_rate))])
        first, rate = next(blocks)
        finder = SpeechFinder(rate, first.shape[1])

        def speech() -> Iterator[Speech]:
            for block, _ in chain([(first, rate)], blocks):
                yield from finder.feed(block)
            yield from finder.finish()

        found = speech()
        tasks = iter(lambda: list(islice(found, _STRETCHES_PER_TASK)), [])
        rows = list(map_on_all_cores(partial(self._stretches, file), tasks))
        return Timeline(file, finder.seconds, self.classes, rows)

    def stream(self, sample_rate: int, channels: int = 1) -> Stream:
        """A timeline of audio that is still coming in."""
        self._require_speaker()
        return Stream(partial(self._stretches, None), sample_rate, channels)

    def for_speaker(self, files: Iterable[File]) -> "Predictor":
        """For a model that subtracts each speaker's mean: the mean of these recordings."""
        require(
            self._features.normalisation == "speaker", "this model needs no speaker's recordings"
        )
        clips = list(self._features.extract_all(decode(Path(file)) for file in files))
        require(len(clips) >= 2, "a speaker's mean needs at least two recordings, in several moods")
        return Predictor(self._classifier, speaker_mean(clips))

    def _require_speaker(self) -> None:
        require(
            self._features.normalisation != "speaker" or self._speaker is not None,
            "this model subtracts each speaker's mean, so it needs recordings of the same voice in "
            "several moods: pass their folder with --speaker, or call for_speaker(files)",
        )

    def _heard(self, clip: Clip) -> bool:
        audible = np.ptp(clip[0]) >= SILENT_RANGE
        return bool(audible) and (not self._classifier.spec.needs_speech or has_speech(*clip))

    def _predict_some(self, files: Sequence[str]) -> list[Prediction | AffectError]:
        outcomes: list[Prediction | AffectError] = [self._prediction(file, None) for file in files]
        heard: list[int] = []

        def clips() -> Iterator[Clip]:
            for index, file in enumerate(files):
                try:
                    clip = decode(Path(file))
                except AffectError as error:
                    outcomes[index] = error
                    continue
                if self._heard(clip):
                    heard.append(index)
                    yield clip

        for probabilities, index in zip(self._probabilities(clips()), heard, strict=True):
            outcomes[index] = self._prediction(files[index], probabilities)
        return outcomes

    def _prediction(self, file: str | None, probabilities: dict[str, float] | None) -> Prediction:
        if probabilities is None:
            return Prediction(file, None, dict.fromkeys(self.classes))
        return Prediction(file, _best(probabilities), {**probabilities})

    def _stretches(self, file: str | None, found: Sequence[Speech]) -> list[Stretch]:
        each = self._probabilities((speech.samples, speech.rate) for speech in found)
        return [
            Stretch(file, speech.channel, speech.start, speech.end, _best(given), given)
            for speech, given in zip(found, each, strict=True)
        ]

    def _probabilities(self, clips: Iterable[Clip]) -> list[dict[str, float]]:
        each = list(self._features.extract_all(clips))
        if not each:
            return []
        lengths, frames = np.array([len(clip) for clip in each]), np.concatenate(each)
        if self._speaker is not None:
            frames -= self._speaker
        rows = self._classifier.probabilities(frames, lengths.cumsum() - lengths, lengths)
        return [dict(zip(self.classes, row, strict=True)) for row in rows.tolist()]


def _best(probabilities: dict[str, float]) -> str:
    return max(probabilities, key=probabilities.__getitem__)
