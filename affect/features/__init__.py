"""Audio -> frames."""

from affect.features.base import FeatureSet
from affect.features.encoders.pretrained import Pretrained
from affect.features.mel import Mel
from affect.features.raw import Raw
from affect.features.smile import Smile

FEATURE_SETS: dict[str, type[FeatureSet]] = {
    "mel": Mel,
    "is09": Smile,
    "egemaps": Smile,
    "compare16": Smile,
    "raw": Raw,
    "pretrained": Pretrained,
}
