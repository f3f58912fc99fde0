"""A finished run, read back from its folder. Needs no torch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from affect.config import require
from affect.errors import AffectError
from affect.storage import read_json

FORMAT_VERSION = 1
METRICS, UTTERANCES = "metrics.json", "utterances.json"


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    metrics: dict[str, Any]

    @classmethod
    def load(cls, folder: Path) -> "Result":
        require(
            (folder / METRICS).is_file(), f"{folder} is not a finished run: it has no {METRICS}"
        )
        metrics = _read(folder / METRICS)
        require("format_version" in metrics, f"{folder / METRICS} was not written by affect")
        require(
            metrics["format_version"] <= FORMAT_VERSION,
            f"{folder} comes from a newer release: upgrade affect",
        )
        return cls(folder, metrics)

    @property
    def uar(self) -> float:
        return float(self.metrics["uar"])

    @property
    def wa(self) -> float:
        return float(self.metrics["wa"])

    @property
    def name(self) -> str:
        return str(self.metrics["experiment"])

    @property
    def classes(self) -> list[str]:
        return list(self.metrics["classes"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The rows of predictions.csv, with each utterance's path and slices too."""
        return self.utterances("test")

    def utterances(self, part: str) -> pd.DataFrame:
        """`test`, `development` or `unlabelled`. Empty if the run has no such part."""
        return pd.DataFrame(_read(self.folder / UTTERANCES).get(part))


def _read(path: Path) -> Any:
    try:
        return read_json(path)
    except (OSError, ValueError) as error:
        raise AffectError(f"{path} is missing or damaged: {error}") from None
