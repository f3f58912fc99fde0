"""Run a saved model on files or arrays."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from affect.audio import SILENT_RANGE, Samples, decode, from_array
from affect.config import require
from affect.errors import AffectError
from affect.features.base import Frames
from affect.features.threads import map_on_all_cores
from affect.inference.classifier import Classifier

_FILES_PER_GROUP = 128


@dataclass(frozen=True)
class Prediction:
    """`prediction` and the probabilities are None for a recording that holds no sound."""

    file: str | None
    prediction: str | None
    probabilities: dict[str, float | None]

    def record(self) -> dict[str, Any]:
        """The row that `affect predict` prints."""
        columns = {f"p_{name}": value for name, value in self.probabilities.items()}
        return {"file": self.file, "prediction": self.prediction, **columns}


class Predictor:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classifier.spec.classes

    def predict(
        self, audio: str | os.PathLike[str] | ArrayLike, sample_rate: int | None = None
    ) -> Prediction:
        """The emotion in one file, or in an array of samples at `sample_rate`."""
        if isinstance(audio, str | os.PathLike):
            file = os.fspath(audio)
            return self._classify([file], [self._frames(*decode(Path(file)))])[0]
        if sample_rate is None:
            raise AffectError("an array needs its rate: predict(samples, sample_rate)")
        require(sample_rate >= 1000, f"sample_rate is in Hz, so {sample_rate} is too low")
        return self._classify([None], [self._frames(from_array(audio), int(sample_rate))])[0]

    def predict_files(
        self, files: Iterable[str | os.PathLike[str]]
    ) -> Iterator[Prediction | AffectError]:
        """Many files, batched and in order. An unreadable one gives its error in its place."""
        names = (os.fspath(file) for file in files)
        while group := list(islice(names, _FILES_PER_GROUP)):
            clips = list(map_on_all_cores(lambda f: self._frames(*decode(Path(f))), group))
            readable = [None if isinstance(clip, AffectError) else clip for clip in clips]
            for clip, prediction in zip(clips, self._classify(group, readable), strict=True):
                yield clip if isinstance(clip, AffectError) else prediction

    def _frames(self, samples: Samples, rate: int) -> Frames | None:
        silent = np.ptp(samples) < SILENT_RANGE
        return None if silent else self._classifier.spec.features.extract(samples, rate)

    def _classify(
        self, files: Sequence[str | None], clips: Sequence[Frames | None]
    ) -> list[Prediction]:
        predictions = [Prediction(file, None, dict.fromkeys(self.classes)) for file in files]
        heard = {index: clip for index, clip in enumerate(clips) if clip is not None}
        if heard:
            lengths = np.array([len(clip) for clip in heard.values()])
            frames = np.concatenate(list(heard.values()))
            rows = self._classifier.probabilities(frames, lengths.cumsum() - lengths, lengths)
            for index, row in zip(heard, rows.numpy(), strict=True):
                probabilities = dict(zip(self.classes, row.tolist(), strict=True))
                best = self.classes[row.argmax()]
                predictions[index] = Prediction(files[index], best, probabilities)
        return predictions
