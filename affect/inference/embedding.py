"""Embeddings of files and tables, through the feature cache."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.data.tables.grids import TABLE_SUFFIXES
from affect.data.tables.table import read_table
from affect.features.base import Extractor, Frames
from affect.features.inspection import Inspection
from affect.inference.utterances import predict_utterances
from affect.models.classifier import Classifier


def is_table(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in TABLE_SUFFIXES


def listed_clips(clips: pd.DataFrame | Iterable[str | os.PathLike[str]]) -> Manifest:
    """From a DataFrame, the path of one table, or the paths of recordings. None needs labels."""
    if not isinstance(clips, pd.DataFrame):
        files = [os.fspath(path) for path in clips]
        if any(map(is_table, files)):
            require(len(files) == 1, "embed takes recordings, or else one table")
            return read_table(Path(files[0]), DataConfig(), labelled=False)
        clips = pd.DataFrame({"file": files})
    require("file" in clips, "a table to embed needs the column 'file'")
    # A run's predictions have each file's absolute path too.
    table = clips.filter(["channel", "start", "end"]).astype(float)
    table = table.assign(file=clips.get("path", clips["file"]).map(os.fspath))
    if "speaker" in clips:
        table["speaker"] = clips["speaker"].fillna("").astype(str)
    return build_manifest("the list of clips", "table", Path(), table.to_dict("records"))


def embed_clips(classifier: Classifier, extractor: Extractor, manifest: Manifest) -> Frames:
    """(rows, the embedding's size)"""
    spec = classifier.spec
    spec.features.caveats(manifest)
    frames = Inspection(manifest).frames(spec.features, spec.speech_only, extractor=extractor)
    return predict_utterances(classifier.embeddings, *frames, np.arange(len(manifest)))
