"""Tell a stored file from a damaged one. What was stored without a checksum passes as it is."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from affect.storage import read_json, write_json

_OWN_SUM = "checksum"


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_sums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}


def check_files(folder: Path, sums: Mapping[str, str]) -> None:
    """Raises OSError for a missing file, and ValueError for a changed one."""
    for name, found in file_sums(folder, sums).items():
        if found != sums[name]:
            raise ValueError(f"{name} does not match its checksum")


def write_checked_json(path: Path, values: dict[str, Any]) -> None:
    write_json(path, values | {_OWN_SUM: digest(values)})


def read_checked_json(path: Path) -> dict[str, Any]:
    """Raises OSError for a missing file, and ValueError for a changed one."""
    values = read_json(path)
    if not isinstance(values, dict):
        raise ValueError("it holds no JSON object")
    stored = values.pop(_OWN_SUM, None)
    if stored not in (None, digest(values)):
        raise ValueError("it does not match its checksum")
    return values
