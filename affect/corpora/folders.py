"""A folder with a subfolder of recordings for each class."""

from pathlib import Path

from affect.audio_files import audio_files
from affect.corpora.settings import DataConfig
from affect.errors import AffectError, listing
from affect.manifest import Manifest, build_manifest


def read(root: Path, config: DataConfig) -> Manifest | None:
    files = audio_files(root)
    loose = [str(path) for path in files if len(path.parts) == 1]
    if len(loose) == len(files):
        return None
    if loose:
        raise AffectError(f"{root}: move these files into a class subfolder:{listing(loose)}")
    rows = [{"file": path.as_posix(), "label": path.parts[0]} for path in files]
    return build_manifest(root.resolve().name, "folders", root, rows)
