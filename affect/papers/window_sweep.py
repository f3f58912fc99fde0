"""Tarantino et al. (2019), Figure 4: the test loss by window size and step."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from affect.papers.products import Products, new_figure, verdict
from affect.report.comparison import Repeats
from affect.report.tables import Cell, Table
from affect.runs.folder import RunFolder
from affect.scoring.intervals import estimate
from affect.scoring.scores import LEAST_PROBABILITY
from affect.workflows.batch import BatchResult

# Window size -> step as a share of it -> its runs.
Sweep = dict[int, dict[float, Repeats]]


def sweep(done: BatchResult) -> Products:
    runs: Sweep = defaultdict(dict)
    for variant in done.batch.variants:
        windows = variant.experiment.windows
        runs[windows.size][windows.step / windows.size] = done.finished[variant.experiment.name]
    rows: list[dict[str, Cell]] = [
        {
            "window": size,
            "step": f"{step:.0%}",
            "loss": f"{_losses(repeats).mean():.3f}",
            "seed s.d.": _shown(repeats.seed_spread(_mean_loss)),
            "split s.d.": _shown(repeats.split_spread(_mean_loss)),
            "UAR": repeats.outcomes().as_subgroup().uar(),
        }
        for size, steps in runs.items()
        for step, repeats in steps.items()
    ]
    data = done.first.metrics["data"]
    notes = [
        *done.notes(next(iter(done.finished.values())).outcomes().as_subgroup().uar().resampled),
        "The loss is the unweighted cross-entropy per utterance, and the window is in frames.",
        *_claim(runs),
    ]
    table = Table(f"Figure 4 on {data}", rows, notes)
    return Products({"figure4": table}, {"figure4": _figure(runs, data)})


def _losses(repeats: Repeats) -> np.ndarray:
    """(seeds, utterances)"""
    result, losses = repeats.results[0], []
    for table in repeats.tables():
        right = np.array(result.classes) == table["label"].to_numpy()[:, None]
        losses.append(-np.log(result.probabilities(table)[right].clip(LEAST_PROBABILITY)))
    return np.array(losses)


def _mean_loss(result: RunFolder) -> float:
    return float(_losses(Repeats(result.name, [result])).mean())


def _shown(spread: float | None) -> str | None:
    return None if spread is None else f"{spread:.3f}"


def _claim(runs: Sweep) -> list[str]:
    ends = [(steps[max(steps)], steps[min(steps)]) for steps in runs.values() if len(steps) > 1]
    if not ends:
        return []
    gains = np.array([(_losses(large) - _losses(small)).mean(axis=0) for large, small in ends])
    gain = estimate(gains.mean(axis=0), ends[0][0].outcomes().speakers)
    measure = (
        f"the loss at the largest step less that at the smallest is {gain.value:.3f} "
        f"[{gain.low:.3f}, {gain.high:.3f}], and above zero for "
        f"{(gains.mean(axis=1) > 0).sum()} of {len(ends)} window sizes"
    )
    return [verdict("Smaller steps help", gain, measure)]


def _figure(runs: Sweep, data: str) -> Figure:
    title = f"{data}: mean and standard deviation over seeds"
    figure = new_figure(max(2.2 * len(runs), 6), 3.2, title)
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for axes, (size, by_step) in zip(panels, runs.items(), strict=True):
        steps = sorted(by_step)
        mean = np.array([_losses(by_step[step]).mean() for step in steps])
        spread = np.array([by_step[step].seed_spread(_mean_loss) or 0 for step in steps])
        axes.plot(steps, mean, "o-", markersize=4)
        axes.fill_between(steps, mean - spread, mean + spread, alpha=0.2)
        axes.set_title(f"{size} frames", fontsize=10)
        axes.set_xlabel("step / window")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("test loss per utterance")
    return figure
