"""Run what a batch still lacks, and collect its results."""

import logging
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from affect.config import require
from affect.errors import AffectError, listing
from affect.report.comparison import TEST_UAR, Repeats, Score
from affect.report.tables import Cell, Table
from affect.runs.folder import BATCH, FORMAT_VERSION, RunFolder, folder_name, numbered
from affect.runs.keys import run_key
from affect.runs.mlflow.store import check_store
from affect.storage import exclusive, write_json
from affect.storage.checksums import read_checked_json
from affect.text.columns import percent
from affect.training.estimators import estimator_for
from affect.training.experiment import Experiment
from affect.training.plan import Plan, Planner
from affect.workflows.batch_file import Batch, Variant
from affect.workflows.fuse import fuse, fusion_key
from affect.workflows.jobs.cross_validation import cross_validate
from affect.workflows.jobs.job import SUMMARY
from affect.workflows.jobs.local import Executor, run_locally
from affect.workflows.jobs.run import Run
from affect.workflows.jobs.slurm import SlurmExecutor

log = logging.getLogger(__name__)

_RUN_FOLDER = re.compile(r"seed-(\d+)(?:-split-(\d+))?")


@dataclass(frozen=True)
class BatchResult:
    batch: Batch
    folder: Path
    # By name: the variants and fusions of which every seed finished.
    finished: dict[str, Repeats]
    failures: list[str]

    @property
    def first(self) -> RunFolder:
        return next(iter(self.finished.values())).results[0]

    def raise_failures(self) -> None:
        if self.failures:
            raise AffectError(
                f"{len(self.failures)} run(s) failed. The rest are saved, and the same command "
                f"tries only these again:{listing(self.failures)}"
            )

    def table(self) -> Table:
        rows: list[dict[str, Cell]] = []
        for name, repeats in self.finished.items():
            outcomes = repeats.outcomes()
            rows.append(
                {
                    "experiment": name,
                    "data": repeats.results[0].metrics["data"],
                    "UAR": outcomes.uar(),
                    "WA": outcomes.wa(),
                    **spreads(repeats),
                }
            )
        return Table(self.batch.name, rows, self.notes())

    def notes(self, resampled: str | None = None) -> list[str]:
        """The protocol, to stand under any table of these runs."""
        notes = []
        for repeats in self.finished.values():
            m = repeats.results[0].metrics
            speakers = f" of {m['speakers']} speakers" if m["speakers"] else ""
            notes.append(
                f"{m['data']}: {m['protocol']}; {m['utterances']} utterances{speakers}. "
                f"{_repetition(repeats)}, in percent, with 95% intervals over "
                f"{resampled or m['resampled']}."
            )
        unmoved = [n for n, r in self.finished.items() if r.seeds > 1 and r.seed_spread() is None]
        if unmoved:
            notes.append(f"The seed moved nothing in {', '.join(unmoved)}.")
        return list(dict.fromkeys(notes))


def _repetition(repeats: Repeats) -> str:
    counts = {"seeds": repeats.seeds, "splits": len(repeats.by_split)}
    several = [f"{count} {noun}" for noun, count in counts.items() if count > 1]
    return f"Means over {' x '.join(several)}" if several else "One seed"


def spreads(repeats: Repeats, uar: Score = TEST_UAR) -> dict[str, Cell]:
    """A table's cells, which are empty for what did not vary."""
    found = {"seed s.d.": repeats.seed_spread(uar), "split s.d.": repeats.split_spread(uar)}
    return {name: None if value is None else percent(value) for name, value in found.items()}


def run_batch(batch: Batch, out: Path | None = None, slurm: bool = False) -> BatchResult:
    # What can refuse does so before the features are extracted.
    if slurm:
        SlurmExecutor.require_slurm()
    else:
        for variant in batch.variants:
            estimator_for(variant.experiment).hardware()
    for settings in {variant.experiment.data for variant in batch.variants}:
        check_store(settings)
    planner = Planner()
    plans = {variant.experiment.name: _plan_splits(planner, variant) for variant in batch.variants}
    data = next(iter(plans.values()))[0].manifest.name
    out = out or Path("runs", folder_name(f"{batch.name}-{data}"))
    executor: Executor = (
        SlurmExecutor(batch.slurm, out.absolute() / "slurm") if slurm else run_locally
    )
    with exclusive(out):
        require(
            (out / BATCH).exists() or not any(out.glob("summary.*")),
            f"{out} holds a summary that no batch wrote. Choose another --out.",
        )
        runs = {name: _open_runs(splits, batch.seeds, out) for name, splits in plans.items()}
        every_run = [run for seeds in runs.values() for run in seeds]
        _copy_finished_jobs(every_run, out)
        ends = cross_validate(every_run, executor, keep_going=True)
        finished = {}
        for name, seeds in runs.items():
            results = [end for run in seeds if isinstance(end := ends[run], RunFolder)]
            if len(results) == len(seeds):
                finished[name] = Repeats(name, results)
        for name, members in batch.fusions.items():
            if all(member in finished for member in members):
                finished[name] = _fuse_repeats(name, [finished[m] for m in members], out)
        failures = [
            f"{run.out.folder}: {end if isinstance(end, AffectError) else repr(end)}"
            for run, end in ends.items()
            if not isinstance(end, RunFolder)
        ]
        done = BatchResult(batch, out.absolute(), finished, failures)
        variants = [repeats.results[0].folder.parent.name for repeats in finished.values()]
        write_json(out / BATCH, {"format_version": FORMAT_VERSION, "variants": variants})
        done.table().write(out / "summary")
    return done


def _copy_finished_jobs(runs: list[Run], out: Path) -> None:
    """A run of other folds has its own folder, but may already have done some of these."""
    summaries = out.glob(f"*/seed-*/folds/[0-9]*/{SUMMARY}")
    finished = {}
    for path in summaries:
        with suppress(ValueError):  # a damaged job is done again
            finished[read_checked_json(path).get("key")] = path.parent
    for job in (job for run in runs for job in run.jobs):
        if job.key in finished and not job.folder.exists():
            draft = job.folder.with_name(".draft")
            shutil.copytree(finished[job.key], draft, dirs_exist_ok=True).rename(job.folder)


def _plan_splits(planner: Planner, variant: Variant) -> list[Plan]:
    """A plan per split seed, leaving out those that would only repeat another's folds."""
    plans: dict[frozenset[bytes], Plan] = {}
    name = variant.experiment.name
    for seed in variant.split_seeds:
        plan = planner.plan(_with_seeds(variant.experiment, variant.experiment.seed, seed))
        tests = frozenset(fold.test.tobytes() for fold in plan.split.folds)
        if plans.setdefault(tests, plan) is not plan:
            log.warning("%s: split seed %d repeats another's folds, and is left out.", name, seed)
    return list(plans.values())


def _with_seeds(experiment: Experiment, seed: int, split_seed: int) -> Experiment:
    return replace(experiment, seed=seed, split=replace(experiment.split, seed=split_seed))


def _open_runs(splits: list[Plan], seeds: list[int], out: Path) -> list[Run]:
    experiment = splits[0].experiment

    def holds_only_this(folder: Path) -> bool:
        return all(
            RunFolder(path).key in (None, key_for(path.name)) for path in folder.glob("seed-*")
        )

    def key_for(name: str) -> str | None:
        if not (match := _RUN_FOLDER.fullmatch(name)):
            return None
        seeded = _with_seeds(experiment, *map(int, match.groups("0")))
        return run_key(replace(splits[0], experiment=seeded))

    # Runs with other settings, data or code keep their folder, and these get a numbered one.
    folder = next(filter(holds_only_this, numbered(out / folder_name(experiment.name))))
    runs = []
    for plan, seed in product(splits, seeds):
        split_seed = plan.experiment.split.seed
        name = f"seed-{seed}-split-{split_seed}" if split_seed else f"seed-{seed}"
        seeded = replace(plan, experiment=replace(plan.experiment, seed=seed))
        runs.append(Run(seeded, RunFolder(folder.absolute() / name), final_model=False))
    return runs


def _fuse_repeats(name: str, members: list[Repeats], out: Path) -> Repeats:
    """Seed by seed and split by split."""
    require(
        len({len(member.results) for member in members}) == 1,
        f"cannot fuse '{name}': its members ran on different folds",
    )
    together = zip(*(member.results for member in members), strict=True)
    sources = {runs[0].folder.name: runs for runs in together}
    folder = next(
        folder
        for folder in numbered(out / folder_name(name))
        if all(RunFolder(folder / run).key in (None, fusion_key(r)) for run, r in sources.items())
    )
    return Repeats(name, [fuse(runs, folder / run, name) for run, runs in sources.items()])
