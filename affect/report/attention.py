"""Where the network listened, for a few test clips."""

import base64
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from affect.audio import decode, segment
from affect.errors import AffectError
from affect.features import Mel
from affect.inference.model_folder import load_model
from affect.results import Result

_CLIPS = 6
_MOST_COLUMNS = 500
_DYNAMIC_RANGE = 8.0  # natural log of magnitude: about 70 dB


@dataclass(frozen=True)
class AttendedClip:
    row: dict[str, Any]
    seconds: float
    spectrogram: str  # a data URI
    # From 0 to 1, evenly over the clip.
    weights: list[float]


def attended_clips(result: Result) -> list[AttendedClip]:
    """Each class's most confident hit, through the model of the fold that tested it."""
    table = result.predictions
    hits = table[table["label"] == table["prediction"]]
    hits = hits.assign(confidence=result.probabilities(hits).max(axis=1))
    chosen = hits.sort_values("confidence", ascending=False).drop_duplicates("label")
    numbers = {fold["fold"]: n for n, fold in enumerate(result.metrics["folds"], start=1)}
    load, clips = cache(load_model), []
    for row in chosen.sort_values("label").head(_CLIPS).to_dict("records"):
        try:
            classifier = load(result.folder / "folds" / str(numbers[row["fold"]]))
            if (
                not classifier.network.attends
                or classifier.spec.features.normalisation == "speaker"
            ):
                return []
            samples, rate = segment(decode(Path(row["path"])), row["start"], row["end"])
        except AffectError:  # a fusion has no model, and audio may have moved
            continue
        weights = classifier.attention(classifier.spec.features.extract(samples, rate))
        columns = np.array_split(weights, min(len(weights), _MOST_COLUMNS))
        heights = np.array([column.mean() for column in columns])
        picture = _spectrogram(_display_bands().extract(samples, rate))
        clips.append(
            AttendedClip(row, len(samples) / rate, picture, (heights / heights.max()).tolist())
        )
    return clips


@cache
def _display_bands() -> Mel:
    return Mel(sample_rate=16000, bands=80, frame_ms=32, hop_ms=8)


def _spectrogram(frames: np.ndarray) -> str:
    level = (1 + (frames.T[::-1] - frames.max()) / _DYNAMIC_RANGE).clip(0, 1)
    image = Image.fromarray((255 * level).astype(np.uint8))
    image = image.resize((min(image.width, _MOST_COLUMNS), image.height))
    data = io.BytesIO()
    ImageOps.colorize(image, "#0b1020", "#f2f6ff", "#3b6fb6").save(data, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()
