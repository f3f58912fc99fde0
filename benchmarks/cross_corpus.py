"""Train `whisper-portable` on each corpus, and score it on the others.

python benchmarks/cross_corpus.py data.classes=A,B,... CORPUS CORPUS ...
"""

import sys
from pathlib import Path

import affect
from affect.runs.folder import RunFolder
from affect.text.columns import align, with_interval


def cell(result: RunFolder) -> str:
    return with_interval(result.uar, *result.metrics["uar_interval"])


def main(classes: str, *corpora: str) -> None:
    rows = [["trained on", *(Path(corpus).name for corpus in corpora)]]
    for source in corpora:
        own = affect.train("whisper-portable", source, overrides=[classes])
        results = [own if c == source else affect.evaluate(own.folder, c) for c in corpora]
        rows.append([Path(source).name, *map(cell, results)])
    print(f"{align(rows)}\nUAR. On its own corpus, a model is scored by speaker-independent folds.")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
