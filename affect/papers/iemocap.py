"""Tarantino et al. (2019): Tables 1 to 4."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from affect.batch.runner import BatchResult, spread
from affect.comparison import Repeats
from affect.config import require
from affect.papers import published
from affect.papers.products import Products, new_figure, plain, verdict
from affect.report.tables import Cell, Table
from affect.uncertainty import Outcomes, estimate


def table1(done: BatchResult) -> Products:
    runs, claims = done.finished, []
    soft, hard = (runs.get(f"iemocap/raw-{kind}") for kind in ("regression", "classification"))
    if soft and hard:
        gain = soft.outcomes().uar_above(hard.outcomes())
        claims.append(verdict("Soft targets help raw audio", gain, f"{gain} points of UAR"))
    return _products(1, done, _by_run(runs), published.IEMOCAP_TABLE1, claims)


def table2(done: BatchResult) -> Products:
    slices = _by_slice(done, "sex") | _by_slice(done, "style")
    require(bool(slices), "Table 2 needs a 'sex' or a 'style' column in the data")
    return _products(2, done, slices, published.IEMOCAP_TABLE2, [])


def table3(done: BatchResult) -> Products:
    levels = _by_slice(done, "agreement")
    require(len(levels) > 1, "Table 3 needs an 'agreement' column with two levels or more")
    named = {
        f"{level} equal answers" if level.isdecimal() else f"{level} of the votes": outcomes
        for level, outcomes in levels.items()
    }
    return _products(3, done, named, published.IEMOCAP_TABLE3, [_rise(list(levels.values()))])


def table4(done: BatchResult) -> Products:
    return _products(4, done, _by_run(done.finished), published.IEMOCAP_TABLE4, [])


def _by_run(runs: Mapping[str, Repeats]) -> dict[str, Outcomes]:
    return {name: repeats.outcomes() for name, repeats in runs.items()}


def _by_slice(done: BatchResult, column: str) -> dict[str, Outcomes]:
    repeats = next(iter(done.finished.values()))
    table, outcomes = repeats.tables()[0], repeats.outcomes()
    values = table[column].to_numpy() if column in table else np.array([])
    return {value: outcomes[values == value] for value in sorted(set(values) - {""})}


def _rise(levels: list[Outcomes]) -> str:
    """The highest level against the lowest, as one signed mean over both levels' classes."""
    low, high = levels[0], levels[-1]
    classes = [len(set(level.labels)) for level in (low, high)]
    weights = -sum(classes) / classes[0], sum(classes) / classes[1]
    gain = estimate(
        np.concatenate([weights[0] * low.hits, weights[1] * high.hits]),
        np.concatenate([low.speakers, high.speakers]),
        np.concatenate(["low " + low.labels, "high " + high.labels]),
    )
    steady = all(a.uar().value < b.uar().value for a, b in pairwise(levels))
    measure = f"{gain} points of UAR from the lowest level to the highest"
    steps = "rising at every step" if steady else "not rising at every step"
    return verdict("Accuracy rises with agreement", gain, f"{measure}, {steps}")


def _products(
    number: int,
    done: BatchResult,
    ours: Mapping[str, Outcomes],
    theirs: published.IemocapRows,
    claims: list[str],
) -> Products:
    rows: dict[str, dict[str, Cell]] = {
        name: {
            "utterances": None if name in done.finished else len(outcomes.hits),
            "WA": outcomes.wa(),
            "UAR": outcomes.uar(),
            "seed s.d.": spread(done.finished[name]) if name in done.finished else None,
        }
        for name, outcomes in ours.items()
    }
    for name, (wa, uar) in theirs.items():
        if name in rows or not name.startswith("iemocap/"):
            rows.setdefault(name, {}).update({"published WA": wa, "published UAR": uar})
    first = done.first
    sliced = number in (2, 3)
    title = f"Table {number} on {first.metrics['data']}" + (f", {first.name}" if sliced else "")
    heading = "slice" if sliced else "method"
    table = Table(
        title,
        [{heading: name.removeprefix("iemocap/"), **row} for name, row in rows.items()],
        [*done.notes(), published.IEMOCAP_SOURCE, *claims],
    )
    return Products({f"table{number}": table}, {f"table{number}": _dots(title, ours, theirs)})


def _dots(title: str, ours: Mapping[str, Outcomes], theirs: published.IemocapRows) -> Figure:
    figure = new_figure(7, 1.7 + 0.36 * len(ours), title)
    axes = figure.subplots()
    scores = [outcomes.uar() for outcomes in ours.values()]
    value, low, high = 100 * np.array([(s.value, s.low, s.high) for s in scores]).T
    axes.errorbar(
        value,
        range(len(ours)),
        xerr=[value - low, high - value],
        fmt="o",
        label="measured, 95% interval",
    )
    known = [
        (float(uar), n) for n, name in enumerate(ours) if (uar := theirs.get(name, ("", None))[1])
    ]
    if known:
        axes.scatter(
            *zip(*known, strict=True), marker="x", color="C1", label="published, on IEMOCAP"
        )
    axes.set_yticks(range(len(ours)), [plain(name.removeprefix("iemocap/")) for name in ours])
    axes.set(xlabel="UAR, %", ylim=(len(ours) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
