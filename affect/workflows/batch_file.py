"""A batch file and its overrides -> the experiments to run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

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
from affect.workflows.jobs.slurm import SlurmConfig

MOST_RUNS = 5000
_KEYS = ("experiments", "grid", "seeds", "split_seeds", "folds", "set", "fuse", "slurm")
# Settings for which a batch has a list of its own.
_LISTS = {"seed": "seeds", "split.seed": "split_seeds", "split.only": "folds"}


@dataclass(frozen=True)
class Variant:
    """One point of the grid, to be run with every seed and split seed."""

    experiment: Experiment
    point: Mapping[str, str]
    split_seeds: list[int]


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
    if "split.seed" in grid:
        require("split_seeds" not in tree, f"{path} has split_seeds, and split.seed in its grid")
        tree["split_seeds"] = grid.pop("split.seed")
    for key in list(fixed):
        place = _LISTS.get(key, "grid")
        twice = key in grid or (key in _LISTS and place in tree)
        require(not twice, f"{path} gives {key} under both 'set' and '{place}': remove one")
        if key in _LISTS:
            tree[place] = _split_list(str(fixed.pop(key)))
    # Grids go first, so that a plain setting pins its key wherever it stands.
    pairs = sorted(map(split_override, overrides), key=lambda pair: not pair[0].startswith("grid."))
    for key, text in pairs:
        if key in ("experiments", *_LISTS, *_LISTS.values()):
            tree[_LISTS.get(key, key)] = _split_list(text)
        elif key == "grid.split.seed":
            tree["split_seeds"] = _split_list(text)
        elif key.startswith("grid."):
            grid[key.removeprefix("grid.")] = _split_list(text)
        elif key.startswith("slurm."):
            slurm[key.removeprefix("slurm.")] = text
        elif key in grid:
            grid[key] = [text]
        else:
            fixed[key] = text
    if "folds" in tree:
        require("split.only" not in grid, "give 'folds' or a grid of split.only, not both")
        fixed["split.only"] = ",".join(_values(tree["folds"], "folds"))

    names = _values(tree.get("experiments"), "experiments")
    seeds, split_seeds = _numbers(tree, "seeds"), _numbers(tree, "split_seeds")
    require(not (data and "data.path" in grid), f"{path} has data.path in its grid: drop --data")
    require("seed" not in grid, "put the seeds under 'seeds', not in the grid")
    axes = {key: _values(values, f"grid.{key}") for key, values in grid.items()}
    runs = len(names) * (len(seeds) or 1) * (len(split_seeds) or 1) * prod(map(len, axes.values()))
    require(runs <= MOST_RUNS, f"{path} makes {runs} runs, and a batch takes at most {MOST_RUNS}")

    known = shipped(EXPERIMENTS)
    sources = [name if name in known else locate(name, path.parent, known) for name in names]
    variants = [
        _variant(source, fixed, point, data, split_seeds)
        for source in sources
        for point in (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    ]
    if not seeds:
        seeds = sorted({variant.experiment.seed for variant in variants})
        require(len(seeds) == 1, f"the experiments of {path} have different seeds: list 'seeds'")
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
    return Batch(path.stem, variants, seeds, members, typed(SlurmConfig, slurm, "slurm"))


def _variant(
    source: str | Path,
    fixed: Mapping[str, Any],
    point: Mapping[str, str],
    data: str | None,
    split_seeds: list[int],
) -> Variant:
    for key, value in fixed.items():
        require(
            isinstance(value, str), f"under 'set', write one line per setting: {key}.KEY: VALUE"
        )
    settings = [f"{key}={value}" for key, value in {**fixed, **point}.items()]
    experiment = load_experiment(source, settings)
    require(
        len(split_seeds) < 2 or not experiment.split.only,
        "a fold holds other speakers under each split seed: drop 'folds' or 'split_seeds'",
    )
    label = [f"{key.rpartition('.')[2]}={value}" for key, value in point.items()]
    experiment = replace(experiment, name=" ".join([experiment.name, *label]))
    experiment = experiment.with_data(data) if data else experiment
    return Variant(experiment, point, split_seeds or [experiment.split.seed])


def _numbers(tree: Mapping[str, Any], key: str) -> list[int]:
    values = _values(tree[key], key) if key in tree else []
    require(all(map(str.isdecimal, values)), f"{key} must be whole numbers, such as [0, 1]")
    return sorted(set(map(int, values)))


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
