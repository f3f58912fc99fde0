"""Runs side by side: which is better, and how sure that is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.spellings import meaning
from affect.data.splits import moves_with_split_seed
from affect.runs.folder import BATCH, METRICS, RunFolder, reading
from affect.scoring.intervals import SIGNIFICANT, Outcomes, holm
from affect.storage import read_json
from affect.text.columns import align, percent

# Each utterance's fold, numbered in the fixed order. It is empty where one model scored them all.
Folds = tuple[int, ...]
# Probabilities that differ by less than this differ only by rounding.
_ROUNDING = 0.01

Score = Callable[[RunFolder], float]


def uar_of(part: str) -> Score:
    return lambda result: float(result.scores(part)["uar"])


TEST_UAR = uar_of("test")


@dataclass(frozen=True, eq=False)
class Repeats:
    """One experiment, run with one seed or more on one split or more. Its scores are the means."""

    name: str
    results: Sequence[RunFolder]

    @cached_property
    def by_split(self) -> dict[Folds, list[RunFolder]]:
        splits: dict[Folds, list[RunFolder]] = {}
        for result in self.results:
            splits.setdefault(_folds(result), []).append(result)
        return splits

    @property
    def seeds(self) -> int:
        return max(map(len, self.by_split.values()))

    def tables(self, part: str = "test") -> list[pd.DataFrame]:
        return [in_fixed_order(result.utterances(part)) for result in self.results]

    def outcomes(self, part: str = "test") -> Outcomes:
        """Each split weighs the same, however many seeds ran on it."""
        splits = [
            Outcomes.of(*Repeats(self.name, seeds).tables(part)) for seeds in self.by_split.values()
        ]
        return replace(splits[0], hits=np.mean([split.hits for split in splits], axis=0))

    def seed_spread(self, score: Score = TEST_UAR) -> float | None:
        """The standard deviation between seeds on the same folds, if the seed moved anything."""
        variances = [
            np.var(list(map(score, seeds)), ddof=1)
            for seeds in self.by_split.values()
            if _differ(seeds)
        ]
        return float(np.sqrt(np.mean(variances))) if variances else None

    def split_spread(self, score: Score = TEST_UAR) -> float | None:
        """The standard deviation between splits, each being the mean of its seeds."""
        means = [mean(map(score, seeds)) for seeds in self.by_split.values()]
        return stdev(means) if len(means) > 1 else None

    def uar_on(self, folds: Folds) -> float:
        seeds = self.by_split.get(folds, self.results)
        return mean(result.uar for result in seeds)


def _differ(results: Sequence[RunFolder]) -> bool:
    if len(results) < 2:
        return False
    first, *others = (r.probabilities(in_fixed_order(r.predictions)) for r in results)
    return any(np.abs(other - first).max() > _ROUNDING for other in others)


def _depends_on_seed(result: RunFolder) -> bool:
    """Gradient descent always does, and the ridge head only where it samples its landmarks."""
    folds = result.metrics["folds"]
    return any(fold.get("epochs") or "landmarks_drawn" in fold.get("solved", {}) for fold in folds)


def in_fixed_order(table: pd.DataFrame) -> pd.DataFrame:
    """So that the same utterances line up, however they were sorted, named or spelt."""
    keys = table[["audio_key", "speaker"]].assign(label=_meanings(table["label"]))
    return table.loc[keys.sort_values(list(keys), kind="stable").index]


def _meanings(labels: pd.Series) -> pd.Series:
    return labels.map({label: meaning(label) for label in labels.unique()})


def _folds(result: RunFolder) -> Folds:
    if len(result.metrics["folds"]) == 1:
        return ()
    return tuple(pd.factorize(in_fixed_order(result.predictions)["fold"])[0].tolist())


def identity(table: pd.DataFrame) -> list[list[object]]:
    """Equal for tables of the same audio, with labels that mean the same and the same speakers."""
    table = in_fixed_order(table)
    # Which rows share a name counts, and not the name itself.
    shared = (pd.factorize(table[column])[0].tolist() for column in ("label", "speaker"))
    return [table["audio_key"].tolist(), _meanings(table["label"]).tolist(), *shared]


def require_same_utterances(results: Sequence[RunFolder]) -> None:
    first = identity(results[0].predictions)
    for other in results[1:]:
        require(
            identity(other.predictions) == first,
            f"{results[0].folder} and {other.folder} were scored on different data: the audio, "
            "labels or speakers of their test utterances differ",
        )


def shared_splits(runs: Sequence[Repeats]) -> list[Folds]:
    """The splits that every cross-validated run has. A run of one fold goes with any split."""
    validated = [repeats for repeats in runs if () not in repeats.by_split]
    shared = list(validated[0].by_split) if validated else []
    for other in validated[1:]:
        shared = [folds for folds in shared if folds in other.by_split]
        require(
            bool(shared),
            f"{validated[0].name} and {other.name} ran on different folds. "
            "Train both with the same split settings.",
        )
    return shared


def find_runs(folder: Path) -> list[Repeats]:
    """A run's folder, a folder of seeds, or a batch's folder of those."""
    if (folder / BATCH).is_file():
        with reading(folder / BATCH):
            variants = read_json(folder / BATCH)["variants"]
        return [runs for variant in variants for runs in find_runs(folder / variant)]
    seeds = [path.parent for path in sorted(folder.glob(f"seed-*/{METRICS}"))]
    return [Repeats(str(folder), [RunFolder.load(run) for run in seeds or [folder]])]


def compare(runs: Sequence[Repeats]) -> str:
    require(len(runs) >= 2, "give at least two runs to compare")
    require_same_utterances([result for repeats in runs for result in repeats.results])
    splits = shared_splits(runs)
    unpaired = [
        f"{repeats.name}: left out {left} split(s) that another run lacks."
        for repeats in runs
        if (left := len(set(repeats.by_split) - {(), *splits}))
    ]
    runs = [_only_on(repeats, splits) for repeats in runs]
    outcomes = {repeats: repeats.outcomes() for repeats in runs}
    best, *others = ranked = sorted(runs, key=lambda repeats: -outcomes[repeats].uar().value)
    gaps = [outcomes[best].uar_above(outcomes[other]) for other in others]

    metrics = best.results[0].metrics
    lines = [f"{metrics['data']}: {metrics['protocol']}", _ranking(ranked, outcomes), "", *unpaired]
    for other in others:
        if (protocol := other.results[0].metrics["protocol"]) != metrics["protocol"]:
            lines.append(f"{other.name} has another protocol: {protocol}.")
    for other, gap, p in zip(others, gaps, holm([gap.p for gap in gaps]), strict=True):
        detail = f"{gap} UAR points, {describe_p(p)}{_split_by_split(best, other, splits)}"
        lines.append(
            f"{best.name} is better than {other.name}: {detail}."
            if p < SIGNIFICANT
            else f"{best.name} and {other.name} differ only within noise: {detail}."
        )
    method = (
        f"Paired on the same {metrics['utterances']} utterances, "
        f"with intervals over {gaps[0].resampled}"
    )
    lines.append(method + ("; p is Holm-corrected." if len(gaps) > 1 else "."))
    return "\n".join([*lines, *_advice(runs, splits)])


def _only_on(repeats: Repeats, splits: Sequence[Folds]) -> Repeats:
    if set(repeats.by_split) <= {(), *splits}:
        return repeats
    return Repeats(repeats.name, [run for folds in splits for run in repeats.by_split[folds]])


def _ranking(runs: Sequence[Repeats], outcomes: dict[Repeats, Outcomes]) -> str:
    """A count or a spread has a column only where some run has one to show."""
    columns = [
        ["run", *(repeats.name for repeats in runs)],
        ["UAR [95%]", *(str(outcomes[repeats].uar()) for repeats in runs)],
        ["WA [95%]", *(str(outcomes[repeats].wa()) for repeats in runs)],
    ]
    for noun, counts, spreads in (
        ("seed", [r.seeds for r in runs], [r.seed_spread() for r in runs]),
        ("split", [len(r.by_split) for r in runs], [r.split_spread() for r in runs]),
    ):
        if max(counts) > 1:
            columns.append([f"{noun}s", *map(str, counts)])
        if any(spread is not None for spread in spreads):
            columns.append([f"{noun} s.d.", *map(percent, spreads)])
    return align(list(zip(*columns, strict=True)))


def _split_by_split(best: Repeats, other: Repeats, splits: Sequence[Folds]) -> str:
    if len(splits) < 2 or (() in best.by_split and () in other.by_split):
        return ""
    gaps = [round(best.uar_on(folds) - other.uar_on(folds), 9) for folds in splits]
    ahead = sum(gap > 0 for gap in gaps)
    return f"; ahead on {ahead} of {len(gaps)} splits, with an s.d. of {percent(stdev(gaps))}"


def _advice(runs: Sequence[Repeats], splits: Sequence[Folds]) -> list[str]:
    """Only on what was tried once and could move the score."""
    lines = []
    if any(repeats.seeds == 1 and _depends_on_seed(repeats.results[0]) for repeats in runs):
        lines.append("With one seed, the test cannot tell a better method from a luckier seed.")
    protocols = (repeats.results[0].metrics["protocol"] for repeats in runs)
    if len(splits) == 1 and any(map(moves_with_split_seed, protocols)):
        lines.append("Other folds would move these scores: a batch with split_seeds shows how far.")
    return lines


def describe_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
