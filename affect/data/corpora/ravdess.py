"""RAVDESS, audio-only speech (Livingstone and Russo, 2018)."""

import re
from pathlib import Path

from affect.data.corpora.files import shipped_clips
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.errors import AffectError

CLIP_NAME = re.compile(
    r"03-01-(?P<emotion>0[1-8])-(?P<intensity>0[12])-0[12]-0[12]-(?P<actor>\d\d)\.wav"
)
# BanglaSER, among others, has names of this shape with other codes.
SHAPE = re.compile(r"03-01(-\d\d){5}\.wav")
FOLDER = r"Actor[_ ]\d\d"
_ACTORS = range(1, 25)
_EMOTIONS = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")


def read(root: Path, config: DataConfig) -> Manifest | None:
    clips = shipped_clips(root, FOLDER, SHAPE)
    if strange := [path for path in clips if not is_ravdess(path.name)]:
        raise AffectError(
            f"{root}: the names look like RAVDESS's, but it has no clip such as {strange[0]} "
            f"({len(strange)} of these), so the codes may mean other emotions, as BanglaSER's do. "
            "List the clips in a table with file, label and speaker, or sort them by class."
        )
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[int(name["emotion"]) - 1],
            "speaker": name["actor"],
            "sex": "male" if int(name["actor"]) % 2 else "female",
            "intensity": "normal" if name["intensity"] == "01" else "strong",
        }
        for path in clips
        if (name := CLIP_NAME.fullmatch(path.name))
    ]
    return build_manifest("ravdess", "ravdess", root, rows) if rows else None


def is_ravdess(file: str) -> bool:
    name = CLIP_NAME.fullmatch(file)
    if not name:
        return False
    strong_neutral = (name["emotion"], name["intensity"]) == ("01", "02")
    return int(name["actor"]) in _ACTORS and not strong_neutral
