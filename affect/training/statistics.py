"""The mean and deviation that a model's frames are standardised by."""

import numpy as np
import torch
from torch import Tensor

from affect.config import require
from affect.data.manifest import Manifest
from affect.data.settings import DataConfig
from affect.data.windows import Indices
from affect.features.base import safe_deviation
from affect.features.cache import CachedClips


def mean_and_deviation(clips: CachedClips, rows: Indices) -> tuple[Tensor, Tensor]:
    """Of each coefficient, over all frames of these clips."""
    # Sums about one real frame keep a constant column's deviation at exactly zero.
    origin = clips.clip(rows[0])[0].astype(np.float64)
    total, squares = np.zeros((2, clips.width))
    for row in rows:
        shifted = clips.clip(row) - origin
        total += shifted.sum(axis=0)
        squares += np.einsum("tw,tw->w", shifted, shifted)
    count = clips.lengths[rows].sum()
    mean = torch.from_numpy(origin + total / count)
    variance = torch.from_numpy(squares / count - (total / count) ** 2)
    return mean, safe_deviation(mean, variance.clamp_min(0).sqrt())


def neutral_class(
    data: DataConfig, manifest: Manifest, setting: str = "features.normalisation=neutral"
) -> int:
    names, neutral = [name.casefold() for name in manifest.classes], data.neutral_label
    require(
        neutral.casefold() in names,
        f"{setting} needs a class '{neutral}', but the classes are "
        f"{', '.join(manifest.classes)}. Set data.neutral_label, or change that setting.",
    )
    return names.index(neutral.casefold())
