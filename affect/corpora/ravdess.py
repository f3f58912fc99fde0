"""RAVDESS, audio-only speech (Livingstone and Russo, 2018)."""

import re
from pathlib import Path

from affect.corpora.files import shipped_clips
from affect.corpora.settings import DataConfig
from affect.manifest import Manifest, build_manifest

CLIP_NAME = re.compile(
    r"03-01-(?P<emotion>0[1-8])-(?P<intensity>0[12])-0[12]-0[12]-(?P<actor>\d\d)\.wav"
)
_EMOTIONS = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")


def read(root: Path, config: DataConfig) -> Manifest | None:
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[int(name["emotion"]) - 1],
            "speaker": name["actor"],
            "sex": "male" if int(name["actor"]) % 2 else "female",
            "intensity": "normal" if name["intensity"] == "01" else "strong",
        }
        for path, name in shipped_clips(root, r"Actor_\d\d", CLIP_NAME).items()
    ]
    return build_manifest("ravdess", "ravdess", root, rows) if rows else None
