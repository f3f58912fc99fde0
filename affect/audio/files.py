"""Find the recordings in a folder."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from affect.audio.decoding.headerless import TELEPHONE_ENDINGS
from affect.config import require

# fmt: off
AUDIO_SUFFIXES = frozenset({
    # Audio
    ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".ape", ".au", ".bwf", ".caf", ".dss", ".dts",
    ".eac3", ".flac", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".mpga", ".nist", ".oga", ".ogg",
    ".opus", ".ra", ".rf64", ".shn", ".snd", ".sph", ".spx", ".tta", ".voc", ".w64", ".wav",
    ".wave", ".weba", ".wma", ".wv",
    # Telephone
    ".3ga", ".amr", ".awb", *(f".{ending}" for ending in TELEPHONE_ENDINGS),
    # Video
    ".3g2", ".3gp", ".3gpp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4",
    ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".rm", ".ts", ".vob", ".webm", ".wmv",
})
# fmt: on


def is_hidden(name: str) -> bool:
    """macOS leaves binary `._name.wav` companions that look like the real files."""
    return name.startswith(".") or name == "__MACOSX"


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def audio_files(root: Path) -> list[Path]:
    """Every recording below `root`, relative to it, in a fixed order."""
    return list(filter(is_audio, visible_files(root)))


def expand_folders(items: Iterable[Any]) -> list[Any]:
    """Paths become text, and a folder becomes the recordings in it. Other items stay."""
    found = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            found.append(item)
        elif os.path.isdir(item):
            files = audio_files(Path(item))
            require(bool(files), f"{item} holds no recordings")
            found += [str(item / file) for file in files]
        else:
            found.append(os.fspath(item))
    return found


def visible_files(root: Path) -> list[Path]:
    """As `audio_files`, with files of any kind."""
    found = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        subfolders[:] = [
            name
            for name in subfolders
            # A link to a folder above would be walked without end.
            if not is_hidden(name) and not here.resolve().is_relative_to((here / name).resolve())
        ]
        relative = here.relative_to(root)
        found += [relative / name for name in names if not is_hidden(name)]
    return sorted(found)
