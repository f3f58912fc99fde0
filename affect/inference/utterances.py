"""A model's answers for a data set's utterances, from their cached frames."""

from typing import Any

import pandas as pd

from affect.data.manifest import VOTES, Manifest
from affect.data.segments import SegmentTable
from affect.data.windows import Indices
from affect.features.base import Frames
from affect.features.cache import CachedClips
from affect.features.inspection import Inspection
from affect.models.calibration import Posterior, Turn
from affect.models.classifier import Classifier
from affect.scoring.targets import Target


def predict_segments(
    classifier: Classifier,
    segments: SegmentTable,
    clips: CachedClips,
    rows: Indices,
    among: Any = slice(None),
) -> Frames:
    """(rows of `segments`, classes or those `among` them). Each utterance is heard on its own."""
    raw = classifier.probabilities(clips.frames, clips.offsets[rows], clips.lengths[rows], among)
    where = segments.manifest.table[["channel", "start"]].iloc[rows].fillna(0).to_numpy(float)
    each = zip(segments.utterance[rows], *where.T, segments.seconds[rows], strict=True)
    turns = (Turn((row, channel), start, start + seconds) for row, channel, start, seconds in each)
    return Posterior(classifier.spec.calibrated.among(among))(raw, turns)


def predict_utterances(
    classifier: Classifier,
    segments: SegmentTable,
    clips: CachedClips,
    utterances: Indices,
    among: Any = slice(None),
) -> Frames:
    by_segment = predict_segments(classifier, segments, clips, segments.rows(utterances), among)
    return segments.average(by_segment, utterances)


def utterance_table(
    inspection: Inspection, rows: Indices, fold: str, predictions: dict[str, Any]
) -> pd.DataFrame:
    """These rows of the manifest with their predictions, as a run folder keeps them."""
    table = inspection.manifest.table.iloc[rows]
    keys = [inspection.recordings.keys[row] for row in rows]
    table = table.loc[:, ~table.columns.str.startswith(VOTES)]
    return table.assign(audio_key=keys, fold=fold, **predictions)


def visible_slices(manifest: Manifest) -> list[str]:
    own_columns = {"audio_key", "prediction", *Target(manifest.classes).columns}
    return [name for name in manifest.slices if name not in own_columns]
