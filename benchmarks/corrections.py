"""Fifty corrections to the shipped model, beside that model and beside training on the fifty alone.

    python benchmarks/corrections.py CORPUS ...

The fifty are random clips of half a corpus's speakers, and the other half are scored.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import affect
from affect.data.loading import DataConfig, read_corpus
from affect.text.columns import align, percent

DRAWS, LABELS = 3, 50
COLUMNS = ["file", "label", "speaker"]


def one_draw(corpus: str, seed: int, folder: Path) -> list[float]:
    classes = ",".join(affect.load().classes)
    table = read_corpus(DataConfig(corpus, classes=classes)).table
    table = table.assign(file=table["path"])[COLUMNS]
    speakers = np.random.default_rng(seed).permutation(sorted(set(table["speaker"])))
    known = table["speaker"].isin(speakers[: len(speakers) // 2])
    table[known].sample(LABELS, random_state=seed).to_csv(folder / "few.csv", index=False)
    table[~known].to_csv(folder / "test.csv", index=False)
    alone, corrected = (
        affect.train(name, folder / "few.csv", folder / name, ["split.folds=2"]).folder
        for name in ("whisper", "corrections")
    )
    scored = [(None, None), (None, "equal"), (alone, None), (corrected, None)]
    return [
        affect.evaluate(model, folder / "test.csv", folder / str(number), priors=priors).uar
        for number, (model, priors) in enumerate(scored)
    ]


def main(corpora: list[str]) -> None:
    rows = [["UAR", "shipped", "with equal priors", "the fifty alone", "corrected"]]
    for corpus in corpora:
        scores = []
        for seed in range(DRAWS):
            with TemporaryDirectory() as folder:
                scores.append(one_draw(corpus, seed, Path(folder)))
        rows.append([Path(corpus).name, *map(percent, np.mean(scores, axis=0))])
    print(align(rows))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
