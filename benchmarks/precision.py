"""Train in fp32 and in the device's default precision, and compare the gap with the seeds' spread.

    python benchmarks/precision.py CORPUS [--short] [key=value ...]

Scores on synthetic voices show only whether both precisions learn alike.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import pandas as pd
from fits import fold_jobs
from measure import command_line, print_row

from affect.text.columns import percent
from affect.workflows.jobs.job import Job


def cross_validate(jobs: Sequence[Job]) -> tuple[float, float]:
    """The last epoch's mean training loss, and the pooled UAR."""
    for job in jobs:
        job.run(threads=1)
    scores = jobs[0].plan.target.score(pd.concat([job.utterances("test") for job in jobs]))
    return mean(job.history()[-1]["train_loss"] for job in jobs), scores["uar"]


def main(corpus: str, short: bool, *overrides: str) -> None:
    folds, epochs, seeds = (2, 1, 1) if short else (5, 30, 2)
    settings = [f"split.folds={folds}", f"trainer.max_epochs={epochs}", *overrides]
    print_row("experiment", "precision", "seed", "training loss", "UAR")
    for name, precision in product(["lstm", "transformer"], ["32", "auto"]):
        chosen = [*settings, f"trainer.precision={precision}"]
        with TemporaryDirectory() as folder:
            runs = fold_jobs(name, corpus, chosen, range(seeds), Path(folder))
            for seed, jobs in enumerate(runs):
                loss, uar = cross_validate(jobs)
                print_row(name, jobs[0].fitting()["trained_in"], seed, f"{loss:.3f}", percent(uar))


if __name__ == "__main__":
    main(*command_line(__doc__))
