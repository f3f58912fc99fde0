"""The Surrey Audio-Visual Expressed Emotion database (Haq and Jackson, 2010)."""

import re
from pathlib import Path

from affect.data.corpora.files import named_clips, report_others
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig

_SPEAKERS = "DC|JE|JK|KL"
_CLIP_NAME = re.compile(rf"(?P<speaker>{_SPEAKERS})_(?P<emotion>[adfhn]|sa|su)\d\d\.wav")
_EMOTIONS = {
    "a": "anger",
    "d": "disgust",
    "f": "fear",
    "h": "happiness",
    "n": "neutral",
    "sa": "sadness",
    "su": "surprise",
}


def read(root: Path, config: DataConfig) -> Manifest | None:
    clips = named_clips(root, f"{_SPEAKERS}|ALL|AudioData", _CLIP_NAME, _flat_name)
    if not clips:
        return None
    report_others(root, clips)
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[name["emotion"]],
            "speaker": name["speaker"],
            "sex": "male",
        }
        for path, name in clips.items()
    ]
    return build_manifest("savee", "savee", root, rows)


def _flat_name(path: Path) -> str:
    """The makers' DC/a01.wav is DC_a01.wav in a widespread copy."""
    return path.name if "_" in path.name else f"{path.parent.name}_{path.name}"
