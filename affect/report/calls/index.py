"""Write `index.html`. It holds its rows as JSON and draws a hundred at a time, to open at once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from secrets import token_hex
from typing import Any

from affect.storage import write_text
from affect.text.templates import page_template


def write_index(
    path: Path,
    calls: Sequence[Mapping[str, Any]],
    users_columns: Sequence[str],
    model: str,
    negative: Sequence[str],
) -> None:
    """`calls` are the rows of `calls.csv`, of which there is at least one."""
    names = list(calls[0])
    data = {"names": names, "rows": [[call[name] for name in names] for call in calls]}
    text = page_template("affect.report.calls").generate(
        data=data | {"usersColumns": list(users_columns)},
        title=path.parent.name,
        model=model,
        negative=negative,
        nonce=token_hex(),
    )
    write_text(path, text)
