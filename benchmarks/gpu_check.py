"""Run the GPU tests and benchmarks in under eight minutes, with no network and no corpus.

Each step is a process with a time limit, whose output goes to OUT/STEP.txt as it comes.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
# Steps that run side by side, and their limit in seconds. Those that are timed run alone.
STAGES = {("tests", "precision"): 170, ("epoch",): 105, ("encoder",): 70, ("workers",): 105}
STEPS = [step for stage in STAGES for step in stage]


def make_corpus(folder: Path, short: bool) -> Path:
    """560 synthetic clips of 2.8 s on average, which is about EmoDB's size."""
    sys.path.insert(0, str(ROOT))
    from affect.data.corpora.synthetic import make_iemocap

    return make_iemocap(folder, 4, (0.3, 0.6)) if short else make_iemocap(folder, 35, (1.2, 6))


def arguments_of(step: str, corpus: Path, short: bool) -> list[str]:
    if step == "tests":
        options = ["-v", "--tb=short", "-p", "no:cacheprovider"]
        return ["-m", "pytest", *options, "tests/training/test_gpu.py"]
    return [f"benchmarks/{step}.py", str(corpus), *["--short"] * short]


@contextmanager
def running(arguments: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """A Python process with an empty feature cache. On leaving, it and its workers are ended."""
    with TemporaryDirectory() as cache, log.open("w") as output:
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        env = {"AFFECT_CACHE": cache, "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}
        process = subprocess.Popen(
            [sys.executable, "-u", *arguments],
            cwd=ROOT,
            env=os.environ | env | {"PYTHONPATH": path},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run_stage(steps: dict[str, list[str]], out: Path, limit: float) -> list[str]:
    """Run steps side by side, and print how each ended with its output."""
    ends, started = [], time.monotonic()
    with ExitStack() as stack:
        logs = {step: out / f"{step}.txt" for step in steps}
        processes = {step: stack.enter_context(running(steps[step], logs[step])) for step in steps}
        for step, process in processes.items():
            try:
                end = "failed" if process.wait(started + limit - time.monotonic()) else "ok"
            except subprocess.TimeoutExpired:
                end = "timed out"
            heading = f"== {step}: {end} after {time.monotonic() - started:.0f} s"
            print(heading, logs[step].read_text(errors="replace"), sep="\n", flush=True)
            ends.append(end)
    return ends


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--data", type=Path, help="a corpus, in place of synthetic voices")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check"))
    parser.add_argument("--short", action="store_true", help="tiny sizes, which a CPU can finish")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    ends = []
    with TemporaryDirectory() as scratch:
        corpus = (options.data or make_corpus(Path(scratch), options.short)).resolve()
        for stage, limit in STAGES.items():
            chosen = [step for step in stage if step in options.steps]
            steps = {step: arguments_of(step, corpus, options.short) for step in chosen}
            ends += run_stage(steps, options.out, limit)
    return 0 if set(ends) == {"ok"} else 1


if __name__ == "__main__":
    sys.exit(main())
