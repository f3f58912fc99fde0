"""One experiment on one data set: its jobs, and the folder that they fill."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from uuid import uuid4

from affect.config import require
from affect.runs.folder import FORMAT_VERSION
from affect.storage import read_json, write_json, write_text
from affect.training.plan import Plan
from affect.training.plan import Planner as Planner
from affect.workflows.jobs.job import Job

_IDENTITY = "run.json"


class Run:
    """Opening the folder of the same run again keeps its finished jobs."""

    def __init__(self, plan: Plan, folder: Path, final_model: bool = True) -> None:
        self.plan, self.folder = plan, folder.absolute()
        self.id = claim(self.folder, plan.key)
        write_text(self.folder / "config.yaml", plan.experiment.to_yaml())
        folds = {str(number): fold for number, fold in enumerate(plan.split.folds, start=1)}
        if plan.split.final is not None and final_model:
            folds["final"] = plan.split.final
        # Folders go by position, since a fold's name is the user's text.
        self.jobs = [
            Job(plan, fold, self.folder / "folds" / name, plan.job_key(fold))
            for name, fold in folds.items()
        ]
        self.fold_jobs = self.jobs[: len(plan.split.folds)]

    @property
    def model_job(self) -> Job | None:
        """The job whose model is the run's."""
        has_model = self.plan.split.final is None or len(self.jobs) > len(self.fold_jobs)
        return self.jobs[-1] if has_model else None


def claim(folder: Path, key: str) -> str:
    """Mark the folder as this run's, unless it is another's. Returns an id that stays with it."""
    refuse_foreign_folder(folder)
    if stored_key(folder) is None:
        folder.mkdir(parents=True, exist_ok=True)
        identity = {"format_version": FORMAT_VERSION, "id": uuid4().hex, "key": key}
        write_json(folder / _IDENTITY, identity)
    require(
        stored_key(folder) == key,
        f"{folder} holds a run with other settings, data or code. Choose another --out.",
    )
    return read_json(folder / _IDENTITY)["id"]


def stored_key(folder: Path) -> str | None:
    try:
        identity = read_json(folder / _IDENTITY)
        return str(identity["key"]) if identity["id"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def refuse_foreign_folder(folder: Path) -> None:
    in_use = folder.is_file() or any(folder.glob("[!.]*"))
    damaged = (folder / _IDENTITY).is_file()
    problem = f"has a damaged {_IDENTITY}" if damaged else "exists and is not a run's folder"
    require(
        not in_use or stored_key(folder) is not None, f"{folder} {problem}. Choose another --out."
    )


def default_folder(name: str, key: str) -> Path:
    """runs/NAME, numbered if a different run has that name."""
    folders = numbered(Path("runs", folder_name(name)))
    return next(f for f in folders if not f.exists() or stored_key(f) == key)


def numbered(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (folder.with_name(f"{folder.name}-{number}") for number in count(2))


def folder_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "-_=." else "-" for c in text).strip(".")[:120]
