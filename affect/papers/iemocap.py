"""Tarantino et al. (2019): Tables 1 to 4."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from affect.papers import published
from affect.papers.products import Products, new_figure, plain, verdict
from affect.report.comparison import Repeats
from affect.report.tables import Cell, Table
from affect.runs.folder import RunFolder
from affect.scoring.intervals import Outcomes
from affect.workflows.batch import BatchResult, spreads


@dataclass(frozen=True)
class _Row:
    """A method or a slice: its predictions under each seed and split."""

    seeds: Sequence[pd.DataFrame]
    repeats: Repeats
    is_slice: bool = False

    @property
    def outcomes(self) -> Outcomes:
        outcomes = Outcomes.of(*self.seeds)
        return outcomes.as_subgroup() if self.is_slice else outcomes

    def _uar(self, result: RunFolder) -> float:
        return Outcomes.of(self.seeds[self.repeats.results.index(result)]).uar().value

    def cells(self) -> dict[str, Cell]:
        uar = self.outcomes.uar()
        return {
            "utterances": len(self.seeds[0]) if self.is_slice else None,
            "WA": self.outcomes.wa(),
            "UAR": uar,
            **spreads(self.repeats, uar=self._uar),
            "interval over": "clips" if self.is_slice and uar.resampled == "clips" else None,
        }


def table1(done: BatchResult) -> Products:
    runs, claims = done.finished, []
    soft, hard = (runs.get(f"iemocap/raw-{kind}") for kind in ("regression", "classification"))
    if soft and hard:
        gain = soft.outcomes().uar_above(hard.outcomes())
        claims.append(verdict("Soft targets help raw audio", gain, f"{gain} points of UAR"))
    return _products(1, done, _by_run(done), published.IEMOCAP_TABLE1, claims)


def table2(done: BatchResult) -> Products:
    slices = _by_slice(done, "sex") | _by_slice(done, "style")
    return _products(2, done, slices, published.IEMOCAP_TABLE2, [])


def table3(done: BatchResult) -> Products:
    levels = _by_slice(done, "agreement")
    named = {
        f"{level} equal answers" if level.isdecimal() else f"{level} of the votes": row
        for level, row in levels.items()
    }
    outcomes = [Outcomes.of(*row.seeds) for row in levels.values()]
    claims = [_rise(outcomes)] if len(levels) > 1 else []
    return _products(3, done, named, published.IEMOCAP_TABLE3, claims)


def table4(done: BatchResult) -> Products:
    return _products(4, done, _by_run(done), published.IEMOCAP_TABLE4, [])


def _by_run(done: BatchResult) -> dict[str, _Row]:
    return {name: _Row(repeats.tables(), repeats) for name, repeats in done.finished.items()}


def _by_slice(done: BatchResult, column: str) -> dict[str, _Row]:
    repeats = done.finished[done.first.name]
    seeds = repeats.tables()
    values = sorted(set(seeds[0].get(column, [])) - {""})
    return {
        value: _Row([seed[seed[column] == value] for seed in seeds], repeats, True)
        for value in values
    }


def _rise(levels: list[Outcomes]) -> str:
    """The highest level against the lowest."""
    gain = levels[-1].uar_above_slice(levels[0])
    steady = all(a.uar().value < b.uar().value for a, b in pairwise(levels))
    measure = f"{gain} points of UAR from the lowest level to the highest"
    steps = "rising at every step" if steady else "not rising at every step"
    return verdict("Accuracy rises with agreement", gain, f"{measure}, {steps}")


def _products(
    number: int,
    done: BatchResult,
    ours: Mapping[str, _Row],
    theirs: published.IemocapRows,
    claims: list[str],
) -> Products:
    rows = {name: row.cells() for name, row in ours.items()}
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


def _dots(title: str, ours: Mapping[str, _Row], theirs: published.IemocapRows) -> Figure:
    figure = new_figure(7, 1.7 + 0.36 * len(ours), title)
    axes = figure.subplots()
    scores = [row.outcomes.uar() for row in ours.values()]
    value, low, high = 100 * np.array([(s.value, s.low, s.high) for s in scores]).T
    margins = [value - low, high - value]
    axes.errorbar(value, range(len(ours)), xerr=margins, fmt="o", label="measured, 95% interval")
    printed = {name: float(uar) for name, (_, uar) in theirs.items() if uar}
    if known := [(printed[name], row) for row, name in enumerate(ours) if name in printed]:
        uars, rows = zip(*known, strict=True)
        axes.scatter(uars, rows, marker="x", color="C1", label="published, on IEMOCAP")
    axes.set_yticks(range(len(ours)), [plain(name.removeprefix("iemocap/")) for name in ours])
    axes.set(xlabel="UAR, %", ylim=(len(ours) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
