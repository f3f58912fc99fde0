"""Find a corpus's files on disk."""

import logging
import os
import re
from pathlib import Path

from platformdirs import user_data_path

from affect.audio.files import audio_files, is_hidden
from affect.config import require

log = logging.getLogger(__name__)


def data_home() -> Path:
    """The folder that holds corpora by name."""
    return Path(os.environ.get("AFFECT_DATA") or user_data_path("affect")).expanduser()


def find_below(root: Path, pattern: str) -> list[Path]:
    """Matches in `root` or, as archives often add a folder, one level down."""
    for glob in (pattern, f"*/{pattern}"):
        paths = [p for p in root.glob(glob) if not any(map(is_hidden, p.relative_to(root).parts))]
        if paths:
            return sorted(paths)
    return []


def shipped_clips(root: Path, folder: str, name: re.Pattern[str]) -> dict[Path, re.Match[str]]:
    """Clips that bear a corpus's names and lie in its makers' folders, or in `root` itself.

    The same clips sorted into other folders are class subfolders, with the user's own labels.
    """
    clips: dict[str, tuple[Path, re.Match[str]]] = {}
    files = audio_files(root)
    for path in sorted(files, key=lambda path: len(path.parts)):
        match = name.fullmatch(path.name)
        if match and (len(path.parts) == 1 or re.fullmatch(folder, path.parent.name)):
            clips.setdefault(path.name, (path, match))
    found = dict(sorted(clips.values(), key=lambda clip: clip[0]))
    if not found:
        return {}
    stems = {path.stem for path in found}
    # The makers also ship their clips as MP3 or video, under the same names.
    others = [p for p in files if p not in found and (_is_wav(p) or p.stem not in stems)]
    strangers = {path.name for path in others if _is_wav(path) and path.stem not in stems}
    require(
        len(strangers) <= len(found),
        f"{root} has {len(found)} clip(s) named as in a known corpus, such as {next(iter(found))}, "
        f"among {len(strangers)} that are not. Pass one corpus's own folder, or a table.",
    )
    if others:
        left_out = f"{len(others)} file(s) that are second copies or not part of the corpus"
        log.warning("Left out %s, such as %s.", left_out, root / others[0])
    return found


def _is_wav(path: Path) -> bool:
    return path.suffix.lower() == ".wav"
