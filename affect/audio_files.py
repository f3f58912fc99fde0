"""Find the recordings in a folder."""

import os
from pathlib import Path

# fmt: off
AUDIO_SUFFIXES = frozenset({
    ".3gp", ".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka", ".mov", ".mp3",
    ".mp4", ".oga", ".ogg", ".opus", ".sph", ".wav", ".weba", ".webm", ".wma",
})
# fmt: on


def is_hidden(name: str) -> bool:
    """macOS leaves binary `._name.wav` companions that look like the real files."""
    return name.startswith(".") or name == "__MACOSX"


def audio_files(root: Path) -> list[Path]:
    """Every recording below `root`, relative to it, in a fixed order."""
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
    return sorted(path for path in found if path.suffix.lower() in AUDIO_SUFFIXES)
