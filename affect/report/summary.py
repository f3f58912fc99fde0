"""A finished run in a few lines of text."""

from typing import Any

from affect.runs.folder import RunFolder
from affect.text.columns import align, with_interval


def describe_result(result: RunFolder) -> str:
    metrics = result.metrics
    lines = [f"{result.name} on {metrics['data']}: {metrics['protocol']}"]
    if len(metrics["folds"]) > 1:
        rows = [["fold", "utterances", "UAR", "WA", "interval over"]]
        for fold in metrics["folds"]:
            uar, wa = _score(fold, "uar"), _score(fold, "wa")
            rows.append([fold["fold"], str(fold["utterances"]), uar, wa, fold["resampled"]])
        lines.append(align(rows))
    lines += [
        f"UAR {_score(metrics, 'uar')}  WA {_score(metrics, 'wa')}",
        f"{metrics['utterances']} utterances, {len(result.classes)} classes; "
        f"95% intervals over {metrics['resampled']}",
        f"Report: {result.report}",
    ]
    return "\n".join(lines)


def _score(scores: Any, key: str) -> str:
    return with_interval(scores[key], *scores[f"{key}_interval"])
