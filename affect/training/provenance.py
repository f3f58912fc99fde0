"""What identifies a result: the code, the data and the settings."""

import hashlib
import json
import subprocess
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from affect.features.cache import CachedClips
from affect.manifest import Manifest

_PACKAGE = Path(__file__).parents[1]
# The source that can change a score. Reports and the command line cannot.
_SCORING_SOURCE = (
    *(f"{folder}/*" for folder in ("features", "models", "inference", "training")),
    *("audio.py", "manifest.py", "splits.py", "windows.py"),
)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def data_fingerprint(manifest: Manifest, clips: CachedClips) -> str:
    """Of the audio's content, the labels and the speakers, in any order and under any names."""
    columns = (manifest.column(name).tolist() for name in ("label", "speaker"))
    return digest(sorted(zip(clips.keys, *columns, strict=True)))


def table_digest(manifest: Manifest, clips: CachedClips) -> str:
    """Of all that a run's files depend on, except where the corpus lies."""
    return digest([clips.keys, manifest.classes, manifest.table.drop(columns="path").to_csv()])


@cache
def code_version() -> str:
    files = sorted(path for glob in _SCORING_SOURCE for path in _PACKAGE.glob(glob))
    source = [path.read_text(encoding="utf-8") for path in files if path.suffix in (".py", ".inc")]
    return f"{version('affect')}+{digest(source)[:8]}"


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
