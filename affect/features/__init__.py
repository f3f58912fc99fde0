"""Audio -> frames."""

from affect.features.base import FeatureSet
from affect.features.encoders.pretrained import Pretrained
from affect.features.mel import Mel
from affect.features.raw import Raw
from affect.features.smile import Smile
from affect.plugins.registry import Registry

_BUILT_IN: dict[str, type[FeatureSet]] = {
    "mel": Mel,
    **dict.fromkeys(["is09", "egemaps", "compare16"], Smile),
    "raw": Raw,
    "pretrained": Pretrained,
}
FEATURE_SETS = Registry(FeatureSet, "affect.features", _BUILT_IN)
