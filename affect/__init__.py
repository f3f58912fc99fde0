"""Recognise emotion in speech."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from affect.errors import AffectError

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from affect.features.base import FeatureSet
    from affect.inference.parties.request import OnlyLike, PartiesLike
    from affect.inference.predictor import Predictor
    from affect.models.base import Network, NetworkConfig
    from affect.runs.folder import RunFolder
    from affect.training.lightning.data import (
        CompareDataModule,
        IemocapDataModule,
        SpeechDataModule,
    )
    from affect.training.lightning.module import EmotionModule
    from affect.workflows.adapt import Adaptation
    from affect.workflows.analyse.run import Analysis

# Each is imported at its first use, so that `import affect` loads neither torch nor Lightning.
_CLASSES = {
    "CompareDataModule": "training.lightning.data",
    "EmotionModule": "training.lightning.module",
    "FeatureSet": "features.base",
    "IemocapDataModule": "training.lightning.data",
    "Network": "models.base",
    "NetworkConfig": "models.base",
    "SpeechDataModule": "training.lightning.data",
}
__all__ = [
    "AffectError",
    "CompareDataModule",
    "EmotionModule",
    "FeatureSet",
    "IemocapDataModule",
    "Network",
    "NetworkConfig",
    "SpeechDataModule",
    "adapt",
    "analyse",
    "evaluate",
    "export",
    "load",
    "register",
    "train",
]

Schema = TypeVar("Schema", bound=type)
Location = str | os.PathLike[str]

# Each library reads its switch when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load(
    model: Location | None = None,
    precision: str | None = None,
    device: str = "auto",
    priors: str | None = None,
) -> Predictor:
    """Open a saved model, to predict with.

    Args:
        model: a run or model folder. The default is the shipped model.
        precision: of a pretrained encoder: "auto", "32", "16" or "bf16".
        device: of a pretrained encoder: "auto", "cpu" or "cuda".
        priors: how common each class is, in place of the model's own: "equal", or shares such as
            "neutral=0.8,anger=0.1". The classes that are not named split the rest.

    Example:
        print(affect.load("runs/calls").predict("call.wav").prediction)
    """
    from affect.inference.predictor import Predictor
    from affect.models.folder import load_model, locate_model, model_name

    folder = locate_model(model)
    return Predictor(load_model(folder, precision, device, priors), model_name(folder))


def train(
    experiment: Location,
    data: Location | Sequence[Location] | None = None,
    out: Location | None = None,
    overrides: Iterable[str] = (),
) -> RunFolder:
    """Cross-validate an experiment and fit a final model, as `affect train` does.

    Args:
        experiment: a shipped name such as "whisper", or a YAML file.
        data: a corpus, a folder of class subfolders or a table, or a list of those to join.
        out: the run's folder. The default is one under runs/.
        overrides: "key=value" settings.

    Example:
        print(affect.train("whisper", "calls.csv", overrides=["split.folds=10"]).uar)
    """
    from affect.training.experiment import load_experiment

    loaded = load_experiment(os.fspath(experiment), overrides)
    if data:
        loaded = loaded.with_data(*_paths(data))

    # Imported only now, so that a mistyped setting is answered without waiting for MLflow.
    from affect.workflows.train import train_once

    return train_once(loaded, _folder(out))


def evaluate(
    model: Location | None,
    data: Location | Sequence[Location],
    out: Location | None = None,
    overrides: Iterable[str] = (),
    telephone: bool = False,
    device: str = "auto",
    priors: str | None = None,
    conversations: Location | Sequence[Location] = (),
) -> RunFolder:
    """Score a saved model on other labelled data, as `affect evaluate` does.

    Args:
        model: a run or model folder, or None for the shipped model.
        data, out: as for `train`.
        overrides: "data.key=value" settings.
        telephone: whether the audio first goes through 8 kHz mu-law.
        device, priors: as for `load`.
        conversations: ordinary, unlabelled recordings or their folders, to count false alarms on.

    Example:
        print(affect.evaluate("runs/calls", "emodb").uar)
    """
    from affect.data.loading import data_settings
    from affect.models.folder import locate_model
    from affect.workflows.evaluate import Evaluation, evaluate

    settings, _ = data_settings(_paths(data), overrides, ["data"])
    asked = Evaluation(locate_model(model), settings, telephone, priors, _paths(conversations))
    return evaluate(asked, _folder(out), device)


def adapt(
    model: Location | None,
    audio: Location | Sequence[Location],
    out: Location,
    neutral: str = "neutral",
    device: str = "auto",
    priors: str | None = None,
    force: bool = False,
) -> Adaptation:
    """Centre a saved model on your own line, as `affect adapt` does. It needs no labels.

    Args:
        model: a run or model folder, or None for the shipped model.
        audio: ordinary recordings or their folders: three or more, with a minute of speech in all.
        out: a new folder for the adapted model.
        neutral: the model's neutral class.
        device, priors: as for `load`. The new model keeps the priors.
        force: go on even if most of the speech sounds angry.

    Example:
        print(affect.adapt(None, "ordinary-calls", "models/our-line").after)
    """
    from affect.models.folder import locate_model
    from affect.workflows.adapt import adapt

    folder = Path(out).expanduser()
    return adapt(locate_model(model), _paths(audio), folder, neutral, device, priors, force)


def analyse(
    model: Location | None,
    audio: Location | Sequence[Location],
    out: Location,
    *,
    parties: PartiesLike = "auto",
    only: OnlyLike = None,
    negative: str | Sequence[str] | None = None,
    words: str | bool = False,
    words_model: Location = "openai/whisper-small",
    language: str | None = None,
    copy_audio: bool = False,
    device: str = "auto",
    priors: str | None = None,
    slurm: bool = False,
    overrides: Iterable[str] = (),
) -> Analysis:
    """Rank many calls and write their tables and pages, as `affect analyse` does.

    Args:
        model: a run or model folder, or None for the shipped model.
        audio: recordings or their folders, or one table with the column `file`.
        out: a new folder, or that of an earlier analysis, whose finished calls are kept.
        parties, only: as for `Predictor.timeline`.
        negative: the classes to rank by, as a list or as "anger,disgust".
        words: transcribe each call's strongest "moments" (also True), or "all" its speech.
        words_model: a Whisper model on the Hugging Face Hub, or its folder.
        language: of the words, such as "en". By default it is detected for each call.
        copy_audio: give every page an MP3, so that the folder works without the recordings.
        device, priors: as for `load`.
        slurm: whether the calls are shared out on a cluster.
        overrides: "slurm.key=value" settings.

    Example:
        print(affect.analyse(None, "recordings", "review", parties="agent,caller").calls[0])
    """
    from affect.models.folder import locate_model
    from affect.workflows.analyse.run import analyse, slurm_settings
    from affect.workflows.analyse.settings import Settings
    from affect.workflows.analyse.words import find_whisper

    cluster = slurm_settings(slurm, overrides)
    settings = Settings(
        model=locate_model(model).absolute(),
        priors=priors,
        device=device,
        parties=parties,
        only=only,
        negative=negative.split(",") if isinstance(negative, str) else negative,
        words="moments" if words is True else words or None,
        whisper=find_whisper(os.fspath(words_model)) if words else None,
        language=language,
        copy_audio=copy_audio,
    )
    return analyse(_paths(audio), Path(out).expanduser(), settings, cluster)


def export(model: Location | None, file: Location, priors: str | None = None) -> None:
    """Write a saved model as ONNX, from waveform to probabilities.

    Args:
        model: a run or model folder, or None for the shipped model.
        file: a name that ends in .onnx.
        priors: as for `load`.

    Example:
        affect.export("runs/calls", "emotion.onnx")
    """
    from affect.models.export import write_onnx
    from affect.models.folder import load_model, locate_model

    write_onnx(load_model(locate_model(model), "32", "cpu", priors), Path(file).expanduser())


def register(schema: Schema) -> Schema:
    """Make your own network or feature set known under its `kind`. It can decorate the class.

    Args:
        schema: a frozen dataclass that extends `NetworkConfig` or `FeatureSet`.

    Example:
        affect.register(MeanPoolConfig)
        affect.train("lstm", "calls.csv", overrides=["model.kind=mean-pool"])
    """
    from affect.features import FEATURE_SETS
    from affect.models import NETWORKS

    for registry in (FEATURE_SETS, NETWORKS):
        if isinstance(schema, type) and issubclass(schema, registry.base):
            registry.register(cast(Any, schema))
            return schema
    raise AffectError(f"register takes a subclass of NetworkConfig or FeatureSet, not {schema!r}")


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _CLASSES:
            raise AttributeError(f"module 'affect' has no attribute '{name}'")
        return getattr(import_module(f"affect.{_CLASSES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_CLASSES]


def _paths(data: Location | Sequence[Location]) -> list[str]:
    return [os.fspath(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]


def _folder(out: Location | None) -> RunFolder | None:
    from affect.runs.folder import RunFolder

    return None if out is None else RunFolder(Path(out).expanduser().absolute())
