"""IS09 and eGeMAPS from openSMILE, a row every 10 ms."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from affect.audio import Samples
from affect.features.base import FeatureSet, Frames

_SETS = {"is09": "IS09", "egemaps": "eGeMAPSv02"}
# openSMILE's output levels, joined side by side, and the width that they add up to.
_LEVELS = {
    ("is09", "functionals"): (["Functionals"], 384),
    ("is09", "descriptors"): (["LowLevelDescriptors", "LowLevelDescriptors_Deltas"], 32),
    ("egemaps", "functionals"): (["Functionals"], 88),
    ("egemaps", "descriptors"): (["LowLevelDescriptors"], 25),
}
# Below this many samples openSMILE answers with a row of NaN.
_SHORTEST = 1600


@dataclass(frozen=True)
class Smile(FeatureSet):
    level: Literal["functionals", "descriptors"] = "functionals"

    packages: ClassVar[tuple[str, ...]] = ("opensmile",)
    licence_notice: ClassVar[str] = (
        "This model was trained on features extracted with openSMILE, which audEERING licenses\n"
        "for non-commercial use only (audEERING Research License). The terms extend to extracted\n"
        "features and to models made with them. Use in a product, even a free one, needs a\n"
        "commercial licence from audEERING.\n"
    )

    @property
    def width(self) -> int:
        return _LEVELS[self.kind, self.level][1]

    def compute(self, samples: Samples) -> Frames:
        # openSMILE casts to int16 without clipping, so +1.0 would wrap round to -32768.
        signal = np.pad(samples.clip(-1, 32767 / 32768), (0, max(_SHORTEST - len(samples), 0)))
        levels, _ = _LEVELS[self.kind, self.level]
        parts = [_extractor(self.kind, level)(signal, self.rate)[0].T for level in levels]
        return np.hstack([part[: len(parts[0])] for part in parts])


@cache
def _extractor(kind: str, level: str) -> Any:
    import opensmile

    # Stock functionals are one row per clip; only an include file makes them roll.
    rolling = {"frameModeFunctionalsConf": str(Path(__file__).with_name("rolling.conf.inc"))}
    return opensmile.Smile(
        opensmile.FeatureSet[_SETS[kind]], opensmile.FeatureLevel[level], options=rolling
    )
