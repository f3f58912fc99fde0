"""Recognise emotion in speech."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from affect.errors import AffectError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from affect.inference.predictor import Predictor
    from affect.results import Result

__all__ = ["AffectError", "load", "train"]


def load(model: str | os.PathLike[str]) -> Predictor:
    """A saved model, from a run folder or its `model` subfolder."""
    from affect.inference.model_folder import load_model
    from affect.inference.predictor import Predictor

    return Predictor(load_model(Path(model).expanduser()))


def train(
    experiment: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overrides: Iterable[str] = (),
) -> Result:
    """Cross-validate an experiment and fit a final model, as `affect train` does."""
    from affect.training.experiment import load_experiment

    loaded = load_experiment(os.fspath(experiment), overrides)
    if data is not None:
        loaded = loaded.with_data(os.fspath(data))

    # Imported only now, so that a mistyped setting is answered without waiting for Lightning.
    from affect.single_run import train_once

    return train_once(loaded, None if out is None else Path(out).expanduser())
