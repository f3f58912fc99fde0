"""Choose the device, and the precision that is fastest on it."""

import logging
import platform
from dataclasses import dataclass

import torch

from affect.config import require
from affect.features.devices import PRECISIONS, choose_device, cpu_has_bf16
from affect.training.experiment import Experiment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    accelerator: str
    devices: int
    precision: str
    description: str


def choose_hardware(experiment: Experiment) -> Hardware:
    settings = experiment.trainer
    accelerator = _accelerator(settings.accelerator)
    available = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": settings.devices,
    }
    require(
        settings.devices <= available[accelerator],
        f"trainer.devices={settings.devices}, but this machine has {available[accelerator]} "
        f"{accelerator} device(s). Lower it, or set trainer.accelerator=cpu.",
    )
    precision = _precision(accelerator, PRECISIONS[settings.precision], experiment)
    return Hardware(accelerator, settings.devices, precision, _describe(accelerator))


def _accelerator(asked: str) -> str:
    if asked == "mps" or (asked == "auto" and torch.backends.mps.is_available()):
        return "mps"
    return choose_device(asked)


def _precision(accelerator: str, asked: str, experiment: Experiment) -> str:
    if accelerator == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        # Autocast may run cuDNN's LSTM in fp16 even under bf16, and fp16 needs gradient scaling.
        best = "bf16-mixed" if native and experiment.model.kind != "lstm" else "16-mixed"
        return asked if asked != "auto" else best
    if accelerator == "mps":
        return asked if asked != "auto" else "16-mixed"
    if asked == "auto":
        # A rule and not a timing, so that the same command gives the same result.
        gains = experiment.model.gains_from_cpu_bf16(experiment.features.kind == "raw")
        return "bf16-mixed" if gains and cpu_has_bf16() else "32-true"
    if asked != "32-true" and not cpu_has_bf16():
        # Emulated bf16 is several times slower, and oneDNN's LSTM fails in it.
        log.warning("This CPU has no bf16 instructions, so training runs in fp32.")
        return "32-true"
    return "32-true" if asked == "32-true" else "bf16-mixed"


def _describe(accelerator: str) -> str:
    if accelerator == "cuda":
        return torch.cuda.get_device_name()
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name} GPU" if accelerator == "mps" else f"{name}, {torch.get_num_threads()} thread(s)"
