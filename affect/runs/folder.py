"""The run folder's format: its files, its lock and its metrics. Reading one needs no torch."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.config import require
from affect.errors import AffectError
from affect.runs.metrics import About, Fitting, RunMetrics
from affect.scoring.scores import Scores
from affect.scoring.targets import Target
from affect.storage import exclusive, read_json, write_json, write_text
from affect.storage.checksums import check_files, file_sums, read_checked_json, write_checked_json
from affect.text.csv_output import csv_text

FORMAT_VERSION = 2
METRICS, _UTTERANCES, _IDENTITY = "metrics.json", "utterances.json", "run.json"
# In a batch's folder: the variants of its latest command.
BATCH = "batch.json"
PARTS = ("test", "development", "unlabelled")
_TABLES = {"test": "predictions.csv", "unlabelled": "blind_predictions.csv"}
_COLUMNS = ["file", "channel", "start", "end", "speaker", "fold", "label", "prediction"]


@dataclass(frozen=True, eq=False)
class RunFolder:
    """A run on disk. `affect.train` and `affect.evaluate` return a finished one.

    Attributes:
        folder: its path.
        uar, wa: the pooled scores, as fractions.
        metrics: the content of metrics.json.
        predictions: a DataFrame with a row per test utterance.
    """

    folder: Path

    @classmethod
    def load(cls, folder: Path) -> "RunFolder":
        """A finished run. Any other folder is refused."""
        run = cls(folder)
        _ = run.metrics
        return run

    @classmethod
    def default(cls, name: str, key: str) -> "RunFolder":
        """runs/NAME, numbered if a different run has that name."""
        runs = map(cls, numbered(Path("runs", folder_name(name)).absolute()))
        return next(run for run in runs if not run.folder.exists() or run.key == key)

    @property
    def config(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def shared_files(self) -> list[Path]:
        """The files that go to MLflow: all but the fits and the lock."""
        return [path for path in sorted(self.folder.glob("[!.]*")) if path.name != "folds"]

    def fit(self, name: int | str) -> Path:
        """The folder of a fold, by its number from 1, or of the `final` fit."""
        return self.folder / "folds" / str(name)

    @property
    def key(self) -> str | None:
        """The key of the run that has claimed this folder, if one has."""
        try:
            identity = read_json(self.folder / _IDENTITY)
            return str(identity["key"]) if identity["id"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def lock(self) -> AbstractContextManager[None]:
        return exclusive(self.folder)

    def refuse_if_foreign(self) -> None:
        in_use = self.folder.is_file() or any(self.folder.glob("[!.]*"))
        damaged = (self.folder / _IDENTITY).is_file()
        problem = f"has a damaged {_IDENTITY}" if damaged else "exists and is not a run's folder"
        require(not in_use or bool(self.key), f"{self.folder} {problem}. Choose another --out.")

    def claim(self, key: str) -> str:
        """Mark it as this run's, unless it is another's. Returns an id that stays with it."""
        self.refuse_if_foreign()
        if self.key is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            identity = {"format_version": FORMAT_VERSION, "id": uuid4().hex, "key": key}
            write_json(self.folder / _IDENTITY, identity)
        require(
            self.key == key,
            f"{self.folder} holds a run with other settings, data or code. Choose another --out.",
        )
        return read_json(self.folder / _IDENTITY)["id"]

    def write(
        self,
        target: Target,
        parts: dict[str, pd.DataFrame],
        folds: Mapping[str, Fitting],
        about: About,
    ) -> "RunFolder":
        """Score the predictions and store them. metrics.json is last, and marks it as finished."""
        tables = {name: parts[part] for part, name in _TABLES.items() if part in parts}
        columns = _COLUMNS + target.columns
        for name, table in tables.items():
            rows = table[columns].astype({"channel": "Int64"}).to_dict("records")
            write_text(self.folder / name, csv_text(columns, rows))
        stored = {
            part: table.astype(object).where(table.notna(), None).to_dict("list")
            for part, table in parts.items()
        }
        write_json(self.folder / _UTTERANCES, stored, indent=None)
        by_fold = dict(list(parts["test"].groupby("fold")))
        metrics = {
            "format_version": FORMAT_VERSION,
            **target.score(parts["test"]),
            **about,
            "classes": list(target.classes),
            "folds": [
                {"fold": name, **target.score(by_fold[name], subgroup=True), **fitting}
                for name, fitting in folds.items()
            ],
            "files": file_sums(self.folder, [_UTTERANCES, *tables]),
        }
        if "development" in parts:
            metrics["development"] = target.score(parts["development"])
        write_checked_json(self.folder / METRICS, metrics)
        return RunFolder.load(self.folder)

    @cached_property
    def metrics(self) -> RunMetrics:
        path = self.folder / METRICS
        require(path.is_file(), f"{self.folder} is not a finished run: it has no {METRICS}")
        with reading(path):
            metrics = read_checked_json(path)
            require("format_version" in metrics, f"{path} was not written by affect")
            require(
                metrics["format_version"] <= FORMAT_VERSION,
                f"{self.folder} comes from a newer release: upgrade affect",
            )
            if missing := RunMetrics.__required_keys__ - set(metrics):
                raise ValueError(f"it lacks '{min(missing)}'")
            # Format 1 stored a solved head as one epoch without a training loss.
            for fold in metrics["folds"]:
                if fold.get("epochs") and "train_loss" not in fold["epochs"][0]:
                    fold["solved"] = fold["epochs"].pop()
        return cast(RunMetrics, metrics)

    @property
    def uar(self) -> float:
        return self.metrics["uar"]

    @property
    def wa(self) -> float:
        return self.metrics["wa"]

    @property
    def name(self) -> str:
        return self.metrics["experiment"]

    @property
    def classes(self) -> list[str]:
        return self.metrics["classes"]

    @property
    def target(self) -> Target:
        return Target(tuple(self.classes))

    @property
    def predictions(self) -> pd.DataFrame:
        """The rows of predictions.csv, with each utterance's path and slices too."""
        return self.utterances("test")

    def utterances(self, part: str) -> pd.DataFrame:
        """The `test`, `development` or `unlabelled` part. It is empty if the run has none."""
        return self._parts.get(part, pd.DataFrame())

    def scores(self, part: str) -> Scores:
        """The scores of `test` or `development`."""
        return self.metrics if part == "test" else self.metrics["development"]

    def probabilities(self, utterances: pd.DataFrame) -> NDArray[np.float64]:
        return utterances[self.target.columns].to_numpy(float)

    @cached_property
    def _parts(self) -> dict[str, pd.DataFrame]:
        with reading(self.folder / _UTTERANCES):
            if known := self.metrics.get("files", {}).get(_UTTERANCES):
                check_files(self.folder, {_UTTERANCES: known})
            stored: dict[str, Any] = dict(read_json(self.folder / _UTTERANCES))
            # Format 1 has no channels.
            parts = {part: pd.DataFrame({"channel": None} | rows) for part, rows in stored.items()}
            needed = parts["test"][[*_COLUMNS, "audio_key", *self.target.columns]]
            if len(needed) != self.metrics["utterances"]:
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


def numbered(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (folder.with_name(f"{folder.name}-{number}") for number in count(2))


def folder_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "-_=." else "-" for c in text).strip(".")[:120]
