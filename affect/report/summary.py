"""A finished run in a few lines of text."""

from typing import Any

from affect.runs.folder import RunFolder
from affect.text.columns import align, with_interval


def describe_result(result: RunFolder) -> str:
    metrics = result.metrics
    lines = [f"{result.name} on {metrics['data']}: {metrics['protocol']}"]
    if len(metrics["folds"]) > 1:
        rows = [
            [
                fold["fold"],
                str(fold["utterances"]),
                _score(fold, "uar"),
                _score(fold, "wa"),
                fold["resampled"],
            ]
            for fold in metrics["folds"]
        ]
        lines.append(align([["fold", "utterances", "UAR", "WA", "interval over"], *rows]))
    lines += [
        f"UAR {_score(metrics, 'uar')}  WA {_score(metrics, 'wa')}",
        f"{metrics['utterances']} utterances, {len(result.classes)} classes; "
        f"95% intervals over {metrics['resampled']}",
        f"Report: {result.report}",
    ]
    return "\n".join(lines)


def _score(scores: Any, key: str) -> str:
    return with_interval(scores[key], *scores[f"{key}_interval"])
