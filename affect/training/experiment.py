"""The typed description of one experiment."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from affect.config import compose, require, typed
from affect.data.settings import DataConfig
from affect.data.splits import SplitConfig
from affect.data.windows import WindowConfig
from affect.errors import AffectError, suggestion
from affect.features import FEATURE_SETS, FeatureSet
from affect.features.devices import check_precision
from affect.models import NETWORKS, NetworkConfig
from affect.models.calibration import CalibrationConfig
from affect.scoring.targets import Target, Votes
from affect.training.augment import AugmentConfig

_LARGEST_BATCH = 8192


@dataclass(frozen=True)
class BalanceConfig:
    oversample: bool = False
    loss_weights: bool = False
    # A joined corpus with fewer speakers than this weighs less, in proportion.
    corpus_speakers: int = 1

    def __post_init__(self) -> None:
        require(self.corpus_speakers > 0, "balance.corpus_speakers must be above 0")


@dataclass(frozen=True)
class LossConfig:
    objective: Literal["classification", "regression"] = "classification"
    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        require(0 <= self.label_smoothing < 1, "loss.label_smoothing is from 0 to below 1")

    def target(self, classes: tuple[str, ...]) -> Target:
        return (Votes if self.objective == "regression" else Target)(classes, self.label_smoothing)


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
    calibration: CalibrationConfig
    trainer: TrainerConfig

    def with_data(self, *paths: str | Path) -> "Experiment":
        return replace(self, data=self.data.with_paths(*paths))

    def settings(self) -> dict[str, Any]:
        """As `flat`, without what only says where the data lies."""
        return self.flat() | dict.fromkeys(["data.path", "data.more", "data.audio_folder"], "")

    def pinned(self) -> "Experiment":
        """With an encoder's revision and layers spelt out, and the trainer's hardware passed on."""
        device = "cpu" if self.trainer.accelerator == "cpu" else "auto"
        return replace(self, features=self.features.pinned(device, self.trainer.precision))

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
    "calibration": CalibrationConfig,
    "trainer": TrainerConfig,
}


def load_experiment(experiment: str | Path, overrides: Iterable[str] = ()) -> Experiment:
    tree = compose(experiment, overrides)
    _step_in_frames(tree.get("windows"))
    sections: dict[str, Any] = {
        "features": FEATURE_SETS.parse(tree.pop("features", {}), "features"),
        "model": NETWORKS.parse(tree.pop("model", {}), "model"),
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
