"""EMOVO, an Italian emotional speech database (Costantini et al., 2014)."""

import re
from pathlib import Path

from affect.data.corpora.files import shipped_clips
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig

# The codes are the starts of the Italian words.
_EMOTIONS = {
    "rab": "anger",
    "dis": "disgust",
    "pau": "fear",
    "gio": "happiness",
    "neu": "neutral",
    "tri": "sadness",
    "sor": "surprise",
}
_SPEAKER = "[fm][1-3]"
_CLIP_NAME = re.compile(
    rf"(?P<emotion>{'|'.join(_EMOTIONS)})-(?P<speaker>{_SPEAKER})-(?P<sentence>[bdln]\d)\.wav"
)


def read(root: Path, config: DataConfig) -> Manifest | None:
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[name["emotion"]],
            "speaker": name["speaker"],
            "sex": "female" if name["speaker"].startswith("f") else "male",
            "sentence": name["sentence"],
        }
        for path, name in shipped_clips(root, _SPEAKER, _CLIP_NAME).items()
    ]
    return build_manifest("emovo", "emovo", root, rows) if rows else None
