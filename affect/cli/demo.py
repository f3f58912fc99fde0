"""Both papers' pipelines on synthetic voices. Run it with `make demo`."""

import sys
from pathlib import Path

from affect.cli import main
from affect.data.corpora.synthetic import make_compare, make_iemocap

_NOTE = (
    "These voices are synthetic, so the scores mean nothing: they only show that everything runs.\n"
    "Next: 'make dashboard' to see the runs in MLflow, or 'make emodb' for real speech."
)


def demo() -> int:
    folder = Path("runs/demo-corpora")
    print(f"Synthesising two small corpora in {folder}", file=sys.stderr)
    runs = [
        ("compare/lstm1-attention2-balanced", make_compare(folder / "ComParE2018"), 40),
        ("iemocap/is09-classification", make_iemocap(folder / "IEMOCAP_full_release"), 12),
    ]
    for experiment, corpus, epochs in runs:
        status = main(["train", experiment, "--data", str(corpus), f"trainer.max_epochs={epochs}"])
        if status:
            return status
        print(flush=True)
    print(_NOTE)
    return 0


if __name__ == "__main__":
    raise SystemExit(demo())
