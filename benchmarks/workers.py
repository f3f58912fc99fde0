"""Time the same fits in this process, and shared among several workers on one device.

    python benchmarks/workers.py CORPUS [--short] [key=value ...]

The fits are the five folds of `lstm` with two seeds. The times include starting the workers.
"""

import time
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from fits import fold_jobs
from measure import command_line, print_row

from affect.workflows.jobs.local import in_this_process, in_workers


def main(corpus: str, short: bool, *overrides: str) -> None:
    settings = ["split.folds=2", "trainer.max_epochs=1"] if short else ["split.folds=5"]
    print_row("workers", "fits", "all s", "first result s", "median fit s")
    for workers in (0, 1) if short else (0, 2, 4):
        with TemporaryDirectory() as folder:
            runs = fold_jobs("lstm", corpus, [*settings, *overrides], range(2), Path(folder))
            jobs, ends, started = list(chain(*runs)), [], time.perf_counter()
            outcomes = in_workers(jobs, 1, [{}] * workers) if workers else in_this_process(jobs, 1)
            for _, error in outcomes:
                if error:
                    raise error
                ends.append(time.perf_counter() - started)
            times = (ends[-1], ends[0], median(job.fitting()["seconds"] for job in jobs))
            print_row(workers or "none", len(jobs), *(f"{seconds:.1f}" for seconds in times))


if __name__ == "__main__":
    main(*command_line(__doc__))
