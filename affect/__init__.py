"""Recognise emotion in speech."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from affect.errors import AffectError

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from affect.inference.predictor import Predictor
    from affect.runs.folder import Result

__all__ = ["AffectError", "evaluate", "export", "load", "train"]

Location = str | os.PathLike[str]

# Each library reads its switch when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load(
    model: Location | None = None, precision: str | None = None, device: str = "auto"
) -> Predictor:
    """A run folder's model, or the shipped one.

    `precision` and `device` (auto, cpu or cuda) are those of a pretrained encoder.
    """
    from affect.inference.predictor import Predictor
    from affect.models.folder import load_model, locate_model

    return Predictor(load_model(locate_model(model), precision, device))


def train(
    experiment: Location,
    data: Location | Sequence[Location] | None = None,
    out: Location | None = None,
    overrides: Iterable[str] = (),
) -> Result:
    """Cross-validate an experiment and fit a final model, as `affect train` does."""
    from affect.training.experiment import load_experiment

    loaded = load_experiment(os.fspath(experiment), overrides)
    if data:
        loaded = loaded.with_data(*_paths(data))

    # Imported only now, so that a mistyped setting is answered without waiting for Lightning.
    from affect.workflows.train import train_once

    return train_once(loaded, _folder(out))


def evaluate(
    model: Location | None,
    data: Location | Sequence[Location],
    out: Location | None = None,
    overrides: Iterable[str] = (),
    telephone: bool = False,
    device: str = "auto",
) -> Result:
    """Score a saved model, or with None the shipped one, as `affect evaluate` does."""
    from affect.models.folder import locate_model
    from affect.training.experiment import data_settings
    from affect.workflows import evaluate as evaluation

    settings = data_settings(overrides, ["data"]).with_data(*_paths(data)).data
    return evaluation.evaluate(locate_model(model), settings, _folder(out), telephone, device)


def export(model: Location | None, file: Location) -> None:
    """Write a saved model, or with None the shipped one, as ONNX."""
    from affect.models.export import write_onnx
    from affect.models.folder import load_model, locate_model

    write_onnx(load_model(locate_model(model), "32", "cpu"), Path(file).expanduser())


def _paths(data: Location | Sequence[Location]) -> list[str]:
    return [os.fspath(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]


def _folder(out: Location | None) -> Path | None:
    return None if out is None else Path(out).expanduser()
