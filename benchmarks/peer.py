"""Time a whole leave-one-speaker-out run on EmoDB beside nkululeko's, both from an empty cache.

    python benchmarks/peer.py EMODB PEER_PYTHON

PEER_PYTHON has nkululeko. Both encoders' weights are downloaded before anything is timed.
"""

import json
import re
import sys
from configparser import ConfigParser
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import AFFECT, process

from affect.corpora import DataConfig, read_corpus
from affect.features import Pretrained
from affect.text_table import align, percent

# Our experiment, and the peer's name for the same features. Its classifier is an SVM.
PAIRS = {"whisper-fast": "whisper", "functionals features.kind=egemaps features.level=clip": "os"}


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
    command = [*AFFECT, "train", *experiment.split(), "--data", corpus, "split.folds=10"]
    store = f"sqlite:///{folder}/mlflow.db"
    done = process(
        [*command, "--out", "run"], folder, AFFECT_CACHE=folder, MLFLOW_TRACKING_URI=store
    )
    return json.loads((folder / "run/metrics.json").read_text())["uar"], done.seconds


def main(corpus: str, python: str) -> None:
    corpus, python = (str(Path(path).absolute()) for path in (corpus, python))
    Pretrained(encoder="openai/whisper-base").prepare()
    rows = [["experiment", "UAR", "s", "nkululeko UAR", "s", "faster"]]
    for experiment, features in PAIRS.items():
        with TemporaryDirectory() as one, TemporaryDirectory() as other:
            uar, ours = run_ours(experiment, corpus, Path(one))
            their_uar, theirs = run_peer(python, corpus, features, Path(other))
        cells = [percent(uar), f"{ours:.1f}", percent(their_uar), f"{theirs:.1f}"]
        rows.append([experiment, *cells, f"{theirs / ours:.1f}x"])
    print(align(rows))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
