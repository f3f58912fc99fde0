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
_TRAINING_SOURCE = (
    *("features/*", "models/*", "inference/classifier.py", "audio.py", "manifest.py", "splits.py"),
    *(
        f"training/{name}.py"
        for name in ("augment", "batches", "checkpoints", "data", "fit", "hardware")
    ),
    *(f"training/{name}.py" for name in ("job", "metrics", "module", "replay", "ridge")),
    *("precision.py", "windows.py"),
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


def code_version() -> str:
    """Changes when a job could give another result."""
    return f"{version('affect')}+{_source_digest(*_TRAINING_SOURCE)[:8]}"


def package_digest() -> str:
    """Changes with any source, as the files written from finished jobs might."""
    return _source_digest("**/*")


@cache
def _source_digest(*globs: str) -> str:
    files = sorted(path for glob in globs for path in _PACKAGE.glob(glob))
    kinds = (".py", ".inc", ".jinja", ".css")
    return digest([path.read_text(encoding="utf-8") for path in files if path.suffix in kinds])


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
