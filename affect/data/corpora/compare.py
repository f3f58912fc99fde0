"""The ComParE 2018 Self-Assessed Affect package, whose test labels are usually blind."""

import logging
from pathlib import Path

from affect.data.corpora.files import find_below
from affect.data.manifest import DEVEL, TEST, TRAIN, Manifest, build_manifest
from affect.data.settings import DataConfig
from affect.data.tables.cells import read_rows
from affect.errors import AffectError

log = logging.getLogger(__name__)

NAME = "ComParE2018_SelfAssessedAffect"
# Low, medium and high valence. Sorting the letters would lose that order.
CLASSES = ("l", "m", "h")


def read(root: Path, config: DataConfig) -> Manifest | None:
    tables = find_below(root, f"lab/{NAME}*.[tc]sv")
    if not tables:
        return None
    wav = tables[0].parents[1] / "wav"
    labels = {path.name: "" for path in sorted(wav.glob("test_*.wav"))}
    # The confidential table, where there is one, comes last and adds the test labels.
    for table in sorted(tables, key=lambda path: "confidential" in path.name):
        for number, row in read_rows(table, ["file_name", "valence"], _lower).items():
            name, label = row["file_name"], row["valence"]
            if label not in (*CLASSES, "?") or _part(name) not in (TRAIN, DEVEL, TEST):
                raise AffectError(
                    f"{table}, row {number}: expected a train_, devel_ or test_ file and "
                    f"l, m, h or ?, but found '{name}' and '{label}'"
                )
            labels[name] = labels.get(name, "") if label == "?" else label
    if unlisted := sorted(path for path in wav.glob("[!.]*.wav") if path.name not in labels):
        log.warning(
            "Left out %d recording(s) that have no label, such as %s.", len(unlisted), unlisted[0]
        )
    rows = [
        {"file": (wav / name).relative_to(root).as_posix(), "label": label, "split": part}
        for part in (TRAIN, DEVEL, TEST)
        for name, label in labels.items()
        if _part(name) == part
    ]
    return build_manifest("compare", "compare", root, rows, CLASSES)


def _part(name: str) -> str:
    return name.partition("_")[0]


def _lower(header: list[str]) -> list[str]:
    return [name.casefold() for name in header]
