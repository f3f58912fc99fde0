"""The tables of the shipped model's card.

    python benchmarks/card.py --corpora CORPUS ... --conversations FOLDER ... [--model MODEL]

The corpora must be ones that the model was not trained on. Each folder of ordinary, unlabelled
conversations gets a row.
"""

import argparse
from pathlib import Path

import numpy as np

import affect
from affect.report.page import calibration
from affect.runs.folder import RunFolder
from affect.scoring.false_alarms import share_of
from affect.text.columns import align, percent

FOUND = ("anger", "happiness", "sadness")
FOUR_CLASSES = "data.classes=anger,happiness,neutral,sadness"


def calibration_error(result: RunFolder) -> float:
    table = result.predictions
    hits = (table["label"] == table["prediction"]).to_numpy()
    return calibration(result.probabilities(table).max(axis=1), hits)[0]


def conversation_table(model: str, corpus: str, folders: list[str]) -> str:
    rows = [["conversations", "recordings", "speech, s", "false alarms", "neutral"]]
    for folder in folders:
        scores = affect.evaluate(model, corpus, conversations=folder).metrics["conversations"]
        seconds = scores["seconds"]
        sizes = [str(len(scores["recordings"])), f"{sum(seconds.values()):.0f}"]
        shares = (scores["false_alarms"], share_of(["neutral"], seconds))
        rows.append([Path(folder).name, *sizes, *map(percent, shares)])
    return align(rows)


def corpus_table(model: str, corpora: list[str], conversations: str, telephone: bool) -> str:
    values = {}
    for corpus in corpora:
        options = {"model": model, "data": corpus, "telephone": telephone}
        scores = affect.evaluate(**options, conversations=conversations).metrics["conversations"]
        six = affect.evaluate(**options, priors="equal")
        four = affect.evaluate(**options, priors="equal", overrides=[FOUR_CLASSES])
        finds = [scores["finds"][name] for name in FOUND]
        values[Path(corpus).name] = [*finds, four.uar, six.uar, calibration_error(six)]
    values["mean"] = np.mean(list(values.values()), axis=0).tolist()
    header = ["8 kHz mu-law" if telephone else "as recorded", *(f"finds {name}" for name in FOUND)]
    rows = [[name, *map(percent, own)] for name, own in values.items()]
    return align([[*header, "UAR of four", "UAR of six", "ECE"], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", required=True)
    parser.add_argument("--conversations", nargs="+", required=True)
    parser.add_argument("--model", default="shipped")
    given = parser.parse_args()
    print(conversation_table(given.model, given.corpora[0], given.conversations))
    for telephone in (False, True):
        print(f"\n{corpus_table(given.model, given.corpora, given.conversations[0], telephone)}")
    print("\nFalse alarms and finds are at the model's own priors. UAR and ECE are at equal ones.")


if __name__ == "__main__":
    main()
