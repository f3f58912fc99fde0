"""What identifies a result: the code, the data and the settings."""

import json
import subprocess
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from affect.storage.checksums import digest, file_sums

_PACKAGE = Path(__file__).parents[1]
# Source that only describes, logs or hands out jobs. All the rest counts, so a new or a moved
# file can repeat a job needlessly, but never lets a stale one stand.
CHANGES_NO_FIT = (
    "cli",
    "papers",
    "report",
    "runs/mlflow",
    "inference/timeline",
    "scoring/intervals.py",
)


def code_version() -> str:
    """Changes when affect's own code could give a job another result."""
    return f"{version('affect')}+{_source_digest(('.py', '.inc'), CHANGES_NO_FIT)[:8]}"


def package_digest() -> str:
    """Changes with any source or bundled weights, as results and the pages about them might."""
    return _source_digest((".py", ".inc", ".jinja", ".css", ".js", ".safetensors"), ())


@cache
def _source_digest(kinds: tuple[str, ...], left_out: tuple[str, ...]) -> str:
    files = [
        path
        for path in sorted(_PACKAGE.rglob("*"))
        if path.suffix in kinds and not any(path.is_relative_to(_PACKAGE / p) for p in left_out)
    ]
    return digest(list(map(_content, files)))


def _content(path: Path) -> str:
    """Source is read as text, so that its line endings do not count."""
    if path.suffix == ".safetensors":
        return file_sums(path.parent, [path.name])[path.name]
    return path.read_text(encoding="utf-8")


@cache
def git_commit() -> str:
    """The commit of affect's own checkout, or the one that pip installed from."""
    if (_PACKAGE.parent / ".git").exists():
        command = ["git", "-C", str(_PACKAGE), "rev-parse", "--verify", "--quiet", "HEAD"]
        try:
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
        except (OSError, subprocess.CalledProcessError):
            return "unknown"
    origin = json.loads(distribution("affect").read_text("direct_url.json") or "{}")
    return str(origin.get("vcs_info", {}).get("commit_id", "unknown"))
