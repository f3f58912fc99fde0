"""The `data` section of an experiment."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from affect.config import require

# The settings whose value may name the data set that it is for, as "calls::a=b;emodb::c=d".
SCOPED = ("columns", "audio_folder", "rename", "classes", "speaker_pattern")
_SCOPE = re.compile(r"(?:^|;)\s*(\w[\w .()-]*)::")


@dataclass(frozen=True)
class DataConfig:
    path: str | None = None
    # Further corpora to train on as well, separated as in PATH.
    more: str | None = None
    # For a table: its own names for columns, as "file=wav,label=mood", and where its files lie.
    columns: str | None = None
    audio_folder: str | None = None
    # Labels to change, as "calm=neutral,joy=happiness", and then the only classes to keep.
    rename: str | None = None
    classes: str | None = None
    # "compare" applies the split rule and balancing of Gorrostieta et al. The others do nothing.
    module: Literal["auto", "generic", "compare", "iemocap"] = "auto"
    # The licensed corpus that CREMA-D is reshaped to stand in for. Other data is left as it is.
    stand_in: Literal["none", "compare", "iemocap"] = "none"
    max_speakers: int | None = None
    speaker_pattern: str | None = None
    neutral_label: str = "neutral"
    # IEMOCAP's "excited": left out, in place of "happy", or merged into it.
    excited: Literal["drop", "replace", "merge"] = "drop"

    def __post_init__(self) -> None:
        require(
            self.max_speakers is None or self.max_speakers >= 2, "data.max_speakers is 2 or more"
        )
        for key in ("columns", "rename"):
            for value in self.scopes(key).values():
                _pairs(key, value)

    @property
    def compare_rules(self) -> bool:
        """Whether the split and balancing of Gorrostieta et al. apply."""
        return self.module == "compare"

    def with_paths(self, path: str | Path, *more: str | Path) -> "DataConfig":
        """Further corpora stay as they are unless `more` names some."""
        return replace(self, path=str(path), more=os.pathsep.join(map(str, more)) or self.more)

    @property
    def paths(self) -> list[str | None]:
        return [self.path, *filter(None, (self.more or "").split(os.pathsep))]

    @property
    def class_names(self) -> list[str]:
        return [name.strip() for name in self.classes.split(",")] if self.classes else []

    @property
    def named_labels(self) -> list[str]:
        """The labels that `rename` or `classes` speaks of."""
        return [*self.pairs("rename"), *self.class_names]

    def pairs(self, key: str) -> dict[str, str]:
        """Of `columns` or `rename`."""
        return _pairs(key, getattr(self, key) or "")

    def scopes(self, key: str) -> dict[str, str]:
        """A data set's name -> the setting's value for it. The value for all is under ""."""
        shared, *parts = _SCOPE.split(getattr(self, key) or "")
        names, values = parts[::2], parts[1::2]
        require(len(set(names)) == len(names), f"data.{key} names a data set twice")
        return ({"": shared} if shared else {}) | dict(zip(names, values, strict=True))

    def only(self, *names: str) -> "DataConfig":
        """With each setting's value for the first of `names` that it has one for."""
        values = {}
        for key in SCOPED:
            scopes = self.scopes(key)
            values[key] = next((scopes[name] for name in names if name in scopes), None)
        return replace(self, **values)  # type: ignore[arg-type]


def scope_names(path: Path) -> list[str]:
    """What a setting may call a data set: its file or folder, with or without the ending."""
    return [name for name in (path.name, path.stem) if name]


def _pairs(key: str, value: str) -> dict[str, str]:
    parts = [pair.split("=") for pair in value.split(",") if pair]
    require(
        all(len(pair) == 2 and all(map(str.strip, pair)) for pair in parts),
        f"data.{key} takes pairs, such as 'data.{key}=a=b,c=d'",
    )
    return {left.strip(): right.strip() for left, right in parts}
