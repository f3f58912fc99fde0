"""Time affect beside its peers on EmoDB, each from an empty cache.

    python benchmarks/peer.py EMODB NKULULEKO_PYTHON AUTRAINER_PYTHON

Beside nkululeko it is a whole leave-one-speaker-out run, with both encoders' weights downloaded
first. Beside autrainer it is the extraction of features, without either's start-up.
"""

import json
import os
import re
import sys
from configparser import ConfigParser
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import AFFECT, process, seconds

from affect.data.loading import DataConfig, read_corpus
from affect.features import Pretrained
from affect.features.extraction import Recordings
from affect.text.columns import align, percent
from affect.training.experiment import load_experiment

# Our experiment, and the peer's name for the same features. Its classifier is an SVM.
PAIRS = {"whisper-fast": "whisper", "egemaps": "os"}


def run_peer(python: str, corpus: str, features: str, folder: Path) -> tuple[float, float]:
    table = read_corpus(DataConfig(corpus)).table
    table = table.assign(file=table["path"], emotion=table["label"], speaker="s" + table["speaker"])
    table[["file", "emotion", "speaker"]].to_csv(folder / "clips.csv", index=False)
    data = {"clips": "clips.csv", "clips.type": "csv", "clips.absolute_path": True}
    data |= {"databases": ["clips"], "clips.split_strategy": "speaker_split", "target": "emotion"}
    settings = ConfigParser()
    settings["EXP"] = {"root": folder, "name": "peer"}
    settings["DATA"] = data
    settings["FEATS"] = {"type": [features], "scale": "standard"}
    settings["MODEL"] = {"type": "svm", "C_val": 1.0, "logo": table["speaker"].nunique()}
    with (folder / "peer.ini").open("w") as file:
        settings.write(file)
    line = '"$0" -m nkululeko.nkululeko --config peer.ini 2>&1'
    done = process(["sh", "-c", line, python], folder)
    return float(re.findall(r"UAR: (\d*\.\d+)", done.output)[-1]), done.seconds


def run_ours(experiment: str, corpus: str, folder: Path) -> tuple[float, float]:
    command = [*AFFECT, "train", experiment, "--data", corpus, "split.folds=10"]
    store = f"sqlite:///{folder}/mlflow.db"
    done = process(
        [*command, "--out", "run"], folder, AFFECT_CACHE=folder, MLFLOW_TRACKING_URI=store
    )
    return json.loads((folder / "run/metrics.json").read_text())["uar"], done.seconds


def extraction(corpus: str, python: str) -> None:
    manifest, rows = read_corpus(DataConfig(corpus)), [["features", "s", "autrainer s", "faster"]]
    for kind, experiment in {"mel": "lstm", "raw": "iemocap/raw-classification"}.items():
        features, times = load_experiment(experiment).features, []
        for _ in range(3):
            with TemporaryDirectory() as os.environ["AFFECT_CACHE"]:
                times.append(seconds(lambda f=features: Recordings(manifest).features(f)))
        command = [python, Path(__file__).with_name("autrainer_loop.py").absolute(), corpus, kind]
        ours, theirs = min(times), float(process(command, Path()).output)
        rows.append([kind, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"])
    print(align(rows))


def whole_runs(corpus: str, python: str) -> None:
    Pretrained(encoder="openai/whisper-base").build()
    rows = [["experiment", "UAR", "s", "nkululeko UAR", "s", "faster"]]
    for experiment, features in PAIRS.items():
        with TemporaryDirectory() as one, TemporaryDirectory() as other:
            uar, ours = run_ours(experiment, corpus, Path(one))
            their_uar, theirs = run_peer(python, corpus, features, Path(other))
        cells = [percent(uar), f"{ours:.1f}", percent(their_uar), f"{theirs:.1f}"]
        rows.append([experiment, *cells, f"{theirs / ours:.1f}x"])
    print(align(rows))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    emodb, nkululeko, autrainer = (str(Path(path).absolute()) for path in sys.argv[1:])
    extraction(emodb, autrainer)
    whole_runs(emodb, nkululeko)
