"""The one description of a data set that every reader gives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.audio.segment import Segment
from affect.errors import AffectError, listing

VOTES = "votes_"
TRAIN, DEVEL, TEST = "train", "devel", "test"
# The usual names of those parts of a split.
PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], DEVEL),
    **dict.fromkeys(["test", "testing"], TEST),
}
UNLABELLED = -1

# The columns that say which audio a row is.
CLIP_COLUMNS = ("path", "channel", "start", "end")

_DEFAULTS = {
    **dict.fromkeys(["channel", "start", "end"], np.nan),
    **dict.fromkeys(["label", "speaker", "group", "fold", "split"], ""),
}


@dataclass(frozen=True, eq=False)
class Manifest:
    """A row per utterance.

    Columns: `file` (as given), `path` (absolute), `channel` (from 0, NaN for the mix of all),
    `start` and `end` (seconds, NaN for the file's own), `label`, `speaker`, `group`, `fold` and
    `split` (empty where unknown), then `votes_<category>` and any others, which describe the
    utterance. The rows of a `group`, like those of a speaker, stay on one side of a split.
    """

    name: str
    layout: str
    classes: tuple[str, ...]
    table: pd.DataFrame
    # Whether some speakers are only a call's parties, so that one person may have many ids.
    speakers_are_parties: bool = False

    def __len__(self) -> int:
        return len(self.table)

    def has(self, column: str) -> bool:
        return column in self.table and bool((self.table[column] != "").any())

    def require_speakers(self, reason: str) -> None:
        if not self.has("speaker"):
            raise AffectError(f"{reason} needs speakers, and {self.name} does not name them")

    def column(self, name: str) -> NDArray[Any]:
        return self.table[name].to_numpy()

    @cached_property
    def segments(self) -> list[Segment]:
        """Each row's audio, under the name of its file as given."""
        rows = self.table[["file", "channel", "start", "end"]].to_dict("records")
        return list(map(Segment.of_row, rows))

    @property
    def slices(self) -> list[str]:
        """The columns that only describe an utterance."""
        own = {"file", "path", *_DEFAULTS}
        return [name for name in self.table if name not in own and not name.startswith(VOTES)]

    def targets(self) -> NDArray[np.int64]:
        """Each row's class index, or UNLABELLED."""
        return pd.Index(self.classes).get_indexer(pd.Index(self.table["label"])).astype(np.int64)

    def vote_shares(self) -> NDArray[np.float32]:
        """Each class's share of all votes. Votes for other categories leave a sum below one."""
        missing = [VOTES + name for name in self.classes if VOTES + name not in self.table]
        if missing:
            raise AffectError(
                f"regression needs listeners' votes, and {self.name} has no {', '.join(missing)}. "
                "Add those columns, or set loss.objective=classification."
            )
        total = votes_in(self.table).sum(axis=1).to_numpy()
        unrated = self.column("file")[(total == 0) & (self.targets() != UNLABELLED)]
        if len(unrated):
            raise AffectError(f"regression needs votes for every clip:{listing(list(unrated))}")
        votes = self.table[[VOTES + name for name in self.classes]].to_numpy(np.float32)
        return np.asarray(votes / np.where(total > 0, total, 1)[:, None], dtype=np.float32)


def build_manifest(
    name: str,
    layout: str,
    root: Path,
    rows: Iterable[Mapping[str, Any]],
    class_order: Sequence[str] | None = None,
) -> Manifest:
    """Fill in what a reader left out. `file` is absolute or relative to `root`."""
    try:
        table = pd.DataFrame([_DEFAULTS | dict(row) for row in rows])
    except UnicodeEncodeError as error:
        raise AffectError(f"{root}: rename {error.object!a}, whose name is not UTF-8") from None
    if table.empty:
        raise AffectError(f"{root}: found no utterances in {name}")
    root = root.absolute()
    table["path"] = [absolute_path(root, file) for file in table["file"]]
    return from_table(name, layout, table, class_order)


def from_table(
    name: str, layout: str, table: pd.DataFrame, class_order: Sequence[str] | None = None
) -> Manifest:
    """From a table that has at least `file`, `path` and `label`."""
    table = table.assign(**{key: value for key, value in _DEFAULTS.items() if key not in table})
    table = table[list(dict.fromkeys([*_DEFAULTS, *table]))].reset_index(drop=True)
    votes = votes_in(table).columns
    table[votes] = table[votes].fillna(0)
    present = set(table["label"].unique()) - {""}
    classes = tuple(label for label in class_order or sorted(present) if label in present)
    return Manifest(name, layout, classes, table)


def votes_in(table: pd.DataFrame) -> pd.DataFrame:
    """Its `votes_<category>` columns."""
    return table.filter(regex=f"^{VOTES}")


def absolute_path(root: Path, file: str) -> str:
    """`root` is absolute, and `file` may have Windows separators."""
    return str(root / file.replace("\\", "/"))


def clip_keys(table: pd.DataFrame) -> pd.DataFrame:
    """Equal in rows that name the same audio. No start is a start of 0."""
    return table[list(CLIP_COLUMNS)].fillna({"channel": -1, "start": 0, "end": np.inf})
