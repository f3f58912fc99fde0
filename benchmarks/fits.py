"""What the training benchmarks share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from affect.runs.folder import RunFolder
from affect.training.experiment import load_experiment
from affect.training.plan import Planner
from affect.workflows.jobs.job import Job
from affect.workflows.jobs.run import Run

_PLANNER = Planner()


def fold_jobs(
    name: str, corpus: str, settings: Iterable[str], seeds: Iterable[int], folder: Path
) -> list[Sequence[Job]]:
    """For each seed, the fits of a cross-validation."""
    plan = _PLANNER.plan(load_experiment(name, settings).with_data(corpus))
    plans = {seed: replace(plan, experiment=replace(plan.experiment, seed=seed)) for seed in seeds}
    return [Run(plan, RunFolder(folder / str(seed))).fold_jobs for seed, plan in plans.items()]
