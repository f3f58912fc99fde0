"""Runs side by side: which is better, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import stdev

import pandas as pd

from affect.config import require
from affect.results import BATCH, METRICS, Result
from affect.storage import read_json
from affect.text_table import align, percent
from affect.uncertainty import SIGNIFICANT, Outcomes, holm


@dataclass(frozen=True, eq=False)
class Repeats:
    """One experiment, run with one seed or more. Its scores are the means over the seeds."""

    name: str
    results: Sequence[Result]

    def tables(self, part: str = "test") -> list[pd.DataFrame]:
        return [in_fixed_order(result.utterances(part)) for result in self.results]

    def outcomes(self, part: str = "test") -> Outcomes:
        return Outcomes.of(*self.tables(part))

    def spread(self, part: str = "test") -> float | None:
        """The standard deviation of UAR between seeds."""
        scores = [result.scores(part)["uar"] for result in self.results]
        return stdev(scores) if len(scores) > 1 else None


def in_fixed_order(table: pd.DataFrame) -> pd.DataFrame:
    """So that the same utterances line up, however their table was sorted or their files named."""
    return table.sort_values(["audio_key", "speaker", "label"], kind="stable")


def require_comparable(results: Sequence[Result]) -> None:
    def folds(result: Result) -> list[tuple[str, int]]:
        table = in_fixed_order(result.predictions)
        return list(zip(table["audio_key"], pd.factorize(table["fold"])[0], strict=True))

    first, first_folds = results[0], folds(results[0])
    for other in results[1:]:
        pair = f"{first.folder} and {other.folder}"
        require(
            first.metrics["data_fingerprint"] == other.metrics["data_fingerprint"],
            f"{pair} ran on different data: their audio, labels or speakers differ",
        )
        require(
            first_folds == folds(other),
            f"{pair} ran on different folds. Train both with the same split settings.",
        )


def find_runs(folder: Path) -> list[Repeats]:
    """A run's folder, a folder of seeds, or a batch's folder of those."""
    if (folder / BATCH).is_file():
        variants = read_json(folder / BATCH)["variants"]
        return [runs for variant in variants for runs in find_runs(folder / variant)]
    seeds = [path.parent for path in sorted(folder.glob(f"seed-*/{METRICS}"))]
    return [Repeats(str(folder), [Result.load(run) for run in seeds or [folder]])]


def compare(runs: Sequence[Repeats]) -> str:
    require(len(runs) >= 2, "give at least two runs to compare")
    require_comparable([result for repeats in runs for result in repeats.results])
    outcomes = {repeats: repeats.outcomes() for repeats in runs}
    best, *others = sorted(runs, key=lambda repeats: -outcomes[repeats].uar().value)
    gaps = [outcomes[best].uar_above(outcomes[other]) for other in others]

    rows = [["run", "UAR [95%]", "WA [95%]", "seeds", "UAR s.d."]]
    for repeats in (best, *others):
        scores = str(outcomes[repeats].uar()), str(outcomes[repeats].wa())
        rows.append([repeats.name, *scores, str(len(repeats.results)), percent(repeats.spread())])
    metrics = best.results[0].metrics
    lines = [f"{metrics['data']}: {metrics['protocol']}", align(rows), ""]
    for other in others:
        if (protocol := other.results[0].metrics["protocol"]) != metrics["protocol"]:
            lines.append(f"{other.name} has another protocol: {protocol}.")
    for other, gap, p in zip(others, gaps, holm([gap.p for gap in gaps]), strict=True):
        detail = f"{gap} UAR points, {describe_p(p)}"
        lines.append(
            f"{best.name} is better than {other.name}: {detail}."
            if p < SIGNIFICANT
            else f"{best.name} and {other.name} differ only within noise: {detail}."
        )
    method = (
        f"Paired on the same {metrics['utterances']} utterances, resampling {gaps[0].resampled}"
    )
    lines.append(method + ("; p is Holm-corrected." if len(gaps) > 1 else "."))
    if any(len(repeats.results) == 1 for repeats in runs):
        lines.append("With one seed, the test cannot tell a better method from a luckier seed.")
    return "\n".join(lines)


def describe_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
