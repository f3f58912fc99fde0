"""Run what a batch still lacks, and collect its results."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from affect.batch.description import Batch
from affect.batch.fusion import fuse, fusion_key
from affect.batch.slurm import SlurmExecutor
from affect.comparison import Repeats
from affect.config import require
from affect.errors import AffectError, listing
from affect.report.page import write_report
from affect.report.tables import Cell, Table
from affect.results import BATCH, FORMAT_VERSION, Result
from affect.storage import exclusive, read_json, write_json
from affect.text_table import percent
from affect.training.cross_validation import cross_validate
from affect.training.hardware import choose_hardware
from affect.training.run import Plan, Planner, Run, folder_name, numbered, stored_key
from affect.training.workers import Executor, run_locally


@dataclass(frozen=True)
class BatchResult:
    batch: Batch
    folder: Path
    # By name: the variants and fusions of which every seed finished.
    finished: dict[str, Repeats]
    failures: list[str]

    @property
    def first(self) -> Result:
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
                    "seed s.d.": spread(repeats),
                }
            )
        return Table(self.batch.name, rows, self.notes())

    def notes(self, resampled: str | None = None) -> list[str]:
        """The protocol, to stand under any table of these runs."""
        seeds = len(self.batch.seeds)
        metrics = [repeats.results[0].metrics for repeats in self.finished.values()]
        return list(
            dict.fromkeys(
                f"{m['data']}: {m['protocol']}; {m['utterances']} utterances"
                + (f" of {m['speakers']} speakers. " if m["speakers"] else ". ")
                + (f"Means over {seeds} seeds" if seeds > 1 else "One seed")
                + f", in percent, with 95% intervals from resampling {resampled or m['resampled']}."
                for m in metrics
            )
        )


def spread(repeats: Repeats, part: str = "test") -> str | None:
    return percent(repeats.spread(part)) if len(repeats.results) > 1 else None


def run_batch(batch: Batch, out: Path | None = None, slurm: bool = False) -> BatchResult:
    # What can refuse does so before the features are extracted.
    if slurm:
        SlurmExecutor.require_slurm()
    else:
        for variant in batch.variants:
            choose_hardware(variant.experiment)
    planner = Planner()
    plans = [planner.plan(variant.experiment) for variant in batch.variants]
    out = out or Path("runs", folder_name(f"{batch.name}-{plans[0].manifest.name}"))
    executor: Executor = (
        SlurmExecutor(batch.slurm, out.absolute() / "slurm") if slurm else run_locally
    )
    with exclusive(out):
        require(
            (out / BATCH).exists() or not any(out.glob("summary.*")),
            f"{out} holds a summary that no batch wrote. Choose another --out.",
        )
        runs = {plan.experiment.name: _open_runs(plan, batch.seeds, out) for plan in plans}
        every_run = [run for seeds in runs.values() for run in seeds]
        _copy_finished_jobs(every_run, out)
        ends = cross_validate(every_run, write_report, executor, keep_going=True)
        finished = {}
        for name, seeds in runs.items():
            results = [end for run in seeds if isinstance(end := ends[run], Result)]
            if len(results) == len(seeds):
                finished[name] = Repeats(name, results)
        for name, members in batch.fusions.items():
            if all(member in finished for member in members):
                finished[name] = _fuse_seeds(name, [finished[m] for m in members], batch.seeds, out)
        failures = [
            f"{run.folder}: {end if isinstance(end, AffectError) else repr(end)}"
            for run, end in ends.items()
            if not isinstance(end, Result)
        ]
        done = BatchResult(batch, out.absolute(), finished, failures)
        variants = [repeats.results[0].folder.parent.name for repeats in finished.values()]
        write_json(out / BATCH, {"format_version": FORMAT_VERSION, "variants": variants})
        done.table().write(out / "summary")
    return done


def _copy_finished_jobs(runs: list[Run], out: Path) -> None:
    """A run of other folds has its own folder, but may already have done some of these."""
    summaries = out.glob("*/seed-*/folds/[0-9]*/fit.json")
    finished = {read_json(path)["key"]: path.parent for path in summaries}
    for job in (job for run in runs for job in run.jobs):
        if job.key in finished and not job.folder.exists():
            draft = job.folder.with_name(".draft")
            shutil.copytree(finished[job.key], draft, dirs_exist_ok=True).rename(job.folder)


def _open_runs(plan: Plan, seeds: list[int], out: Path) -> list[Run]:
    def seeded(seed: int) -> Plan:
        return replace(plan, experiment=replace(plan.experiment, seed=seed))

    def holds_only_this(folder: Path) -> bool:
        stored = {path: path.name.removeprefix("seed-") for path in folder.glob("seed-*")}
        return all(
            seed.isdecimal() and stored_key(path) in (None, seeded(int(seed)).key)
            for path, seed in stored.items()
        )

    # Runs with other settings, data or code keep their folder, and these get a numbered one.
    folder = next(filter(holds_only_this, numbered(out / folder_name(plan.experiment.name))))
    return [Run(seeded(seed), folder / f"seed-{seed}", final_model=False) for seed in seeds]


def _fuse_seeds(name: str, members: list[Repeats], seeds: list[int], out: Path) -> Repeats:
    sources = dict(zip(seeds, zip(*(m.results for m in members), strict=True), strict=True))
    folder = next(
        folder
        for folder in numbered(out / folder_name(name))
        if all(
            stored_key(folder / f"seed-{s}") in (None, fusion_key(r)) for s, r in sources.items()
        )
    )
    return Repeats(name, [fuse(runs, folder / f"seed-{s}", name) for s, runs in sources.items()])
