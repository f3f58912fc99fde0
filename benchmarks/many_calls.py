"""How `affect analyse` grows from 200 short calls to 2,000, and whether it survives a kill.

    python benchmarks/many_calls.py CORPUS

A call is 3 s of mono at 8 kHz, cut from two of the corpus's clips. Times are of the whole command.
The index is timed in Chromium, from asking for it until its rows are painted. Then the 200 are
analysed again, killed halfway and restarted, and the tables are compared.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from measure import AFFECT, print_row, process
from playwright.sync_api import sync_playwright

from affect.audio import decode, resample
from affect.data.loading import DataConfig, read_corpus

RATE, TURN_SECONDS, SIZES = 8000, 1.2, (200, 2000)
TABLES = ("calls.csv", "parties.csv", "segments.csv")


def write_calls(folder: Path, corpus: str, count: int) -> None:
    random, turns = np.random.default_rng(0), []
    for path in random.permutation(read_corpus(DataConfig(corpus)).column("path"))[:200]:
        clip, half = resample(*decode(Path(path)), RATE), int(RATE * TURN_SECONDS / 2)
        turns.append(clip[max(len(clip) // 2 - half, 0) :][: 2 * half])
    folder.mkdir()
    for number in range(count):
        first, second = (turns[index] for index in random.integers(len(turns), size=2))
        samples = np.concatenate([first, np.zeros(int(0.6 * RATE)), second])
        soundfile.write(folder / f"{number}.wav", samples.clip(-1, 1), RATE)


def seconds_to_open(index: Path) -> float:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page, started = browser.new_page(), time.perf_counter()
        page.goto(index.as_uri())
        page.wait_for_selector("tbody a")
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - started


def survives_a_kill(scratch: Path, count: int) -> bool:
    command = [*AFFECT, "analyse", str(count), "--out", "killed"]
    with subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL) as running:
        while running.poll() is None and len(list(scratch.glob("killed/calls/*.json"))) < count / 2:
            time.sleep(0.5)
        running.kill()
    print(process(command, scratch).output.splitlines()[-2])
    whole, killed = scratch / f"out-{count}", scratch / "killed"
    return all((whole / name).read_bytes() == (killed / name).read_bytes() for name in TABLES)


def main(corpus: str) -> None:
    print_row("calls", "s", "peak MB", "second run, s", "index opens, s")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        for count in SIZES:
            write_calls(scratch / str(count), corpus, count)
            command = [*AFFECT, "analyse", count, "--out", f"out-{count}"]
            first, second = process(command, scratch), process(command, scratch)
            opens = seconds_to_open(scratch / f"out-{count}" / "index.html")
            cells = [f"{first.seconds:.1f}", f"{first.memory:.0f}", f"{second.seconds:.1f}"]
            print_row(count, *cells, f"{opens:.2f}")
        print("The same tables after a kill:", survives_a_kill(scratch, SIZES[0]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
