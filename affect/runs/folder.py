"""A finished run, read back from its folder. Needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.config import require
from affect.errors import AffectError
from affect.storage import read_json
from affect.storage.checksums import check_files, read_checked_json

FORMAT_VERSION = 1
METRICS, UTTERANCES = "metrics.json", "utterances.json"
# In a batch's folder: the variants of its latest command.
BATCH = "batch.json"
_METRICS_KEYS = {
    *("experiment", "data", "protocol", "key", "data_fingerprint", "seed", "slices", "classes"),
    *("uar", "wa", "utterances", "folds"),
}
PARTS = ("test", "development", "unlabelled")
SPEAKER_MEANS = "with each speaker's mean subtracted"
# The floor under a probability whose logarithm is taken.
LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    metrics: dict[str, Any]

    @classmethod
    def load(cls, folder: Path) -> "Result":
        require(
            (folder / METRICS).is_file(), f"{folder} is not a finished run: it has no {METRICS}"
        )
        with reading(folder / METRICS):
            metrics = read_checked_json(folder / METRICS)
            require("format_version" in metrics, f"{folder / METRICS} was not written by affect")
            require(
                metrics["format_version"] <= FORMAT_VERSION,
                f"{folder} comes from a newer release: upgrade affect",
            )
            if missing := _METRICS_KEYS - set(metrics):
                raise ValueError(f"it lacks '{min(missing)}'")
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

    @property
    def predictions(self) -> pd.DataFrame:
        """The rows of predictions.csv, with each utterance's path and slices too."""
        return self.utterances("test")

    def utterances(self, part: str) -> pd.DataFrame:
        """One of PARTS. It is empty if the run has no such part."""
        return self._parts.get(part, pd.DataFrame())

    def scores(self, part: str) -> dict[str, Any]:
        """Of `test` or `development`."""
        return self.metrics if part == "test" else self.metrics[part]

    def probabilities(self, utterances: pd.DataFrame) -> NDArray[np.float64]:
        return utterances[[f"p_{name}" for name in self.classes]].to_numpy(float)

    @cached_property
    def _parts(self) -> dict[str, pd.DataFrame]:
        with reading(self.folder / UTTERANCES):
            if known := self.metrics.get("files", {}).get(UTTERANCES):
                check_files(self.folder, {UTTERANCES: known})
            stored = dict(read_json(self.folder / UTTERANCES))
            # Runs from before version 0.4 have no channels.
            parts = {part: pd.DataFrame({"channel": None} | rows) for part, rows in stored.items()}
            if len(parts["test"]) != self.metrics["utterances"]:
                raise ValueError(f"its rows are not those of {METRICS}")
        return parts


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AffectError(
            f"{path} is missing or damaged ({error}). The command that made it repairs it."
        ) from None
