"""A corpus on disk -> Manifest."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from affect.config import overridden, require, split_override, typed
from affect.data.combine import combine, one_spelling, only_classes, renamed
from affect.data.corpora import (
    banglaser,
    compare,
    crema_d,
    emodb,
    emovo,
    folders,
    iemocap,
    ravdess,
    savee,
)
from affect.data.corpora.files import data_home
from affect.data.corpora.stand_ins import as_compare, as_iemocap, first_speakers
from affect.data.manifest import Manifest
from affect.data.parties import parties_as_speakers
from affect.data.settings import SCOPED, DataConfig, scope_names
from affect.data.spellings import usual_spellings
from affect.data.splits import SplitConfig
from affect.data.tables.table import read_table
from affect.errors import AffectError, listing, suggestion

log = logging.getLogger(__name__)

# Tried in this order. Each answers None for a folder that is not in its layout.
READERS: list[Callable[[Path, DataConfig], Manifest | None]] = [
    iemocap.read,
    compare.read,
    folders.read_with_table,
    emodb.read,
    crema_d.read,
    banglaser.read,  # Before RAVDESS, which refuses its names.
    ravdess.read,
    savee.read,
    emovo.read,
    folders.read,
]
_OR_STAND_IN = (
    "Pass its folder with --data (DATA= for make). For a public stand-in, run "
    "'affect download crema-d' and pass crema-d."
)
_UNPACK = "Unpack it into that folder, or pass its own folder with --data."
_WHERE_TO_GET = {
    "iemocap": f"IEMOCAP is licensed by USC at https://sail.usc.edu/iemocap/. {_OR_STAND_IN} "
    "The stand-in has no excited class, so it cannot give Table 4.",
    "compare": f"ComParE is licensed by its organisers at compare.openaudio.eu. {_OR_STAND_IN}",
    "banglaser": f"BanglaSER is at https://data.mendeley.com/datasets/t9h6p943xy/5. {_UNPACK}",
    "savee": f"SAVEE is at http://kahlan.eps.surrey.ac.uk/savee/. {_UNPACK}",
    "emovo": f"EMOVO is at http://voice.fub.it/activities/corpora/emovo/index.html. {_UNPACK}",
    **{name: f"Get it with: affect download {name}" for name in ("emodb", "crema-d", "ravdess")},
}


def data_settings(
    paths: Sequence[str], overrides: Iterable[str], sections: Sequence[str]
) -> tuple[DataConfig, SplitConfig]:
    """For a command that reads data and trains nothing, so that only `sections` apply."""
    overrides = list(overrides)
    for key, _ in map(split_override, overrides):
        allowed = " and ".join(f"{section}.*" for section in sections)
        require(key.partition(".")[0] in sections, f"'{key}' has no effect here, only {allowed} do")
    tree = overridden({"data": {}, "split": {}}, overrides)
    data = typed(DataConfig, tree["data"], "data").with_paths(*paths)
    return data, typed(SplitConfig, tree["split"], "split")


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
    audio = ";".join(
        f"{name and name + '::'}{Path(folder).expanduser().absolute()}"
        for name, folder in config.scopes("audio_folder").items()
    )
    return replace(
        config, path=first, more=os.pathsep.join(more) or None, audio_folder=audio or None
    )


def read_corpus(config: DataConfig) -> Manifest:
    paths = [locate(path) for path in config.paths]
    _check_scopes(config, paths)
    corpora = [_read_one(path, config) for path in paths]
    shared = config.only("")
    corpora = renamed(corpora, shared.pairs("rename"))
    manifest = corpora[0] if len(corpora) == 1 else combine(corpora)
    manifest = _wanted_classes(manifest, shared)
    require(
        len(manifest.classes) >= 2,
        f"{manifest.name} needs at least two classes, but has only: "
        f"{', '.join(manifest.classes) or 'none'}",
    )
    return manifest


def _check_scopes(config: DataConfig, paths: list[Path]) -> None:
    names = [name for path in paths for name in set(scope_names(path))]
    for key in SCOPED:
        for name in filter(None, config.scopes(key)):
            hint = suggestion(name, set(names))
            require(name in names, f"data.{key}: no data set is called '{name}'. {hint}")
            require(names.count(name) == 1, f"data.{key}: two data sets are called '{name}'")


def _read_one(path: Path, whole: DataConfig) -> Manifest:
    # `own` has only the values that name this data set, and `config` also those for all.
    own, config = whole.only(*scope_names(path)), whole.only(*scope_names(path), "")
    alone = len(whole.paths) == 1
    manifest = _read_folder(path, config) if path.is_dir() else read_table(path, config)
    if manifest.layout == "crema-d" and config.stand_in != "none":
        manifest = (as_compare if config.stand_in == "compare" else as_iemocap)(manifest)
    if config.excited == "replace" and (alone or manifest.layout == "iemocap"):
        require(
            "excitement" in manifest.classes,
            f"data.excited=replace needs IEMOCAP itself: {manifest.name} has no excited class",
        )
    if config.speaker_pattern:
        may_replace = alone or bool(own.speaker_pattern)
        manifest = _with_speakers(manifest, config.speaker_pattern, may_replace)
    manifest = parties_as_speakers(manifest)
    manifest = one_spelling(manifest, own.named_labels + whole.only("").named_labels)
    manifest = _wanted_classes(renamed([manifest], own.pairs("rename"))[0], own)
    return first_speakers(manifest, config.max_speakers) if config.max_speakers else manifest


def _wanted_classes(manifest: Manifest, config: DataConfig) -> Manifest:
    if not config.classes:
        return manifest
    kept = only_classes(manifest, config.class_names)
    if count := len(manifest) - len(kept):
        log.warning("Left out %d clips of %s that are not in data.classes.", count, manifest.name)
    return kept


def _with_speakers(manifest: Manifest, pattern: str, may_replace: bool) -> Manifest:
    """The pattern gives the speakers that are missing. Where none is, it may replace them all."""
    speakers = manifest.column("speaker").copy()
    rows = speakers == ""
    if not rows.any():
        if not may_replace:
            return manifest
        rows = ~rows
    speakers[rows] = _speakers_from_paths(list(manifest.column("file")[rows]), pattern)
    usual = usual_spellings(speakers)
    return replace(manifest, table=manifest.table.assign(speaker=[usual[s] for s in speakers]))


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
    return speakers
