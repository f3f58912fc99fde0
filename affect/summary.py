"""A finished run in a few lines of text."""

from affect.results import Result
from affect.text_table import align, percent


def describe_result(result: Result) -> str:
    metrics = result.metrics
    rows = [["fold", "utterances", "UAR", "WA"]]
    for fold in metrics["folds"]:
        rows.append(
            [fold["fold"], str(fold["utterances"]), percent(fold["uar"]), percent(fold["wa"])]
        )
    lines = [f"{result.name} on {metrics['data']}: {metrics['protocol']}"]
    if len(metrics["folds"]) > 1:
        lines.append(align(rows))
    lines.append(
        f"UAR {percent(result.uar)}  WA {percent(result.wa)}  "
        f"({metrics['utterances']} utterances, {len(result.classes)} classes)"
    )
    return "\n".join([*lines, f"Saved in {result.folder}"])
