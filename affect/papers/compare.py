"""Gorrostieta et al. (2018): Table 2, Figures 2 and 3, and the search of section 3.3."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

import numpy as np
from matplotlib.figure import Figure

from affect.config import require
from affect.data.manifest import Manifest
from affect.data.splits import make_split, validates_on_devel
from affect.papers.products import Products, new_figure, plain, verdict
from affect.papers.published import COMPARE, COMPARE_SOURCE
from affect.report.comparison import Repeats, uar_of
from affect.report.tables import Cell, Table
from affect.runs.folder import RunFolder, folder_name
from affect.scoring.intervals import Outcomes
from affect.training.experiment import Experiment
from affect.workflows.batch import BatchResult, spreads

_SELECTED = "Any epoch or penalty was chosen on the development part, so its scores are optimistic."
# Ablations: pairs of variants that differ in one thing alone: (with it, without it).
_CONTRASTS = {
    "Attention helps": [
        (f"compare/lstm{layers}-attention2{balanced}", f"compare/lstm{layers}{balanced}")
        for layers in (1, 2)
        for balanced in ("", "-balanced")
    ],
    "Balancing helps": [
        (name, name.removesuffix("-balanced"))
        for name in COMPARE["development"]
        if name.endswith("-balanced")
    ],
}


def table2(done: BatchResult) -> Products:
    runs, first = done.finished, done.first
    has_test = first.metrics["folds"][0]["fold"] == "test"
    order = f"Precision and recall are for {' / '.join(first.classes)}."
    claims = list(_claims(runs, "test" if has_test else "development"))
    tables = {
        "table2-development": Table(
            f"Table 2 on {first.metrics['data']}, development part",
            _rows(runs, "development"),
            [_SELECTED, order, COMPARE_SOURCE, *([] if has_test else done.notes() + claims)],
        )
    }
    if has_test:
        notes = [*done.notes(), order, COMPARE_SOURCE, *claims]
        title = f"Table 2 on {first.metrics['data']}, test part"
        tables["table2-test"] = Table(title, _rows(runs, "test"), notes)
    lstms = {name: repeats for name, repeats in runs.items() if "lstm" in name} or runs
    best = max(lstms.values(), key=lambda repeats: repeats.outcomes("development").uar().value)
    blind = {
        f"blind-{folder_name(name)}-seed-{result.metrics['seed']}.arff": _arff(result)
        for name, repeats in runs.items()
        for result in repeats.results
        if len(result.utterances("unlabelled"))
    }
    figures = {"figure2": _confusion(best), "figure3": _curves(lstms, first.metrics["data"])}
    return Products(tables, figures, blind)


def search(done: BatchResult) -> Products:
    """Ranked on development alone: the test part has no say in a choice of settings."""
    data, variants = done.first.metrics["data"], done.batch.variants
    outcomes = [done.finished[v.experiment.name].outcomes("development") for v in variants]
    uars = [outcome.uar() for outcome in outcomes]
    ranked = sorted(zip(variants, outcomes, uars, strict=True), key=lambda row: -row[2].value)
    rows: list[dict[str, Cell]] = [
        {
            **{key.rpartition(".")[2]: value for key, value in variant.point.items()},
            "development UAR": uar,
            **spreads(done.finished[variant.experiment.name], uar_of("development")),
            "behind the best": ranked[0][1].uar_above(outcome),
        }
        for variant, outcome, uar in ranked
    ]
    notes = [
        _SELECTED,
        f"In percent, with 95% intervals over {uars[0].resampled}.",
        "Gorrostieta et al. (2018) chose learning rate 0.0005, keep probability 0.7 and 20 units.",
    ]
    figure = new_figure(8, 3, f"Search on {data}: a dot per setting")
    keys, scores = list(variants[0].point), [100 * uar.value for uar in uars]
    panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
    for key, axes in zip(keys, panels, strict=True):
        axes.scatter([variant.point[key] for variant in variants], scores, alpha=0.6)
        axes.set(xlabel=key, xmargin=0.2)
    figure.axes[0].set_ylabel("development UAR, %")
    return Products({"search": Table(f"Search on {data}", rows, notes)}, {"search": figure})


def require_development(manifest: Manifest, experiment: Experiment) -> None:
    folds = make_split(manifest, experiment.split, experiment.data.compare_rules).folds
    require(
        validates_on_devel(manifest, folds[0]),
        "this study chooses epochs on a development part: it needs ComParE, CREMA-D or a table "
        "whose 'split' column has a devel part, and split.kind=auto",
    )


def _rows(runs: Mapping[str, Repeats], part: str) -> list[dict[str, Cell]]:
    rows: dict[str, dict[str, Cell]] = {}
    for name, repeats in runs.items():
        scores = [result.scores(part) for result in repeats.results]
        per_class = {
            kind: np.array([score[kind] for score in scores], float).mean(axis=0)
            for kind in ("precision", "recall")
        }
        rows[name] = {
            "UAR": repeats.outcomes(part).uar(),
            **spreads(repeats, uar_of(part)),
            **{kind: "/".join(f"{100 * v:.0f}" for v in mean) for kind, mean in per_class.items()},
        }
    for name, published in COMPARE[part].items():
        if name in rows or not name.startswith("compare/"):
            row = rows.setdefault(name, {})
            row["published UAR"] = published.uar
            row["published precision"] = published.precision
            row["published recall"] = published.recall
    return [{"variant": name.removeprefix("compare/"), **row} for name, row in rows.items()]


def _claims(runs: Mapping[str, Repeats], part: str) -> Iterator[str]:
    for claim, contrasts in _CONTRASTS.items():
        if pairs := [pair for pair in contrasts if set(pair) <= set(runs)]:
            with_it = _pooled(runs[name] for name, _ in pairs)
            without = _pooled(runs[name] for _, name in pairs)
            gain = with_it.uar_above(without)
            yield verdict(claim, gain, f"{gain} points of {part} UAR over {len(pairs)} pairs")


def _pooled(runs: Iterable[Repeats]) -> Outcomes:
    return Outcomes.of(*(table for repeats in runs for table in repeats.tables()))


def _confusion(repeats: Repeats) -> Figure:
    counts = np.sum([run.scores("development")["confusion"] for run in repeats.results], axis=0)
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    first = repeats.results[0]
    title = f"{repeats.name}\n{first.metrics['data']}, development part, % of each true class"
    figure, names = new_figure(5, 4.4, title), [plain(name) for name in first.classes]
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 55 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true")
    return figure


def _curves(runs: Mapping[str, Repeats], data: str) -> Figure:
    figure = new_figure(9, 4.4, f"{data}: mean over seeds")
    axes = figure.subplots()
    for name, repeats in runs.items():
        histories = [result.metrics["folds"][0].get("epochs", []) for result in repeats.results]
        curve = [
            100 * np.mean([epoch["val_uar"] for epoch in same])
            for same in zip(*histories, strict=False)
        ]
        style = "-" if "attention" in name else "--"
        axes.plot(range(1, len(curve) + 1), curve, style, label=name.removeprefix("compare/"))
    axes.set(xlabel="epoch", ylabel="development UAR, %")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _arff(result: RunFolder) -> str:
    """The layout of the challenge's own prediction files."""
    table = result.utterances("unlabelled")
    lines = [
        "@relation ComParE2018_SelfAssessedAffect_Predictions",
        "@attribute instance_name string",
        f"@attribute prediction {{ {', '.join(result.classes)} }}",
        *(f"@attribute score_{name} numeric" for name in result.classes),
        "@data",
    ]
    rows = zip(table["file"], table["prediction"], result.probabilities(table), strict=True)
    for file, label, scores in rows:
        name = PurePosixPath(file).name.replace("\\", "\\\\").replace("'", "\\'")
        lines.append(",".join([f"'{name}'", label, *(f"{score:.6f}" for score in scores)]))
    return "\n".join(lines) + "\n"
