"""The `data` section of an experiment."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DataConfig:
    path: str | None = None
    # Whose split rule and balancing apply. The default is the corpus's own.
    module: Literal["auto", "generic", "compare", "iemocap"] = "auto"
    speaker_pattern: str | None = None
    neutral_label: str = "neutral"
    # IEMOCAP's "excited": left out, in place of "happy", or merged into it.
    excited: Literal["drop", "replace", "merge"] = "drop"
