"""report.html: one self-contained page about a finished run."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.audio.segment import Segment
from affect.report import false_alarms
from affect.report.attention import attention_pictures
from affect.report.charts import Chart, Line, line_chart
from affect.runs.folder import RunFolder
from affect.runs.metrics import FoldMetrics
from affect.scoring.false_alarms import share_of
from affect.scoring.intervals import Estimate, Outcomes
from affect.storage import write_text
from affect.text.columns import percent
from affect.text.templates import page_template

_ERRORS_SHOWN = 12
_MOST_SLICE_VALUES = 30
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Group:
    name: str
    utterances: int
    uar: Estimate
    wa: Estimate


def write_report(result: RunFolder) -> None:
    table, config = result.predictions, result.config
    outcomes, probabilities = Outcomes.of(table), result.probabilities(table)
    confidence = probabilities.max(axis=1)
    errors = table.assign(confidence=confidence)[outcomes.hits == 0]
    slices = {name: slice_groups(table[name], outcomes) for name in result.metrics["slices"]}
    speakers = groups(table["speaker"], outcomes) if result.metrics["speakers"] else []
    development = result.utterances("development")
    conversations = result.metrics.get("conversations")
    error, reliability = calibration(confidence, outcomes.hits)
    page = page_template("affect.report", percent=percent).render(
        metrics=result.metrics,
        uar=outcomes.uar(),
        wa=outcomes.wa(),
        development=Outcomes.of(development).uar() if len(development) else None,
        recalls={c: outcomes[outcomes.labels == c].wa() for c in set(outcomes.labels)},
        weakest=weakest_classes(result),
        conversations=conversations,
        false_alarms=false_alarms,
        share_of=share_of,
        folds=groups(table["fold"], outcomes, [fold["fold"] for fold in result.metrics["folds"]]),
        speakers=sorted(speakers, key=lambda group: group.uar.value),
        slices={name: found for name, found in slices.items() if len(found) > 1},
        unsliced=[name for name, found in slices.items() if not found],
        curves=_learning_curves(result.metrics["folds"]),
        calibration_error=error,
        solved=[fold for fold in result.metrics["folds"] if "solved" in fold],
        confidence=float(confidence.mean()),
        reliability=reliability,
        errors=errors.nlargest(_ERRORS_SHOWN, "confidence").to_dict("records"),
        attention=attention_pictures(result),
        clip_name=lambda row: format(Segment.of_row(row)),
        command=repeat_command(result),
        config=config.read_text(encoding="utf-8") if config.is_file() else "",
    )
    write_text(result.report, page)


def weakest_classes(result: RunFolder) -> dict[str, list[str]]:
    """The classes of the lowest recall, each with what it is most often taken for."""
    confusion, classes = np.array(result.metrics["confusion"]), np.array(result.classes)
    recalls = {n: counts[n] / counts.sum() for n, counts in enumerate(confusion) if counts.any()}
    lowest = min(recalls.values())
    errors = confusion - np.diag(confusion.diagonal())
    return {
        result.classes[n]: classes[errors[n] == errors[n].max()].tolist()
        for n, recall in recalls.items()
        if recall == lowest < 1
    }


def repeat_command(result: RunFolder) -> str | None:
    """For a POSIX shell, in any folder. A run that was not trained may have stored its own."""
    folder, config = result.folder.absolute(), result.config.absolute()
    words = ["affect", "train", str(config)] if config.is_file() else result.metrics.get("command")
    return shlex.join([*words, "--out", f"{folder}-again"]) if words else None


def groups(values: pd.Series, outcomes: Outcomes, order: Iterable[str] = ()) -> list[Group]:
    rows = values.groupby(values.to_numpy()).indices
    parts = {name or "(empty)": outcomes[rows[name]].as_subgroup() for name in order or rows}
    return [Group(name, len(part.hits), part.uar(), part.wa()) for name, part in parts.items()]


def slice_groups(values: pd.Series, outcomes: Outcomes) -> list[Group]:
    """A group per value. Of many values, numbers go into quartiles and text gives no groups."""
    values = values.fillna("").astype(str)
    if values.nunique() <= _MOST_SLICE_VALUES:
        return groups(values, outcomes)
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    if not np.isfinite(numbers[values != ""]).all():
        return []
    quartile = pd.qcut(numbers, 4, labels=False, duplicates="drop")
    ranges = numbers.groupby(quartile).agg(lambda part: f"{part.min():g} to {part.max():g}")
    named = quartile.map(ranges).fillna("")
    return groups(named, outcomes, [*ranges, *set(named) & {""}])


def calibration(confidence: NDArray[Any], hits: NDArray[Any]) -> tuple[float, Chart]:
    """The expected calibration error and the reliability diagram, over bins of equal size."""
    order = np.argsort(confidence, kind="stable")
    bins = np.array_split(order, min(_CALIBRATION_BINS, len(order)))
    points = [(100 * confidence[rows].mean(), 100 * hits[rows].mean()) for rows in bins]
    error = np.average([abs(x - y) for x, y in points], weights=[len(rows) for rows in bins]) / 100
    lines = [Line("guide", [(0, 0), (100, 100)]), Line("second", points, dots=True)]
    legend = {"second": "this model", "guide": "perfectly calibrated"}
    return float(error), line_chart("Share right, %", "confidence, %", legend, lines)


def _learning_curves(folds: list[FoldMetrics]) -> list[Chart]:
    def chart(title: str, scale: float, keys: list[str], names: list[str]) -> Chart:
        lines = []
        for fold in folds:
            for style, key in zip(("first", "second"), keys, strict=True):
                points = [(n, scale * e[key]) for n, e in enumerate(fold["epochs"], 1) if key in e]
                if points:
                    lines.append(Line(style, points))
                    lines.append(Line(style, [points[fold["kept_epoch"] - 1]], dots=True))
        return line_chart(title, "epoch", dict(zip(("first", "second"), names, strict=True)), lines)

    if not folds[0].get("epochs"):
        return []
    return [
        chart("Loss", 1, ["train_loss", "val_loss"], ["training", "validation"]),
        chart("Score, %", 100, ["train_wa", "val_uar"], ["training WA", "validation UAR"]),
    ]
