"""What `affect check` prints."""

import numpy as np
from numpy.typing import NDArray

from affect.data.checks import Finding
from affect.data.loading import DataConfig, read_corpus
from affect.data.manifest import Manifest, votes_in
from affect.data.splits import SplitConfig, make_split
from affect.errors import AffectError
from affect.features.inspection import Inspection
from affect.text.columns import align, percent


def describe_data(data: DataConfig, split: SplitConfig) -> tuple[str, bool]:
    """The description with every problem, and whether training can go ahead."""
    manifest = read_corpus(data)
    inspection = Inspection(manifest)
    findings = inspection.findings()
    try:
        folds = make_split(manifest, split, data.compare_rules)
    except AffectError as refusal:
        findings.append(Finding("the data cannot be split", [str(refusal)], True))
        given = [manifest.column(name) for name in ("fold", "split") if manifest.has(name)]
        findings += inspection.leaks(given)
    else:
        findings += inspection.leaks(folds.sides(len(manifest)))
    sections = [_overview(inspection), _classes(manifest)]
    for finding in sorted(findings, key=lambda finding: not finding.stops_training):
        kind = "STOPS TRAINING" if finding.stops_training else "Warning"
        heading = f"{kind}: {finding.problem} ({len(finding.cases)})"
        sections.append("\n  ".join([heading, *finding.cases]))
    text = "\n\n".join(sections if findings else [*sections, "No problems found."])
    return text, not any(finding.stops_training for finding in findings)


def krippendorff_alpha(votes: NDArray[np.float64]) -> float | None:
    """For nominal labels, from (clips, categories) counts. None where it is undefined."""
    votes = votes[votes.sum(axis=1) > 1]
    per_clip, per_category = votes.sum(axis=1), votes.sum(axis=0)
    observed = ((per_clip**2 - (votes**2).sum(axis=1)) / (per_clip - 1)).sum()
    expected = per_clip.sum() ** 2 - (per_category**2).sum()
    return float(1 - (per_clip.sum() - 1) * observed / expected) if expected else None


def _overview(inspection: Inspection) -> str:
    manifest, seconds = inspection.manifest, inspection.facts["seconds"]
    table = manifest.table
    rows = [[manifest.name, f"{len(table)} clips, {seconds.sum() / 3600:.2f} hours"]]
    clips = table["speaker"].value_counts()
    speakers = f"{len(clips)}, with {clips.min()} to {clips.max()} clips each"
    rows.append(["speakers", speakers if manifest.has("speaker") else "not known"])
    if manifest.has("group"):
        rows.append(["groups", str(len(set(table["group"]) - {""}))])
    if table["channel"].notna().any():
        channels = table["channel"].map("{:.0f}".format, na_action="ignore").fillna("all")
        counts = channels.value_counts().sort_index().items()
        rows.append(["channels", ", ".join(f"{name} ({count})" for name, count in counts)])
    if len(seconds):
        shortest, median, longest = seconds.quantile([0, 0.5, 1])
        rows.append(["durations", f"{shortest:.2f} to {longest:.2f} s, median {median:.2f} s"])
        rates = inspection.facts["rate"].value_counts().items()
        rows.append(["sample rates", ", ".join(f"{rate:.0f} Hz ({n})" for rate, n in rates)])
    for column in filter(manifest.has, ("fold", "split")):
        parts = table[column].value_counts(sort=False).items()
        rows.append([column, ", ".join(f"{name} ({count})" for name, count in parts)])
    alpha = krippendorff_alpha(votes_in(table).to_numpy(float))
    if alpha is not None:
        rows.append(["votes", f"Krippendorff's alpha {alpha:.3f}"])
    return align(rows, text_columns=2)


def _classes(manifest: Manifest) -> str:
    rows = [["class", "clips", "%", "speakers"]]
    for label in (*manifest.classes, ""):
        speakers = manifest.column("speaker")[manifest.column("label") == label]
        if len(speakers):
            share, known = percent(len(speakers) / len(manifest)), len(set(speakers) - {""})
            rows.append([label or "(no label)", str(len(speakers)), share, str(known or "-")])
    return align(rows)
