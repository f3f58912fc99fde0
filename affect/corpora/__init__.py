"""A corpus on disk -> Manifest."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from affect.config import require
from affect.corpora import compare, crema_d, emodb, folders, iemocap, ravdess
from affect.corpora.combine import combine, only_classes, renamed
from affect.corpora.files import data_home
from affect.corpora.settings import DataConfig
from affect.corpora.stand_ins import as_compare, as_iemocap, first_speakers
from affect.corpora.table import plain, read_table, usual_spellings
from affect.errors import AffectError, listing
from affect.manifest import Manifest

# Tried in this order. Each answers None for a folder that is not in its layout.
READERS: list[Callable[[Path, DataConfig], Manifest | None]] = [
    iemocap.read,
    compare.read,
    emodb.read,
    crema_d.read,
    ravdess.read,
    folders.read,
]
_OR_STAND_IN = (
    "Pass its folder with --data (DATA= for make). For a public stand-in, run "
    "'affect download crema-d' and pass crema-d."
)
_WHERE_TO_GET = {
    "iemocap": f"IEMOCAP is licensed by USC at https://sail.usc.edu/iemocap/. {_OR_STAND_IN} "
    "The stand-in has no excited class, so it cannot give Table 4.",
    "compare": f"ComParE is licensed by its organisers at compare.openaudio.eu. {_OR_STAND_IN}",
    **{name: f"Get it with: affect download {name}" for name in ("emodb", "crema-d", "ravdess")},
}


def locate(path: str | None) -> Path:
    """A path, or the name of a corpus under AFFECT_DATA."""
    if not path:
        raise AffectError("no data was given: add --data PATH, a corpus folder or a table")
    candidate = Path(path).expanduser()
    if not candidate.exists() and path in _WHERE_TO_GET:
        candidate = data_home() / path
        require(candidate.exists(), f"{candidate} does not exist. {_WHERE_TO_GET[path]}")
    require(candidate.exists(), f"{path} does not exist: --data takes a corpus folder or a table")
    return candidate.absolute()


def located(config: DataConfig) -> DataConfig:
    """With absolute paths, so that it means the same from any folder."""
    first, *more = (str(locate(path)) for path in config.paths)
    audio = config.audio_folder and str(Path(config.audio_folder).expanduser().absolute())
    return replace(config, path=first, more=os.pathsep.join(more) or None, audio_folder=audio)


def read_corpus(config: DataConfig) -> Manifest:
    corpora = [_read_one(locate(path), config) for path in config.paths]
    corpora = renamed(corpora, config.pairs("rename"))
    manifest = corpora[0] if len(corpora) == 1 else combine(corpora)
    if config.classes:
        manifest = only_classes(manifest, [name.strip() for name in config.classes.split(",")])
    require(
        len(manifest.classes) >= 2,
        f"{manifest.name} needs at least two classes, but has only: "
        f"{', '.join(manifest.classes) or 'none'}",
    )
    return manifest


def _read_one(path: Path, config: DataConfig) -> Manifest:
    manifest = _read_folder(path, config) if path.is_dir() else read_table(path, config)
    if manifest.layout == "crema-d" and config.stand_in != "none":
        manifest = (as_compare if config.stand_in == "compare" else as_iemocap)(manifest)
    require(
        config.excited != "replace" or "excitement" in manifest.classes,
        f"data.excited=replace needs IEMOCAP itself: {manifest.name} has no excited class",
    )
    if config.speaker_pattern:
        speakers = _speakers_from_paths(list(manifest.column("file")), config.speaker_pattern)
        manifest = replace(manifest, table=manifest.table.assign(speaker=speakers))
    return first_speakers(manifest, config.max_speakers) if config.max_speakers else manifest


def _read_folder(root: Path, config: DataConfig) -> Manifest:
    for read in READERS:
        if (manifest := read(root, config)) is not None:
            return manifest
    raise AffectError(
        f"{root} is neither a known corpus nor a folder of class subfolders. For other layouts, "
        "pass a table with the columns file, label and speaker."
    )


def _speakers_from_paths(files: list[str], pattern: str) -> list[str]:
    """The group named `speaker`, else the first group, else the whole match."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise AffectError(f"data.speaker_pattern is not a regular expression: {error}") from None
    group = expression.groupindex.get("speaker", min(expression.groups, 1))
    matches = [expression.search(file.replace("\\", "/")) for file in files]
    speakers = [(match[group] or "") if match else "" for match in matches]
    missed = [file for file, speaker in zip(files, speakers, strict=True) if not speaker]
    require(not missed, f"data.speaker_pattern '{pattern}' finds no speaker in:{listing(missed)}")
    usual = usual_spellings(speakers)
    return [usual[plain(speaker)] for speaker in speakers]
