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
# The share of its own diagonal that is added to the within-speaker covariance.
_SHRINKAGE = 0.5
# A direction counts half where speakers differ by this many times the within-speaker variance.
_HALF_WEIGHT_RATIO = 3.0


class Corpus(NamedTuple):
    """A row for each segment of speech."""

    table: pd.DataFrame  # speaker, seconds
    vectors: Frames


def encode(folder: str) -> Corpus:
    manifest, voices = read_corpus(DataConfig(folder)), Voices(precision="32")
    table = manifest.table.sample(frac=1, random_state=0)
    if manifest.name == "banglaser":
        # Its neutral clips are from other sessions, and many sound like another speaker's.
        table = table[table["label"] != "neutral"]
    clips = table.groupby("speaker").head(_CLIPS_PER_SPEAKER).to_dict("records")

    def segments(task: list[Any]) -> list[tuple[str, Frames, float]]:
        found = [
            (clip, segment.clip)
            for clip in task
            for segment in SpeechFinder.over(open_audio(clip["path"]).blocks())[1]
        ]
        each = zip(found, voices.encode([audio for _, audio in found]), strict=True)
        return [(clip["speaker"], *own.pooled()) for (clip, _), own in each]

    tasks = [clips[n : n + _CLIPS_PER_TASK] for n in range(0, len(clips), _CLIPS_PER_TASK)]
    rows = map_on_all_cores(segments, tqdm(tasks, manifest.name))
    found = pd.DataFrame(rows, columns=["speaker", "vector", "seconds"])
    return Corpus(found.drop(columns="vector"), np.stack(found["vector"].tolist()))


def fit(corpora: Sequence[Corpus]) -> dict[str, Frames]:
    """Speakers are compared within their corpus, so the projection does not learn the studios."""
    withins, speakers = zip(*map(_scatter, corpora), strict=True)
    # By the root of its size, so that a small corpus with strong emotions still counts.
    within = np.average(withins, 0, np.sqrt([len(corpus.table) for corpus in corpora]))
    noise, offsets = within + _SHRINKAGE * np.diag(within.diagonal()), np.concatenate(speakers)
    largest = (len(noise) - _WIDTH, len(noise) - 1)
    ratios, directions = scipy.linalg.eigh(_covariance(offsets), noise, subset_by_index=largest)
    projection = directions * np.sqrt(ratios / (ratios + _HALF_WEIGHT_RATIO))
    projection /= np.sqrt(np.trace(projection.T @ within @ projection))
    mean = np.mean([corpus.vectors.mean(axis=0) for corpus in corpora], axis=0)
    return {"mean": mean.astype("f2"), "projection": np.ascontiguousarray(projection, "f2")}


def _scatter(corpus: Corpus) -> tuple[Any, Any]:
    """The within-speaker covariance, and each speaker's offset from the corpus's mean."""
    weights, residuals, means = reliability(corpus.table["seconds"]), [], []
    for rows in corpus.table.groupby("speaker").indices.values():
        vectors, weight = corpus.vectors[rows].astype(float), weights[rows]
        means.append(np.average(vectors, 0, weight))
        residuals.append((vectors - means[-1]) * np.sqrt(weight[:, None]))
    return _covariance(np.concatenate(residuals)), np.array(means) - np.mean(means, axis=0)


def _covariance(centred: Any) -> Any:
    return centred.T @ centred / len(centred)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    save_file(fit([encode(folder) for folder in sys.argv[1:]]), PROJECTION)
