"""The typed description of one experiment."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from affect.config import compose, require, split_override, typed, typed_by_kind
from affect.data.settings import DataConfig
from affect.data.splits import SplitConfig
from affect.data.windows import WindowConfig
from affect.errors import AffectError, suggestion
from affect.features import FEATURE_SETS, FeatureSet, Pretrained
from affect.features.devices import check_precision
from affect.models import NETWORKS, NetworkConfig
from affect.training.augment import AugmentConfig

_LARGEST_BATCH = 8192


@dataclass(frozen=True)
class BalanceConfig:
    oversample: bool = False
    loss_weights: bool = False


@dataclass(frozen=True)
class LossConfig:
    objective: Literal["classification", "regression"] = "classification"
    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        require(0 <= self.label_smoothing < 1, "loss.label_smoothing is from 0 to below 1")


@dataclass(frozen=True)
class TrainerConfig:
    max_epochs: int = 50
    batch_size: int = 32
    learning_rate: float = 5e-4
    weight_decay: float = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    keep: Literal["best", "last"] = "best"
    patience: int | None = None
    accelerator: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    devices: int = 1
    precision: str = "auto"

    def __post_init__(self) -> None:
        for key in ("max_epochs", "batch_size", "learning_rate", "patience", "devices"):
            value = getattr(self, key)
            require(value is None or value > 0, f"trainer.{key} must be above 0")
        require(
            self.batch_size <= _LARGEST_BATCH, f"trainer.batch_size is at most {_LARGEST_BATCH}"
        )
        require(self.weight_decay >= 0, "trainer.weight_decay cannot be negative")
        check_precision("trainer.precision", self.precision)


@dataclass(frozen=True)
class _Top:
    name: str
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, "seed must be from 0 to 4294967295")


@dataclass(frozen=True, kw_only=True)
class Experiment(_Top):
    data: DataConfig
    split: SplitConfig
    features: FeatureSet
    windows: WindowConfig
    model: NetworkConfig
    balance: BalanceConfig
    augment: AugmentConfig
    loss: LossConfig
    trainer: TrainerConfig

    @property
    def epochs(self) -> int:
        """The most that a fit takes."""
        return 1 if self.model.solved else self.trainer.max_epochs

    def with_data(self, path: str | Path, *more: str | Path) -> "Experiment":
        """Further corpora stay as they are unless `more` names some."""
        joined = os.pathsep.join(map(str, more)) or self.data.more
        return replace(self, data=replace(self.data, path=str(path), more=joined))

    def settings(self) -> dict[str, Any]:
        """As `flat`, without what only says where the data lies."""
        return self.flat() | dict.fromkeys(["data.path", "data.more", "data.audio_folder"], "")

    def pinned(self) -> "Experiment":
        """With an encoder's revision and layers spelt out, and the trainer's hardware passed on."""
        features, trainer = self.features.pinned(), self.trainer
        if isinstance(features, Pretrained):
            if features.precision == "auto":
                features = replace(features, precision=trainer.precision)
            if features.accelerator == "auto" and trainer.accelerator == "cpu":
                features = replace(features, accelerator="cpu")
        return replace(self, features=features)

    def to_yaml(self) -> str:
        return yaml.safe_dump(asdict(self), sort_keys=False, allow_unicode=True)

    def flat(self) -> dict[str, Any]:
        """Every setting under the key that overrides it."""
        return dict(_flatten(asdict(self)))


_SECTIONS: dict[str, type] = {
    "data": DataConfig,
    "split": SplitConfig,
    "windows": WindowConfig,
    "balance": BalanceConfig,
    "augment": AugmentConfig,
    "loss": LossConfig,
    "trainer": TrainerConfig,
}


def load_experiment(experiment: str | Path, overrides: Iterable[str] = ()) -> Experiment:
    tree = compose(experiment, overrides)
    _step_in_frames(tree.get("windows"))
    sections: dict[str, Any] = {
        "features": typed_by_kind(FEATURE_SETS, tree.pop("features", {}), "features"),
        "model": typed_by_kind(NETWORKS, tree.pop("model", {}), "model"),
    }
    for name, schema in _SECTIONS.items():
        sections[name] = typed(schema, tree.pop(name, {}), name)
    top = typed(_Top, {key: tree.pop(key) for key in ("name", "seed") if key in tree})
    loaded = Experiment(name=top.name, seed=top.seed, **sections)
    for key, _ in _flatten(tree):
        # `epochs=3` most likely means a key inside some section.
        inside = [known for known in loaded.flat() if known.endswith(key)]
        hint = f"Did you mean '{inside[0]}'?" if inside else suggestion(key, loaded.flat())
        raise AffectError(f"unknown setting '{key}'. {hint}")
    return loaded


def data_settings(overrides: Iterable[str], sections: Sequence[str]) -> Experiment:
    """For a command that reads data and trains nothing, so that only `sections` apply."""
    overrides = list(overrides)
    for key, _ in map(split_override, overrides):
        allowed = " and ".join(f"{section}.*" for section in sections)
        require(key.partition(".")[0] in sections, f"'{key}' has no effect here, only {allowed} do")
    return load_experiment("lstm", overrides)


def _step_in_frames(windows: Any) -> None:
    """`windows.step=10%` is a share of the window, as the second paper gives it."""
    if isinstance(windows, dict) and (share := re.fullmatch(r"(\d+)%", str(windows.get("step")))):
        size = typed(WindowConfig, windows | {"step": 1}, "windows").size
        windows["step"] = max(round(size * int(share[1]) / 100), 1)


def _flatten(tree: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    for section, value in tree.items():
        if isinstance(value, dict):
            yield from ((f"{section}.{key}", item) for key, item in value.items())
        else:
            yield str(section), value
