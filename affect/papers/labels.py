"""Tarantino et al. (2019), Figures 2 and 3: how far the listeners agreed."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from affect.config import require
from affect.data.manifest import VOTES, Manifest, votes_in
from affect.papers.products import Products, new_figure, plain
from affect.report.tables import Cell, Table


def labels(manifest: Manifest) -> Products:
    table, classes = manifest.table, list(manifest.classes)
    require(
        manifest.has("agreement") and all(VOTES + name in table for name in classes),
        f"this study needs 'agreement' and votes columns, which {manifest.name} lacks",
    )
    sizes = pd.crosstab(table["label"], table["agreement"]).loc[classes]
    votes = votes_in(table).groupby(table["label"]).sum().loc[classes]
    shares = 100 * votes.div(votes.sum(axis=1), axis=0)[[VOTES + name for name in classes]]
    shares.columns = pd.Index(classes)
    shares["other categories"] = (100 - shares.sum(axis=1)).clip(lower=0)

    by_agreement = f"{manifest.name}: utterances by agreement level"
    by_vote = f"{manifest.name}: votes given the majority label, %"
    published = (
        "On IEMOCAP, Tarantino et al. (2019) find about 75% for each class, and 68% for happy."
    )
    return Products(
        {
            "figure2": Table(by_agreement, _rows(sizes.assign(all=sizes.sum(axis=1)), "d")),
            "figure3": Table(by_vote, _rows(shares, ".1f"), [published]),
        },
        {
            "figure2": _bars(sizes.T, by_agreement, "agreement", "utterances", "label"),
            "figure3": _bars(shares, by_vote, "majority label", "% of the votes", "vote"),
        },
    )


def _rows(values: pd.DataFrame, form: str) -> list[dict[str, Cell]]:
    return [
        {"majority label": label, **{str(name): format(value, form) for name, value in row.items()}}
        for label, row in values.iterrows()
    ]


def _bars(values: pd.DataFrame, title: str, x_label: str, y_label: str, legend: str) -> Figure:
    """A group of bars per row, and a colour per column."""
    figure = new_figure(8, 3.8, title)
    axes, width = figure.subplots(), 0.8 / values.shape[1]
    positions = np.arange(len(values))
    for number, (name, heights) in enumerate(values.items()):
        bars = axes.bar(positions - 0.4 + (number + 0.5) * width, heights, width, label=plain(name))
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_xticks(positions, [plain(name) for name in values.index])
    axes.set(xlabel=x_label, ylabel=y_label, ymargin=0.1)
    figure.legend(loc="outside right center", title=legend, frameon=False)
    return figure
