"""A saved model: a JSON description and safetensors weights. Loading one runs no code from it."""

import math
import os
from dataclasses import asdict, replace
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from affect.config import require, typed
from affect.data.windows import WindowConfig
from affect.errors import AffectError
from affect.features import FEATURE_SETS
from affect.models import NETWORKS
from affect.models.calibration import CalibrationConfig
from affect.models.classifier import Classifier, ModelSpec
from affect.scoring.priors import parse_priors
from affect.storage import read_json, write_json
from affect.storage.checksums import check_files, file_sums

FORMAT_VERSION = 2
SPEC, WEIGHTS, NOTICE = "model.json", "weights.safetensors", "NOTICE.txt"
SHIPPED = Path(__file__).with_name("shipped")


def save_model(classifier: Classifier, folder: Path) -> None:
    require(not folder.exists(), f"{folder} exists: save the model in a new folder")
    folder.mkdir(parents=True)
    # Cloned, because cuDNN keeps an LSTM's weights in one shared buffer.
    weights = {name: tensor.cpu().clone() for name, tensor in classifier.state_dict().items()}
    (folder / WEIGHTS).write_bytes(save(weights))
    described = {"format_version": FORMAT_VERSION, **asdict(classifier.spec)}
    write_json(folder / SPEC, described | {"files": file_sums(folder, [WEIGHTS])})
    if notice := classifier.spec.features.licence_notice:
        (folder / NOTICE).write_text(notice)


def locate_model(model: str | os.PathLike[str] | None) -> Path:
    """A folder of the user's own that is called "shipped" is found as ./shipped."""
    return SHIPPED if model is None or model == "shipped" else Path(model).expanduser()


def model_name(folder: Path) -> str:
    """The folder's name, or that of the run whose `model/` it is."""
    folder = Path(os.path.abspath(folder))
    return folder.parent.name if folder.name == "model" else folder.name


def model_inside(folder: Path) -> Path:
    return folder / "model" if (folder / "model" / SPEC).is_file() else folder


def load_model(
    folder: Path, precision: str | None = None, device: str = "auto", priors: str | None = None
) -> Classifier:
    """`folder` is a model folder, or a run folder that holds one.

    `precision` and `device` are its encoder's. Where it was trained does not decide the device.
    `priors` take the place of its own.
    """
    require(device in ("auto", "cpu", "cuda"), f"the device is auto, cpu or cuda, not '{device}'")
    folder = model_inside(folder)
    require(
        (folder / SPEC).is_file(),
        f"{folder} has no {SPEC}: pass a folder that 'affect train --out' wrote",
    )
    try:
        described = read_json(folder / SPEC)
        require(
            described["format_version"] <= FORMAT_VERSION,
            f"it has format {described['format_version']}, from a newer release: upgrade affect",
        )
        spec = ModelSpec(
            classes=tuple(described["classes"]),
            features=FEATURE_SETS.parse(described["features"], "features").on(device, precision),
            windows=typed(WindowConfig, described["windows"], "windows"),
            network=NETWORKS.parse(described["network"], "network"),
            trained_on=str(described.get("trained_on", "")),
            needs_speech=bool(described.get("needs_speech")),
            calibration=typed(CalibrationConfig, described.get("calibration", {}), "calibration"),
            training_priors=tuple(map(float, described.get("training_priors", ()))),
            offsets=tuple(map(float, described.get("offsets", ()))),
            adapted_to=str(described.get("adapted_to", "")),
        )
        shift = spec.calibrated.shift
        require(
            shift.shape == (len(spec.classes),) and all(map(math.isfinite, shift)),
            "its training_priors and offsets need a number for each class",
        )
        classifier = Classifier(spec)
        check_files(folder, described.get("files", {}))
        weights = load_file(folder / WEIGHTS)
        require(all(w.isfinite().all() for w in weights.values()), "its weights are damaged")
        shapes = {name: tensor.shape for name, tensor in classifier.state_dict().items()}
        require(
            shapes == {name: tensor.shape for name, tensor in weights.items()},
            "its weights do not fit its network. Has its model.json or a plug-in's code changed?",
        )
        classifier.load_state_dict(weights)
        # For a folder without a checksum: zeros are what a crash leaves.
        require(bool(classifier.deviation.all()), "its weights are damaged")
    except AffectError as error:
        raise AffectError(f"cannot load the model in {folder}: {error}") from None
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise AffectError(f"the model in {folder} is damaged: {error!r}") from None
    if priors is not None:
        require(isinstance(priors, str), "priors are text, such as 'equal' or 'neutral=0.8'")
        parse_priors(priors, spec.classes)
        classifier.spec = replace(spec, calibration=replace(spec.calibration, priors=priors))
    return classifier.eval()
