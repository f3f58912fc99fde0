"""The Berlin Database of Emotional Speech (Burkhardt et al., 2005)."""

import re
from pathlib import Path

from affect.corpora.files import shipped_clips
from affect.corpora.settings import DataConfig
from affect.manifest import Manifest, build_manifest

CLIP_NAME = re.compile(r"(?P<speaker>\d\d)(?P<sentence>[ab]\d\d)(?P<emotion>[WLEAFTN])[a-z]\.wav")
# The initials are those of the German words.
_EMOTIONS = {
    "W": "anger",
    "L": "boredom",
    "E": "disgust",
    "A": "fear",
    "F": "happiness",
    "T": "sadness",
    "N": "neutral",
}
_MEN = {"03", "10", "11", "12", "15"}


def read(root: Path, config: DataConfig) -> Manifest | None:
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[name["emotion"]],
            "speaker": name["speaker"],
            "sex": "male" if name["speaker"] in _MEN else "female",
            "sentence": name["sentence"],
        }
        for path, name in shipped_clips(root, "wav", CLIP_NAME).items()
    ]
    return build_manifest("emodb", "emodb", root, rows) if rows else None
