"""CREMA-D (Cao et al., 2014): the acted label, with the listeners' voice-only votes."""

import re
from pathlib import Path
from typing import Any

from affect.data.corpora.files import shipped_clips
from affect.data.manifest import VOTES, Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.data.tables.cells import read_rows

# One clip's name ends in a single X in some copies.
_CLIP = r"(?P<clip>(?P<actor>\d{4})_[A-Z]{3}_(?P<emotion>ANG|DIS|FEA|HAP|NEU|SAD))"
_STEM = re.compile(_CLIP + r"_(?P<intensity>LO|MD|HI|XX?)")
CLIP_NAME = re.compile(_STEM.pattern + r"\.wav")
_EMOTIONS = {
    "A": "anger",
    "D": "disgust",
    "F": "fear",
    "H": "happiness",
    "N": "neutral",
    "S": "sadness",
}
_INTENSITIES = {"LO": "low", "MD": "medium", "HI": "high"}
VOTES_TABLE = "processedResults/tabulatedVotes.csv"
ACTORS_TABLE = "VideoDemographics.csv"


def read(root: Path, config: DataConfig) -> Manifest | None:
    clips = shipped_clips(root, "AudioWAV", CLIP_NAME)
    if not clips:
        return None
    folder = (root / next(iter(clips))).absolute().parent
    top = folder.parent if folder.name == "AudioWAV" else folder
    votes, sexes = _voice_votes(top / VOTES_TABLE), _sexes(top / ACTORS_TABLE)
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[name["emotion"][0]],
            "speaker": name["actor"],
            "sex": sexes.get(name["actor"], ""),
            "intensity": _intensity(name),
            **votes.get((name["clip"], _intensity(name)), {}),
        }
        for path, name in clips.items()
    ]
    return build_manifest("crema-d", "crema-d", root, rows)


def _intensity(name: re.Match[str]) -> str:
    return _INTENSITIES.get(name["intensity"], "unspecified")


def _voice_votes(path: Path) -> dict[tuple[str, str], dict[str, Any]]:
    if not path.is_file():
        return {}
    rows = read_rows(path, ["id", "fileName", *_EMOTIONS], lambda names: [n or "id" for n in names])
    return {
        (name["clip"], _intensity(name)): {
            VOTES + emotion: int(row[letter]) for letter, emotion in _EMOTIONS.items()
        }
        for row in rows.values()
        # Ids that start with 2 and 3 are ratings of the face, and of face and voice.
        if row["id"].startswith("1") and (name := _STEM.fullmatch(row["fileName"]))
    }


def _sexes(path: Path) -> dict[str, str]:
    rows = read_rows(path, ["ActorID", "Sex"]).values() if path.is_file() else []
    return {row["ActorID"]: row["Sex"].lower() for row in rows}
