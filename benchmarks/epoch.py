"""Time a training epoch beside a plain Lightning version of the same network.

    python benchmarks/epoch.py CORPUS [--short] [EXPERIMENT ...]

The plain version has a per-item Dataset that copies each window and pads it to full size, and it
trains in fp32 with torch's default AdamW. It gets its features in memory and already normalised,
and does no augmentation, while ours does all that its experiment asks for and saves checkpoints.
"""

import logging
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from measure import command_line, print_row
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from affect.data.splits import Fold
from affect.features.devices import cpu_has_bf16
from affect.models.classifier import Classifier
from affect.training.experiment import load_experiment
from affect.training.fold import FoldData
from affect.training.hardware import Hardware, choose_hardware
from affect.training.lightning.checkpoints import Checkpoints
from affect.training.lightning.fit import fit
from affect.training.lightning.replay import frames_stay_on_gpu
from affect.training.plan import Planner

EXPERIMENTS = [
    "lstm",
    "transformer",
    "compare/lstm1-attention2-balanced",
    "iemocap/is09-classification",
]
EPOCHS, ROUNDS = 3, 3
Item = tuple[Tensor, int, int]


class PlainWindows(Dataset[Item]):
    def __init__(self, data: FoldData, classifier: Classifier) -> None:
        windows, self.size = data.train_windows, data.experiment.windows.size
        self.labels = data.labels[data.train_rows[windows.clip]].tolist()
        self.windows = [
            classifier.normalise(torch.tensor(data.clips.frames[start : start + length]))
            for start, length in zip(windows.start, windows.length, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> Item:
        window = self.windows[index]
        padded = torch.zeros(self.size, window.shape[1])
        padded[: len(window)] = window
        return padded, len(window), self.labels[index]


class PlainModule(LightningModule):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor], index: int) -> Tensor:
        frames, lengths, labels = batch
        return torch.nn.functional.cross_entropy(self.network(frames, lengths), labels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 5e-4)


class Stopwatch(Callback):
    def __init__(self) -> None:
        self.marks: list[float] = []

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if module.device.type == "cuda":
            torch.cuda.synchronize()
        self.marks.append(time.perf_counter())

    def seconds(self) -> list[float]:
        """Of each epoch after the first, which warms up."""
        return np.diff(self.marks).tolist()


def time_ours(data: FoldData, hardware: Hardware, resident: bool) -> list[float]:
    watch = Stopwatch()
    with TemporaryDirectory() as folder:
        checkpoints = Checkpoints(Path(folder, "checkpoint"), Path(folder, "epochs"))
        fit(data, hardware, [checkpoints, watch], resident)
    return watch.seconds()


def time_plain(data: FoldData, hardware: Hardware) -> list[float]:
    ours, watch = data.new_classifier(data.experiment.model), Stopwatch()
    loader = DataLoader(PlainWindows(data, ours), data.experiment.trainer.batch_size, shuffle=True)
    Trainer(
        accelerator=hardware.accelerator,
        devices=1,
        max_epochs=EPOCHS,
        callbacks=[watch],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    ).fit(PlainModule(ours.network), loader)
    return watch.seconds()


def contenders(data: FoldData, hardware: Hardware) -> dict[str, Callable[[], list[float]]]:
    mixed = hardware.precision if hardware.precision != "32-true" else "bf16-mixed"
    can_mix = hardware.accelerator != "cpu" or cpu_has_bf16()
    resident = frames_stay_on_gpu(data, hardware)
    timers = {"plain": partial(time_plain, data, hardware)}
    for precision in ["32-true", mixed] if can_mix else ["32-true"]:
        timers[precision] = partial(
            time_ours, data, replace(hardware, precision=precision), resident
        )
    if resident:
        timers["without CUDA graphs"] = partial(time_ours, data, hardware, False)
    return timers


def main(corpus: str, short: bool, *experiments: str) -> None:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    planner, rounds = Planner(), 1 if short else ROUNDS
    names = experiments or (EXPERIMENTS[:1] if short else EXPERIMENTS)
    print_row("experiment", "clips", "default", "plain s", "ours s", "ratio", "each variant")
    for every, name in product((10,) if short else (1, 10), names):
        experiment = load_experiment(name, [f"trainer.max_epochs={EPOCHS}"]).with_data(corpus)
        plan, none = planner.plan(experiment), np.arange(0)
        everything = Fold("all", np.arange(0, len(plan.manifest), every), none, none)
        data = FoldData(plan, everything)
        hardware = choose_hardware(experiment)
        timers = contenders(data, hardware)
        times: dict[str, list[float]] = {key: [] for key in timers}
        for _, key in product(range(rounds), timers):  # in turns, so that a busy spell hits all
            times[key] += timers[key]()
        plain, ours = median(times.pop("plain")), median(times[hardware.precision])
        variants = ", ".join(f"{key} {plain / median(times[key]):.1f}x" for key in times)
        figures = (f"{plain:.3f}", f"{ours:.3f}", f"{plain / ours:.1f}x", variants)
        print_row(name, len(everything.train), hardware.precision, *figures)
    print(f"{hardware.description}; median of {rounds * (EPOCHS - 1)} epochs")


if __name__ == "__main__":
    main(*command_line(__doc__))
