"""The `data` section of an experiment."""

from dataclasses import dataclass
from typing import Literal

from affect.config import require


@dataclass(frozen=True)
class DataConfig:
    path: str | None = None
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
