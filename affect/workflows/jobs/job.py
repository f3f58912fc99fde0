"""One fit, as a unit of work that any process can do. It reports through its folder alone."""

import gc
import json
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from affect.data.manifest import UNLABELLED
from affect.data.splits import Fold
from affect.features.threads import torch_threads
from affect.models.fingerprints import HEARD, write_heard
from affect.models.folder import SPEC, WEIGHTS, save_model
from affect.models.ridge import RidgeConfig
from affect.storage.checksums import check_files, file_sums, read_checked_json, write_checked_json
from affect.training.hardware import choose_hardware
from affect.training.lightning.checkpoints import EPOCHS, Checkpoints
from affect.training.lightning.data import SpeechDataModule
from affect.training.lightning.fit import fit
from affect.training.lightning.module import Epoch
from affect.training.plan import Plan

_SUMMARY, _PROBABILITIES = "fit.json", "probabilities.npz"
_FILES = (EPOCHS, _PROBABILITIES, f"model/{SPEC}", f"model/{WEIGHTS}", f"model/{HEARD}")


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    fold: Fold
    folder: Path
    # Equal for jobs that would give the same result.
    key: str

    @cached_property
    def data(self) -> SpeechDataModule:
        return self.plan.data_module(self.fold)

    @property
    def done(self) -> bool:
        """The summary is written last. A job whose files are damaged is to be done again."""
        try:
            summary = read_checked_json(self.folder / _SUMMARY)
            check_files(self.folder, summary["files"])
        except (OSError, ValueError, KeyError):
            return False
        return bool(summary["key"] == self.key)

    @property
    def epochs(self) -> int:
        return self.data.experiment.epochs

    @property
    def frames_per_epoch(self) -> int:
        return int(self.data.train_windows.length.sum())

    @property
    def work(self) -> int:
        """About as many frames as a small network would train on in the same time."""
        frames, model = self.frames_per_epoch, self.data.experiment.model
        if isinstance(model, RidgeConfig):
            return frames * min(model.landmarks or self.data.clips.width, frames) // 10
        return frames * self.epochs

    def summary(self) -> dict[str, Any]:
        summary = read_checked_json(self.folder / _SUMMARY)
        return {name: value for name, value in summary.items() if name != "files"}

    def history(self) -> list[Epoch]:
        """The epochs so far, also while the job runs."""
        try:
            return [json.loads(line) for line in (self.folder / EPOCHS).read_text().splitlines()]
        except (OSError, ValueError):
            return []

    def probabilities(self, part: str) -> torch.Tensor:
        """For the rows of `validation`, `test` or `unlabelled`."""
        with np.load(self.folder / _PROBABILITIES) as parts:
            return torch.from_numpy(parts[part])


def run_job(job: Job, threads: int) -> None:
    job.folder.mkdir(parents=True, exist_ok=True)
    try:
        # A cluster may still be running this job for a command that was killed.
        with torch_threads(threads), FileLock(job.folder / ".lock"):
            if not job.done:
                _fit_and_predict(job)
    finally:
        # Lightning's objects hold each other, and are too few to start a collection themselves.
        gc.collect(1)


def _fit_and_predict(job: Job) -> None:
    started, corpus, fold = time.perf_counter(), job.plan.corpus, job.fold
    shutil.rmtree(job.folder / "model", ignore_errors=True)
    hardware, checkpoints = choose_hardware(job.plan.experiment), Checkpoints(job.folder)
    module = fit(job.data, hardware, [checkpoints])
    module.classifier.spec = replace(
        module.classifier.spec, trained_on=corpus.manifest.name, needs_speech=corpus.is_speech
    )
    save_model(module.classifier, job.folder / "model")
    heard = np.append(fold.train, fold.validation)
    write_heard(job.folder / "model", [corpus.fingerprints[row] for row in heard])

    # On one device however many trained, so each utterance is scored exactly once.
    classifier = module.classifier.to(hardware.accelerator)
    parts = {
        "validation": fold.validation,
        "test": fold.test,
        "unlabelled": np.flatnonzero(corpus.manifest.targets() == UNLABELLED),
    }
    probabilities: dict[str, Any] = {
        part: job.plan.segments.probabilities(classifier, job.plan.clips, rows)
        for part, rows in parts.items()
        if len(rows)
    }
    np.savez(job.folder / _PROBABILITIES, **probabilities)
    summary = {
        "key": job.key,
        "kept_epoch": module.kept_epoch,
        "seconds": round(time.perf_counter() - started, 2),
        "hardware": hardware.description,
        "devices": hardware.devices,
        "trained_in": hardware.precision,
        "files": file_sums(job.folder, _FILES),
    }
    write_checked_json(job.folder / _SUMMARY, summary)
    checkpoints.remove()
