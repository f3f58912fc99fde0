"""Embeddings of files and tables, through the feature cache."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.data.tables.grids import TABLE_SUFFIXES
from affect.data.tables.table import read_table
from affect.errors import listing
from affect.features.base import Extractor, Frames
from affect.features.inspection import Inspection
from affect.models.classifier import Classifier

log = logging.getLogger(__name__)

SPAN_COLUMNS = ["channel", "start", "end"]


def is_table(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in TABLE_SUFFIXES


def listed_clips(clips: pd.DataFrame | Sequence[str]) -> Manifest:
    """From a DataFrame, the path of one table, or the paths of recordings. None needs labels."""
    if not isinstance(clips, pd.DataFrame):
        if any(map(is_table, clips)):
            require(len(clips) == 1, "embed takes recordings, or else one table")
            return read_table(Path(clips[0]), DataConfig(), labelled=False)
        clips = pd.DataFrame({"file": clips})
    require(len(clips) > 0, "embed was given no recordings")
    require("file" in clips, "a table to embed needs the column 'file'")
    files, given = clips["file"], clips.reindex(columns=SPAN_COLUMNS)
    table = given.apply(pd.to_numeric, errors="coerce").astype(float)
    bad = (given.notna() & ~(table.ge(0) & np.isfinite(table))).any(axis=1)
    bad |= (table["channel"] % 1 > 0) | ~files.map(lambda f: isinstance(f, str | os.PathLike))
    require(
        not bad.any(),
        "a row needs a file, and any channel, start and end as numbers from 0. Mend the row(s) at:"
        + listing([f"index {index}" for index in clips.index[bad]]),
    )
    table["file"] = files.map(os.fspath)
    if "speaker" in clips:
        table["speaker"] = clips["speaker"].astype("string").fillna("")
    return build_manifest("the list of clips", "table", Path(), table.to_dict("records"))


def embed_clips(classifier: Classifier, extractor: Extractor, manifest: Manifest) -> Frames:
    """(rows, the embedding's size)"""
    spec = classifier.spec
    if spec.features.by_speaker:
        rows_by_speaker = manifest.table["speaker"].value_counts()
        require(
            "" not in rows_by_speaker and rows_by_speaker.min() >= 2,
            "this model subtracts each speaker's mean: embed a table whose 'speaker' column names "
            "every row's speaker, with at least two rows each, or call for_speaker(files)",
        )
    inspection = Inspection(manifest)
    if silent := [f"{manifest.segments[row]}" for row in inspection.facts.index[inspection.silent]]:
        log.warning("%d clip(s) are silent, and embedded as such:%s", len(silent), listing(silent))
    segments, clips = inspection.frames(spec.features, spec.speech_only, extractor=extractor)
    by_segment = classifier.embeddings(clips.frames, clips.offsets, clips.lengths)
    return segments.average(by_segment, np.arange(len(manifest)))
