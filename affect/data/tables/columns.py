"""The header of a user's table -> the names that affect uses."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from affect.config import require
from affect.data.settings import DataConfig
from affect.data.spellings import plain
from affect.data.tables.reviews import is_timeline, refuse_predictions
from affect.errors import suggestion

# In `data.columns`, it says that the table has no such column, whatever its header suggests.
NONE = "none"
TIMES = ("start", "end", "duration")

# What else people call a column, where the table has none of the usual name.
_ALIASES = {
    "file": (
        *("path", "filename", "file_name", "filepath", "file_path"),
        *("audio", "audio_file", "audio_path", "wav", "wav_file", "wav_path"),
    ),
    "label": ("emotion", "emotion_label", "class", "category", "target"),
    "speaker": ("speaker_id", "speakerid", "spk", "spk_id", "actor", "actor_id", "subject_id"),
}
# Taken for the file only where no other column is.
_FILE_IDS = ("audio_filepath", "file_id", "audio_id", "clip_id")
# In a timeline these are no label, as `affect analyse` copies a call's columns to its segments.
_OF_A_CALL = ("class", "category", "target")
_COLUMNS = (*_ALIASES, "channel", "group", "fold", "split", *TIMES)


def named_columns(config: DataConfig) -> dict[str, str]:
    """Our name -> the table's, from `data.columns`."""
    named = {plain(ours): plain(theirs) for ours, theirs in config.pairs("columns").items()}
    for column in named:
        hint = suggestion(column, _COLUMNS)
        require(column in _COLUMNS, f"data.columns: '{column}' is unknown. {hint}")
    return named


def header(
    path: Path, named: Mapping[str, str], labelled: bool, cells: list[str]
) -> list[str] | None:
    """The cells under our names, if they make a header at all. Times keep the table's names."""
    names = [plain(cell) for cell in cells]
    free = [name for name in names if name not in named.values()]
    sources = {
        column: [column] if column in free else [name for name in free if name in aliases]
        for column, aliases in _ALIASES.items()
    }
    sources["file"] = sources["file"] or [name for name in _FILE_IDS if name in free][:1]
    if is_timeline(names):
        sources["label"] = [name for name in sources["label"] if name not in _OF_A_CALL]
    for column, theirs in named.items():
        sources[column] = [name for name in names if name == theirs != NONE]
    if labelled and sources["file"]:
        refuse_predictions(path, names, next(iter(sources["label"]), named.get("label")))
    if not sources["file"] or (labelled and not sources["label"]):
        return None
    ours = {}
    for column, found in sources.items():
        wanted = named.get(column, NONE)
        require(bool(found) or wanted == NONE, f"{path} has no column '{wanted}'")
        require_one(path, column, found)
        if found:
            ours[found[0]] = found[0] if column in TIMES else column
    # A column that gave up its name to another stays as a slice.
    taken = {"path", *named} - set(TIMES)
    return [ours.get(name, f"other_{name}" if name in taken else name) for name in names]


def require_one(path: Path, column: str, found: Sequence[str]) -> None:
    require(
        len(set(found)) < 2,
        f"{path}: the {column} could be in {' or '.join(map(repr, found))}. "
        f"Name the column with data.columns={column}=NAME.",
    )
