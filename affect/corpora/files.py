"""Find a corpus's files on disk."""

import logging
import os
import re
from pathlib import Path

from platformdirs import user_data_path

from affect.audio_files import audio_files, is_hidden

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
    others = [path for path in files if path not in found and path.suffix.lower() == ".wav"]
    if found and others:
        log.warning(
            "Left out %d file(s) that are second copies or not part of the corpus, such as %s.",
            len(others),
            root / others[0],
        )
    return found
