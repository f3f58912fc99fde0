"""openSMILE's feature sets: a row every 10 ms, or one for the whole clip."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from affect.config import require
from affect.features.base import FeatureSet

_SETS = {"is09": "IS09", "egemaps": "eGeMAPSv02", "compare16": "ComParE_2016"}
# openSMILE's output levels, joined side by side, and the width that they add up to.
_LEVELS = {
    ("is09", "functionals"): (["Functionals"], 384),
    ("is09", "descriptors"): (["LowLevelDescriptors", "LowLevelDescriptors_Deltas"], 32),
    ("is09", "clip"): (["Functionals"], 384),
    ("egemaps", "functionals"): (["Functionals"], 88),
    ("egemaps", "descriptors"): (["LowLevelDescriptors"], 25),
    ("egemaps", "clip"): (["Functionals"], 88),
    ("compare16", "clip"): (["Functionals"], 6373),
}
# Below this many samples openSMILE answers with a row of NaN.
_SHORTEST = 1600


@dataclass(frozen=True)
class Smile(FeatureSet):
    level: Literal["functionals", "descriptors", "clip"] = "functionals"

    packages: ClassVar[tuple[str, ...]] = ("opensmile",)
    licence_notice: ClassVar[str] = (
        "This model was trained on features extracted with openSMILE, which audEERING licenses\n"
        "for non-commercial use only (audEERING Research License). The terms extend to extracted\n"
        "features and to models made with them. Use in a product, even a free one, needs a\n"
        "commercial licence from audEERING.\n"
    )

    def __post_init__(self) -> None:
        require((self.kind, self.level) in _LEVELS, f"{self.kind} needs features.level=clip")
        require(
            self.level != "clip" or self.normalisation != "signal",
            "features.level=clip gives one row, which features.normalisation=signal would erase",
        )

    @property
    def width(self) -> int:
        return _LEVELS[self.kind, self.level][1]

    def export_problem(self) -> str:
        return (
            f"this model's {self.kind} features come from openSMILE, a C++ program that no ONNX "
            "graph can hold. Export a model on mel, raw or Whisper features."
        )

    def transform(self, samples: Tensor) -> Tensor:
        # openSMILE casts to int16 without clipping, so +1.0 would wrap round to -32768.
        clipped = samples.numpy().clip(-1, 32767 / 32768)
        signal = np.pad(clipped, (0, max(_SHORTEST - len(samples), 0)))
        levels, _ = _LEVELS[self.kind, self.level]
        extractors = [_extractor(self.kind, level, self.level != "clip") for level in levels]
        parts = [extract(signal, self.rate)[0].T for extract in extractors]
        return torch.from_numpy(np.hstack([part[: len(parts[0])] for part in parts]))


def _native_bytes(text: str, _encoding: str) -> bytes:
    """As C's fopen takes a path."""
    return text.encode("mbcs") if sys.platform == "win32" else os.fsencode(text)


@cache
def _extractor(kind: str, level: str, rolling: bool) -> Any:
    import opensmile

    # Its wrapper calls bytes(path, "ascii"), which fails in a folder such as josé.
    vars(opensmile.core.lib)["bytes"] = _native_bytes
    # Stock functionals are one row per clip; only an include file makes them roll.
    include = {"frameModeFunctionalsConf": str(Path(__file__).with_name("rolling.conf.inc"))}
    return opensmile.Smile(
        opensmile.FeatureSet[_SETS[kind]],
        opensmile.FeatureLevel[level],
        options=include if rolling else None,
    )
