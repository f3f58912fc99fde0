"""Attention weights over the spectrogram, for a few test clips."""

import base64
import io
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from affect.audio import decode
from affect.audio.segment import Segment
from affect.errors import AffectError
from affect.features import Mel
from affect.features.base import Extractor
from affect.models.classifier import Classifier
from affect.models.folder import load_model
from affect.runs.folder import RunFolder

_MOST_CLIPS = 8
_MOST_COLUMNS = 500
_DYNAMIC_RANGE = 8.0  # natural log of magnitude: about 70 dB


@dataclass(frozen=True)
class AttendedClip:
    row: dict[str, Any]
    seconds: float
    spectrogram: str  # a data URI
    # From 0 to 1, evenly over the clip.
    weights: list[float]


@dataclass
class AttentionPictures:
    clips: list[AttendedClip] = field(default_factory=list)
    # Each class that has no picture, and why.
    left_out: dict[str, str] = field(default_factory=dict)


def attention_pictures(result: RunFolder) -> AttentionPictures | None:
    """Each class's most confident hit, through the model of the fold that tested it."""
    numbers = {fold["fold"]: n for n, fold in enumerate(result.metrics["folds"], start=1)}

    @cache
    def fold_model(number: int) -> Classifier:
        return load_model(result.fit(number))

    try:
        first = fold_model(1)
    except AffectError:  # a fusion has no model
        return None
    if not first.network.attends or first.spec.features.by_speaker:
        return None

    extractor = first.spec.features.build()
    pictures, best = AttentionPictures(), _most_confident_hits(result)
    for label in result.classes:
        if label not in best:
            pictures.left_out[label] = "no test clip was classified correctly"
        elif len(pictures.clips) == _MOST_CLIPS:
            pictures.left_out[label] = f"the page shows at most {_MOST_CLIPS} clips"
        else:
            row = best[label]
            try:
                model = fold_model(numbers[row["fold"]])
                pictures.clips.append(_attended_clip(model, extractor, row))
            except AffectError:
                pictures.left_out[label] = "its clip or its fold's model could not be read"
    return pictures


def _most_confident_hits(result: RunFolder) -> dict[str, dict[Any, Any]]:
    table = result.predictions
    hits = table[table["label"] == table["prediction"]]
    hits = hits.assign(confidence=result.probabilities(hits).max(axis=1))
    best = hits.sort_values("confidence", ascending=False).drop_duplicates("label")
    return {row["label"]: row for row in best.to_dict("records")}


def _attended_clip(
    classifier: Classifier, extractor: Extractor, row: dict[str, Any]
) -> AttendedClip:
    segment = Segment.of_row(row)
    samples, rate = segment.cut(decode(row["path"], segment.channel))
    weights = classifier.attention(extractor.extract(samples, rate))
    columns = np.array_split(weights, min(len(weights), _MOST_COLUMNS))
    heights = np.array([column.mean() for column in columns])
    bands = Mel(sample_rate=16000, bands=80, frame_ms=32, hop_ms=8).build()
    picture = _spectrogram(bands.extract(samples, rate))
    return AttendedClip(row, len(samples) / rate, picture, (heights / heights.max()).tolist())


def _spectrogram(frames: np.ndarray) -> str:
    level = (1 + (frames.T[::-1] - frames.max()) / _DYNAMIC_RANGE).clip(0, 1)
    image = Image.fromarray((255 * level).astype(np.uint8))
    image = image.resize((min(image.width, _MOST_COLUMNS), image.height))
    data = io.BytesIO()
    ImageOps.colorize(image, "#0b1020", "#f2f6ff", "#3b6fb6").save(data, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()
