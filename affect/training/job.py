"""One fit, as a unit of work that any process can do. It reports through its folder alone."""

import gc
import json
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from affect.corpora.combine import speaker_identities
from affect.inference.heard import write_heard
from affect.inference.model_folder import save_model
from affect.manifest import UNLABELLED
from affect.models.ridge import RidgeConfig
from affect.storage import read_json, write_json
from affect.training.checkpoints import EPOCHS, Checkpoints
from affect.training.data import SpeechDataModule
from affect.training.fit import fit
from affect.training.hardware import choose_hardware
from affect.training.module import Epoch


@dataclass(frozen=True, eq=False)
class Job:
    data: SpeechDataModule
    folder: Path
    # Equal for jobs that would give the same result.
    key: str
    is_speech: bool

    @property
    def done(self) -> bool:
        """The summary is written last."""
        return (self.folder / "fit.json").is_file()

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
        return dict(read_json(self.folder / "fit.json"))

    def history(self) -> list[Epoch]:
        """The epochs so far, also while the job runs."""
        try:
            lines = (self.folder / EPOCHS).read_text().splitlines()
        except FileNotFoundError:
            return []
        return [json.loads(line) for line in lines]

    def probabilities(self, part: str) -> torch.Tensor:
        """For the rows of `validation`, `test` or `unlabelled`."""
        with np.load(self.folder / "probabilities.npz") as parts:
            return torch.from_numpy(parts[part])


def run_job(job: Job, threads: int) -> None:
    job.folder.mkdir(parents=True, exist_ok=True)
    all_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        # A cluster may still be running this job for a command that was killed.
        with FileLock(job.folder / ".lock"):
            if not job.done:
                _fit_and_predict(job)
    finally:
        torch.set_num_threads(all_threads)
        # Lightning's objects hold each other, and are too few to start a collection themselves.
        gc.collect(1)


def _fit_and_predict(job: Job) -> None:
    started, data = time.perf_counter(), job.data
    shutil.rmtree(job.folder / "model", ignore_errors=True)
    hardware, checkpoints = choose_hardware(data.experiment), Checkpoints(job.folder)
    module = fit(data, hardware, [checkpoints])
    module.classifier.spec = replace(
        module.classifier.spec, trained_on=data.manifest.name, needs_speech=job.is_speech
    )
    save_model(module.classifier, job.folder / "model")
    heard = np.append(data.fold.train, data.fold.validation)
    keys, speakers = data.clips.keys, speaker_identities(data.manifest)
    write_heard(job.folder / "model", (keys[r] for r in heard), (speakers[r] for r in heard))

    # On one device however many trained, so each utterance is scored exactly once.
    classifier, clips = module.classifier.to(hardware.accelerator), data.clips
    parts = {
        "validation": data.fold.validation,
        "test": data.fold.test,
        "unlabelled": np.flatnonzero(data.manifest.targets() == UNLABELLED),
    }
    probabilities: dict[str, Any] = {
        part: classifier.probabilities(clips.frames, clips.offsets[rows], clips.lengths[rows])
        for part, rows in parts.items()
        if len(rows)
    }
    np.savez(job.folder / "probabilities.npz", **probabilities)
    summary = {
        "key": job.key,
        "kept_epoch": module.kept_epoch,
        "seconds": round(time.perf_counter() - started, 2),
        "hardware": hardware.description,
        "devices": hardware.devices,
        "trained_in": hardware.precision,
    }
    write_json(job.folder / "fit.json", summary)
    checkpoints.remove()
