"""The `data` section of an experiment."""

import os
from dataclasses import dataclass
from typing import Literal

from affect.config import require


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
    # Whose split rule and balancing apply. The default is the corpus's own.
    module: Literal["auto", "generic", "compare", "iemocap"] = "auto"
    # What CREMA-D is turned into. Other data is left as it is.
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
            self.pairs(key)

    @property
    def paths(self) -> list[str | None]:
        return [self.path, *filter(None, (self.more or "").split(os.pathsep))]

    def pairs(self, key: str) -> dict[str, str]:
        """Of `columns` or `rename`."""
        parts = [pair.split("=") for pair in (getattr(self, key) or "").split(",") if pair]
        require(
            all(len(pair) == 2 and all(map(str.strip, pair)) for pair in parts),
            f"data.{key} takes pairs, such as 'data.{key}=a=b,c=d'",
        )
        return {left.strip(): right.strip() for left, right in parts}
