"""A finished run in a few lines of text."""

from typing import Any

from affect.report.false_alarms import found_classes, named_points
from affect.runs.folder import RunFolder
from affect.scoring.false_alarms import Conversations, share_of
from affect.text.columns import align, percent, with_interval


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
    ]
    if conversations := metrics.get("conversations"):
        lines += _describe_conversations(conversations)
    return "\n".join([*lines, f"Report: {result.report}"])


def _describe_conversations(scores: Conversations) -> list[str]:
    seconds, neutral = scores["seconds"], scores["neutral"]
    found = found_classes(scores)
    rows = [["", f"{neutral} prior", "false alarms", *(f"finds {label}" for label in found)]]
    for name, point in named_points(scores).items():
        finds = (percent(point["finds"][label]) for label in found)
        rows.append([name, f"{point['neutral_prior']:.3g}", percent(point["false_alarms"]), *finds])
    return [
        f"In {len(scores['recordings'])} conversation(s) with {sum(seconds.values()):.0f} s of "
        f"speech, {percent(share_of([neutral], seconds))}% is {neutral} and "
        f"{percent(scores['false_alarms'])}% a false alarm ({', '.join(scores['negative'])})",
        align(rows),
    ]


def _score(scores: Any, key: str) -> str:
    return with_interval(scores[key], *scores[f"{key}_interval"])
