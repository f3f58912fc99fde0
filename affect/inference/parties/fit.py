"""Fit the projection that `voices.py` ships with: `make voice-projection`.

    python -m affect.inference.parties.fit CORPUS...

It is a regularised linear discriminant analysis (LDA) of actors, each heard in several emotions.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg
from safetensors.numpy import save_file
from tqdm import tqdm

from affect.audio import open_audio
from affect.audio.speech.finder import SpeechFinder
from affect.data.loading import DataConfig, read_corpus
from affect.features.base import Frames
from affect.features.threads import map_on_all_cores
from affect.inference.parties.clustering import reliability
from affect.inference.parties.voices import PROJECTION, Voices

_CLIPS_PER_SPEAKER, _CLIPS_PER_TASK, _WIDTH = 54, 24, 64
# Added to the within-speaker covariance: the covariance between a speaker's emotions, as that does
# not average out over a call, and the diagonal, as shrinkage.
_EMOTION_WEIGHT, _SHRINKAGE = 1.5, 0.5
# A direction counts half where speakers differ by this many times the within-speaker variance.
_HALF_WEIGHT_RATIO = 3.0


class Corpus(NamedTuple):
    """A row for each segment of speech."""

    table: pd.DataFrame  # speaker, label, seconds
    vectors: Frames


def encode(folder: str) -> Corpus:
    manifest, voices = read_corpus(DataConfig(folder)), Voices(precision="32")
    table = manifest.table.sample(frac=1, random_state=0)
    if manifest.name == "banglaser":
        # Its neutral clips are from other sessions, and many sound like another speaker's.
        table = table[table["label"] != "neutral"]
    clips = table.groupby("speaker").head(_CLIPS_PER_SPEAKER).to_dict("records")

    def segments(task: list[Any]) -> list[tuple[str, str, Frames, float]]:
        found = [
            (clip, segment.clip)
            for clip in task
            for segment in SpeechFinder.over(open_audio(clip["path"]).blocks())[1]
        ]
        each = zip(found, voices.encode([audio for _, audio in found]), strict=True)
        return [(clip["speaker"], clip["label"], *own.pooled()) for (clip, _), own in each]

    tasks = [clips[n : n + _CLIPS_PER_TASK] for n in range(0, len(clips), _CLIPS_PER_TASK)]
    rows = map_on_all_cores(segments, tqdm(tasks, manifest.name))
    found = pd.DataFrame(rows, columns=["speaker", "label", "vector", "seconds"])
    return Corpus(found.drop(columns="vector"), np.stack(found["vector"].tolist()))


def fit(corpora: Sequence[Corpus]) -> dict[str, Frames]:
    """Each corpus counts equally for what varies within a speaker, and each speaker between."""
    withins, emotions, speakers = zip(*map(_scatter, corpora), strict=True)
    within, offsets = np.mean(withins, axis=0), np.concatenate(speakers)
    noise = within + _EMOTION_WEIGHT * np.mean(emotions, axis=0)
    noise += _SHRINKAGE * np.diag(within.diagonal())
    largest = (len(noise) - _WIDTH, len(noise) - 1)
    ratios, directions = scipy.linalg.eigh(_covariance(offsets), noise, subset_by_index=largest)
    projection = directions * np.sqrt(ratios / (ratios + _HALF_WEIGHT_RATIO))
    projection /= np.sqrt(np.trace(projection.T @ within @ projection))
    mean = np.mean([corpus.vectors.mean(axis=0) for corpus in corpora], axis=0)
    return {"mean": mean.astype("f2"), "projection": np.ascontiguousarray(projection, "f2")}


def _scatter(corpus: Corpus) -> tuple[Any, Any, Any]:
    """The covariances within a speaker and between a speaker's emotions, and speakers' offsets."""
    labels, weights = corpus.table["label"].to_numpy(), reliability(corpus.table["seconds"])
    residuals, emotions, means = [], [], []
    for rows in corpus.table.groupby("speaker").indices.values():
        vectors, weight = corpus.vectors[rows].astype(float), weights[rows]
        means.append(np.average(vectors, 0, weight))
        residuals.append((vectors - means[-1]) * np.sqrt(weight[:, None]))
        for label in np.unique(labels[rows]):
            emotions.append(np.average(vectors, 0, weight * (labels[rows] == label)) - means[-1])
    within = _covariance(np.concatenate(residuals))
    return within, _covariance(np.array(emotions)), np.array(means) - np.mean(means, axis=0)


def _covariance(centred: Any) -> Any:
    return centred.T @ centred / len(centred)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    save_file(fit([encode(folder) for folder in sys.argv[1:]]), PROJECTION)
