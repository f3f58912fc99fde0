"""BanglaSER (Das et al., 2022), whose names have RAVDESS's shape and other codes."""

import re
from pathlib import Path

from affect.config import require
from affect.data.corpora import ravdess
from affect.data.corpora.files import named_clips, report_others
from affect.data.manifest import Manifest, build_manifest
from affect.data.settings import DataConfig

# Emotion and intensity. Each emotion has one intensity, unlike in RAVDESS.
_EMOTIONS = {
    "01-01": "happiness",
    "02-01": "sadness",
    "03-02": "anger",
    "04-02": "surprise",
    "05-01": "neutral",
}
_CLIP_NAME = re.compile(
    rf"03-01-(?P<emotion>{'|'.join(_EMOTIONS)})-(?P<sentence>0[1-3])-0[1-3]-"
    r"(?P<actor>0[1-9]|[12]\d|3[0-4])\.wav"
)


def read(root: Path, config: DataConfig) -> Manifest | None:
    clips = named_clips(root, ravdess.FOLDER, ravdess.SHAPE, _corrected_name)
    rows = [
        {
            "file": path.as_posix(),
            "label": _EMOTIONS[name["emotion"]],
            "speaker": name["actor"],
            "sex": "male" if int(name["actor"]) % 2 else "female",
            "sentence": name["sentence"],
        }
        for path, shape in clips.items()
        if (name := _CLIP_NAME.fullmatch(shape[0]))
    ]
    if not rows or len(rows) < len(clips) or _is_ravdess(root, list(clips)):
        return None
    report_others(root, clips)
    return build_manifest("banglaser", "banglaser", root, rows)


def _corrected_name(path: Path) -> str:
    """The makers misnamed four clips. One has the name of a different clip, by actor 03."""
    if re.fullmatch(r"01-01-04-02-03-0[1-3]-15\.wav", path.name):
        return "03" + path.name[2:]
    if re.fullmatch(r"Actor[_ ]19", path.parent.name) and path.name == "03-01-05-01-01-03-03.wav":
        return "03-01-05-01-01-03-19.wav"
    return path.name


def _is_ravdess(root: Path, clips: list[Path]) -> bool:
    """Where both corpora have every name, only the makers' folders tell them apart."""
    if not all(ravdess.is_ravdess(path.name) for path in clips):
        return False
    folders = {(root.resolve() / path).parent.name.rstrip("0123456789") for path in clips}
    require(
        folders in ({"Actor_"}, {"Actor "}),
        f"{root}: RAVDESS and BanglaSER both have these names, such as {clips[0].name}, for "
        "different emotions. Keep the makers' folders ('Actor_01' in RAVDESS, 'Actor 01' in "
        "BanglaSER), or list the clips in a table with file, label and speaker.",
    )
    return folders == {"Actor_"}
