"""One fit, as a unit of work that any process can do. It reports through its folder alone."""

import gc
import json
import shutil
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from affect.data.manifest import UNLABELLED
from affect.data.splits import Fold
from affect.data.windows import Indices
from affect.features.threads import torch_threads
from affect.inference.utterances import predict_utterances, utterance_table
from affect.runs.metrics import Fitting
from affect.storage.checksums import check_files, file_sums, read_checked_json, write_checked_json
from affect.training.estimators import Estimator, estimator_for
from affect.training.estimators.base import CHECKPOINT, EPOCHS
from affect.training.fold import FoldData
from affect.training.plan import Plan

SUMMARY, _PROBABILITIES = "fit.json", "probabilities.npz"


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    fold: Fold
    folder: Path
    # Equal for jobs that would give the same result.
    key: str

    @property
    def estimator(self) -> Estimator:
        return estimator_for(self.plan.experiment)

    @cached_property
    def cost(self) -> int:
        return self.estimator.cost(FoldData(self.plan, self.fold))

    @property
    def done(self) -> bool:
        """The summary is written last. A job whose files are damaged is to be done again."""
        try:
            summary = read_checked_json(self.folder / SUMMARY)
            check_files(self.folder, summary["files"])
        except (OSError, ValueError, KeyError):
            return False
        return bool(summary["key"] == self.key)

    def history(self) -> list[dict[str, float]]:
        """The epochs so far, also while the job runs."""
        try:
            return [json.loads(line) for line in (self.folder / EPOCHS).read_text().splitlines()]
        except (OSError, ValueError):
            return []

    def fitting(self) -> Fitting:
        fitting: Any = read_checked_json(self.folder / SUMMARY)
        del fitting["files"]
        for part in ("train", "validation", "test"):
            speakers = self.plan.manifest.column("speaker")[self._rows(part)]
            fitting[f"{part}_speakers"] = sorted(set(speakers) - {""})
        return fitting | {"epochs": self.history()}

    def utterances(self, part: str) -> pd.DataFrame:
        """The predictions for the `validation`, `test` or `unlabelled` part."""
        with np.load(self.folder / _PROBABILITIES) as parts:
            predictions = self.plan.target.predictions(parts[part])
        return utterance_table(self.plan.inspection, self._rows(part), self.fold.name, predictions)

    def run(self, threads: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            # A cluster may still be running this job for a command that was killed.
            with torch_threads(threads), FileLock(self.folder / ".lock"):
                if not self.done:
                    self._fit_and_predict()
        finally:
            # Lightning's objects hold each other, and are too few to start a collection themselves.
            gc.collect(1)

    def _fit_and_predict(self) -> None:
        started, plan, hardware = time.perf_counter(), self.plan, self.estimator.hardware()
        shutil.rmtree(self.folder / "model", ignore_errors=True)
        data = FoldData(plan, self.fold)
        classifier, fitting = self.estimator.fit(data, self.folder)
        data.save(classifier, self.folder / "model")

        # On one device however many trained, so each utterance is scored exactly once.
        classifier.to(hardware.accelerator)
        probabilities: dict[str, Any] = {
            part: predict_utterances(classifier, plan.segments, plan.clips, rows)
            for part in ("validation", "test", "unlabelled")
            if len(rows := self._rows(part))
        }
        np.savez(self.folder / _PROBABILITIES, **probabilities)
        files = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("[!.]*.*"))
        summary = {
            "key": self.key,
            **fitting,
            "seconds": round(time.perf_counter() - started, 2),
            "hardware": hardware.description,
            "devices": hardware.devices,
            "trained_in": hardware.precision,
            "files": file_sums(self.folder, sorted(set(files) - {SUMMARY})),
        }
        write_checked_json(self.folder / SUMMARY, summary)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)

    def _rows(self, part: str) -> Indices:
        if part == "unlabelled":
            return np.flatnonzero(self.plan.manifest.targets() == UNLABELLED)
        return getattr(self.fold, part)
