"""Time a batch of 20 short jobs beside a shell loop over `affect train`.

    python benchmarks/batch.py CORPUS

Each job is one fit on a fixed split, so both sides train the same 20 networks, and write the same
20 reports and MLflow runs. Both start with the features cached and an empty MLflow store.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from affect.data.loading import DataConfig, read_corpus

JOBS, EPOCHS = 20, 5
AFFECT = f"{shlex.quote(sys.executable)} -m affect"
SETTINGS = f"--data ../table.csv trainer.max_epochs={EPOCHS}"


def timed(script: str, folder: Path) -> tuple[float, float]:
    """Seconds, and the mean UAR of the runs that the script left."""
    folder.mkdir()
    env = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
    started = time.perf_counter()
    subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True, capture_output=True)
    seconds = time.perf_counter() - started
    scores = [json.loads(path.read_text())["uar"] for path in folder.glob("out/**/metrics.json")]
    return seconds, mean(scores)


def main(corpus: str) -> None:
    table = read_corpus(DataConfig(corpus)).table
    tested = table["speaker"].isin(table["speaker"].unique()[::5])
    table = table.assign(file=table["path"], split=tested.map({True: "test", False: "train"}))
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        table[["file", "label", "speaker", "split"]].to_csv(root / "table.csv", index=False)
        (root / "batch.yaml").write_text(f"experiments: [lstm]\nseeds: {list(range(JOBS))}\n")
        timed(f"{AFFECT} train lstm {SETTINGS} --out out", root / "warm-up")
        train = f"{AFFECT} train lstm {SETTINGS} seed=$seed --out out/$seed"
        loop = timed(f"for seed in $(seq 0 {JOBS - 1}); do {train}; done", root / "loop")
        batch = timed(f"{AFFECT} batch ../batch.yaml {SETTINGS} --out out", root / "batch")
    for name, (seconds, uar) in (("shell loop", loop), ("affect batch", batch)):
        print(f"{name:12} {seconds:6.1f} s, mean UAR {100 * uar:.1f}")
    print(f"{JOBS} jobs of {EPOCHS} epochs: the batch is {loop[0] / batch[0]:.1f}x faster")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
