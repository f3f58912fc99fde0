"""The Berlin Database of Emotional Speech (Burkhardt et al., 2005)."""

import logging
import re
from pathlib import Path

from affect.data.corpora.files import shipped_clips
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig

log = logging.getLogger(__name__)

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
_SEXES = {
    **dict.fromkeys(["03", "10", "11", "12", "15"], "male"),
    **dict.fromkeys(["08", "09", "13", "14", "16"], "female"),
}


def read(root: Path, config: DataConfig) -> Manifest | None:
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[name["emotion"]],
            "speaker": name["speaker"],
            "sex": _SEXES.get(name["speaker"], ""),
            "sentence": name["sentence"],
        }
        for path, name in shipped_clips(root, "wav", CLIP_NAME).items()
    ]
    if strangers := sorted({row["speaker"] for row in rows} - set(_SEXES)):
        unknown = f"{root}: EmoDB has no speaker {', '.join(strangers)}"
        log.warning("%s. The labels are read from the names by its letters.", unknown)
    return build_manifest("emodb", "emodb", root, rows) if rows else None
