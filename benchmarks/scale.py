"""Time and memory at 100,000 clips against 10,000: each a different half second of a corpus.

python benchmarks/scale.py CORPUS
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import AFFECT, Finished, process

from affect.audio import decode, resample
from affect.data.corpora.synthetic import write_wav
from affect.data.loading import DataConfig, read_corpus
from affect.text.columns import align

SIZES, SAMPLES = (10_000, 100_000), 8000


def write_clips(corpus: str, folder: Path, count: int) -> None:
    table = read_corpus(DataConfig(corpus)).table
    sources = [resample(*decode(Path(path)), 16000) for path in table["path"]]
    rows = table.iloc[np.arange(count) % len(table)][["label", "speaker"]]
    files = [f"audio/{number // 1000}/{number}.wav" for number in range(count)]
    for number, file in enumerate(files):
        turn, source = divmod(number, len(table))
        write_wav(folder / file, sources[source][2000 + 40 * turn :][:SAMPLES])
    tested = rows["speaker"].isin(table["speaker"].unique()[::5])
    rows = rows.assign(file=files, split=np.where(tested, "test", "train"))
    pd.DataFrame(rows).to_csv(folder / "clips.csv", index=False)


def measure(folder: Path) -> dict[str, Finished]:
    def run(*arguments: str) -> Finished:
        store = f"sqlite:///{folder}/mlflow.db"
        return process(
            [*AFFECT, *arguments], folder, AFFECT_CACHE="cache", MLFLOW_TRACKING_URI=store
        )

    train = ("train", "lstm", "--data", "clips.csv", "trainer.max_epochs=1", "--out")
    done = {"check": run("check", "clips.csv"), "train, cold": run(*train, "cold")}
    done["train, warm"] = run(*train, "warm")
    fit = json.loads((folder / "warm/metrics.json").read_text())["folds"][0]["seconds"]
    done["its fit of one epoch"] = Finished(fit, "", 0, done["train, warm"].private_memory)
    return done | {"predict": run("predict", "audio", "--model", "warm", "--format", "csv")}


def main(corpus: str) -> None:
    results = []
    for size in SIZES:
        with TemporaryDirectory() as scratch:
            write_clips(corpus, Path(scratch), size)
            results.append(measure(Path(scratch)))
    rows = [["", "s at 10,000", "s at 100,000", "ratio", "MB", "MB", "kB per added row"]]
    for name, small in results[0].items():
        large = results[1][name]
        growth = 1024 * (large.private_memory - small.private_memory) / (SIZES[1] - SIZES[0])
        times = (small.seconds, large.seconds, large.seconds / small.seconds)
        sizes = (f"{done.private_memory:.0f}" for done in (small, large))
        rows.append([name, *(f"{value:.1f}" for value in times), *sizes, f"{growth:.1f}"])
    print(align(rows))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
