"""A model's answers for a data set's utterances, from their cached frames."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from affect.data.manifest import VOTES, Manifest
from affect.data.segments import SegmentTable
from affect.data.windows import Indices
from affect.features.base import Frames
from affect.features.cache import CachedClips
from affect.features.inspection import Inspection
from affect.scoring.targets import Target

# A classifier's `probabilities` or `embeddings`: frames, offsets, lengths -> a row per clip.
Answer = Callable[[Frames, Indices, Indices], Frames]


def predict_utterances(
    answer: Answer, segments: SegmentTable, clips: CachedClips, utterances: Indices
) -> Frames:
    rows = segments.rows(utterances)
    return segments.average(
        answer(clips.frames, clips.offsets[rows], clips.lengths[rows]), utterances
    )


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
