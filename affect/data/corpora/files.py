"""Find a corpus's files on disk."""

import logging
import os
import re
from collections.abc import Callable, Collection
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


def named_clips(
    root: Path,
    folder: str,
    name: re.Pattern[str],
    full_name: Callable[[Path], str] = lambda path: path.name,
) -> dict[Path, re.Match[str]]:
    """Clips that bear a corpus's names and lie in its makers' folders, or in `root` itself.

    The same clips sorted into other folders are class subfolders, with the user's own labels.
    Where file names are not unique, `full_name` makes one that is from the absolute path.
    """
    clips: dict[str, tuple[Path, re.Match[str]]] = {}
    top = root.resolve()
    for path in sorted(audio_files(root), key=lambda path: len(path.parts)):
        match = name.fullmatch(full_name(top / path))
        if match and (len(path.parts) == 1 or re.fullmatch(folder, path.parent.name)):
            clips.setdefault(match[0], (path, match))
    return dict(sorted(clips.values(), key=lambda clip: clip[0]))


def shipped_clips(root: Path, folder: str, name: re.Pattern[str]) -> dict[Path, re.Match[str]]:
    """`named_clips`, with the other recordings reported."""
    found = named_clips(root, folder, name)
    if found:
        report_others(root, found)
    return found


def report_others(root: Path, found: Collection[Path]) -> None:
    """Warn of recordings that are not in `found`, or refuse a folder that has mostly those."""
    stems = {path.stem for path in found}
    # The makers also ship their clips as MP3 or video, under the same names.
    others = [
        p for p in audio_files(root) if p not in found and (_is_wav(p) or p.stem not in stems)
    ]
    strangers = {path.name for path in others if _is_wav(path) and path.stem not in stems}
    require(
        len(strangers) <= len(found),
        f"{root} has {len(found)} clip(s) named as in a known corpus, such as {next(iter(found))}, "
        f"among {len(strangers)} that are not. Pass one corpus's own folder, or a table.",
    )
    if others:
        left_out = f"{len(others)} file(s) that are second copies or not part of the corpus"
        log.warning("Left out %s, such as %s.", left_out, root / others[0])


def _is_wav(path: Path) -> bool:
    return path.suffix.lower() == ".wav"
