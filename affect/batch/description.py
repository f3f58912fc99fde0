"""A batch file and its overrides -> the experiments to run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from affect.batch.slurm import SlurmConfig
from affect.config import (
    BATCHES,
    EXPERIMENTS,
    locate,
    read_yaml,
    require,
    shipped,
    split_override,
    typed,
)
from affect.errors import suggestion
from affect.training.experiment import Experiment, load_experiment

MOST_RUNS = 5000
_KEYS = ("experiments", "grid", "seeds", "folds", "set", "fuse", "slurm")


@dataclass(frozen=True)
class Variant:
    """One point of the grid, to be run with every seed."""

    experiment: Experiment
    point: Mapping[str, str]


@dataclass(frozen=True)
class Batch:
    name: str
    variants: list[Variant]
    seeds: list[int]
    # The name of a late fusion -> the variants whose probabilities it averages.
    fusions: dict[str, list[str]]
    slurm: SlurmConfig


def load_batch(batch: str | Path, data: str | None = None, overrides: Iterable[str] = ()) -> Batch:
    path = locate(str(batch), Path(), shipped(BATCHES))
    tree = read_yaml(path, as_text=True)
    for key in tree:
        require(key in _KEYS, f"{path}: unknown key '{key}'. {suggestion(key, _KEYS)}")
    grid, fixed, fusions, slurm = (_section(tree, key) for key in ("grid", "set", "fuse", "slurm"))
    pairs = [split_override(override) for override in overrides]
    for key, text in pairs:
        if key in ("experiments", "seeds", "seed", "folds"):
            tree[key.removesuffix("s") + "s"] = _split_list(text)
        elif key.startswith("grid."):
            grid[key.removeprefix("grid.")] = _split_list(text)
        elif key.startswith("slurm."):
            slurm[key.removeprefix("slurm.")] = text
        elif key in grid:
            grid[key] = [text]
        else:
            fixed[key] = text
    if "folds" in tree:
        fixed["split.only"] = ",".join(_values(tree["folds"], "folds"))

    names = _values(tree.get("experiments"), "experiments")
    seeds = _values(tree.get("seeds", fixed.pop("seed", "0")), "seeds")
    require(all(seed.isdecimal() for seed in seeds), "seeds must be whole numbers, such as [0, 1]")
    require(not (data and "data.path" in grid), f"{path} has data.path in its grid: drop --data")
    require("seed" not in grid, "put the seeds under 'seeds', not in the grid")
    axes = {key: _values(values, f"grid.{key}") for key, values in grid.items()}
    runs = len(names) * len(seeds) * prod(map(len, axes.values()))
    require(runs <= MOST_RUNS, f"{path} makes {runs} runs, and a batch takes at most {MOST_RUNS}")

    known = shipped(EXPERIMENTS)
    variants = [
        _variant(name if name in known else locate(name, path.parent, known), fixed, point, data)
        for name in names
        for point in (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    ]
    labels = [variant.experiment.name for variant in variants]
    require(
        len({*labels, *fusions}) == len(labels) + len(fusions), f"{path}: two runs share a name"
    )
    members = {name: _values(listed, f"fuse.{name}") for name, listed in fusions.items()}
    narrowed = any(key == "experiments" or key.removeprefix("grid.") in grid for key, _ in pairs)
    for name, listed in list(members.items()):
        for member in set(listed) - set(labels):
            require(narrowed, f"{path}: cannot fuse '{member}'. {suggestion(member, labels)}")
            members.pop(name, None)
    numbers = sorted(set(map(int, seeds)))
    return Batch(path.stem, variants, numbers, members, typed(SlurmConfig, slurm, "slurm"))


def _variant(
    source: str | Path, fixed: Mapping[str, Any], point: Mapping[str, str], data: str | None
) -> Variant:
    for key, value in fixed.items():
        require(
            isinstance(value, str), f"under 'set', write one line per setting: {key}.KEY: VALUE"
        )
    # A fragment or a kind replaces its whole section, so it goes before that section's keys.
    settings = sorted({**fixed, **point}.items(), key=lambda s: "." in s[0].removesuffix(".kind"))
    experiment = load_experiment(source, [f"{key}={value}" for key, value in settings])
    label = [f"{key.rpartition('.')[2]}={value}" for key, value in point.items()]
    experiment = replace(experiment, name=" ".join([experiment.name, *label]))
    return Variant(experiment.with_data(data) if data else experiment, point)


def _section(tree: Mapping[str, Any], key: str) -> dict[str, Any]:
    section = tree.get(key) or {}
    require(isinstance(section, dict), f"'{key}' must hold 'key: value' lines")
    return dict(section)


def _split_list(text: str) -> list[str]:
    return [item.strip() for item in text.strip("[]").split(",")]


def _values(listed: Any, key: str) -> list[str]:
    values = listed if isinstance(listed, list) else [listed]
    require(
        bool(values) and all(value and isinstance(value, str) for value in values),
        f"'{key}' must be a list with at least one value, such as [a, b]",
    )
    return list(dict.fromkeys(values))
