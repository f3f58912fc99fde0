"""One experiment on one data set: its jobs, and the folder that they fill."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from uuid import uuid4

from affect.config import require
from affect.corpora import locate, read_corpus
from affect.features import FeatureSet
from affect.features.cache import CachedClips
from affect.features.extraction import cache_features
from affect.manifest import Manifest
from affect.results import FORMAT_VERSION
from affect.splits import Split
from affect.storage import read_json, write_json, write_text
from affect.training.data import data_module_for, neutral_class
from affect.training.experiment import Experiment
from affect.training.job import Job
from affect.training.provenance import code_version, data_fingerprint, digest, git_commit

_IDENTITY = "run.json"


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that can be checked or shared before any network is trained."""

    experiment: Experiment
    manifest: Manifest
    split: Split
    clips: CachedClips
    fingerprint: str

    @property
    def key(self) -> str:
        """Equal for runs that would give the same result."""
        settings = self.experiment.with_data("").flat()
        return digest([settings, self.fingerprint, code_version()])


class Planner:
    """Reads each corpus and extracts each feature set once, however many experiments use them."""

    def __init__(self) -> None:
        self._manifests: dict[object, Manifest] = {}
        self._clips: dict[tuple[Manifest, FeatureSet], tuple[CachedClips, str]] = {}

    def plan(self, experiment: Experiment) -> Plan:
        experiment = experiment.with_data(locate(experiment.data.path))
        if experiment.data not in self._manifests:
            self._manifests[experiment.data] = read_corpus(experiment.data)
        manifest = self._manifests[experiment.data]
        split = data_module_for(experiment, manifest).split(manifest, experiment.split)
        # These raise now what a job would raise only after the long extraction.
        if experiment.features.normalisation == "neutral":
            neutral_class(experiment, manifest)
        if experiment.loss.objective == "regression":
            manifest.vote_shares()
        source = (manifest, experiment.features)
        if source not in self._clips:
            clips = cache_features(*source)
            self._clips[source] = clips, data_fingerprint(manifest, clips)
        return Plan(experiment, manifest, split, *self._clips[source])


class Run:
    """Opening the folder of the same run again keeps its finished jobs."""

    def __init__(self, plan: Plan, folder: Path, final_model: bool = True) -> None:
        self.plan, self.folder = plan, folder.absolute()
        self.identity = self._claim()
        module = data_module_for(plan.experiment, plan.manifest)
        folds = {str(number): fold for number, fold in enumerate(plan.split.folds, start=1)}
        if plan.split.final is not None and final_model:
            folds["final"] = plan.split.final
        # Folders go by position, since a fold's name is the user's text.
        self.jobs = [
            Job(module(plan.experiment, plan.manifest, plan.clips, fold), self.folder / "folds" / n)
            for n, fold in folds.items()
        ]
        self.fold_jobs = self.jobs[: len(plan.split.folds)]

    @property
    def model_job(self) -> Job | None:
        """The job whose model is the run's."""
        has_model = self.plan.split.final is None or len(self.jobs) > len(self.fold_jobs)
        return self.jobs[-1] if has_model else None

    def _claim(self) -> dict[str, str]:
        refuse_foreign_folder(self.folder)
        if stored_key(self.folder) is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            identity = {
                "format_version": FORMAT_VERSION,
                "id": uuid4().hex,
                "key": self.plan.key,
                "data_fingerprint": self.plan.fingerprint,
                "code_version": code_version(),
                "git_commit": git_commit(),
            }
            write_json(self.folder / _IDENTITY, identity)
        require(
            stored_key(self.folder) == self.plan.key,
            f"{self.folder} holds a run with other settings, data or code. Choose another --out.",
        )
        write_text(self.folder / "config.yaml", self.plan.experiment.to_yaml())
        return dict(read_json(self.folder / _IDENTITY))


def stored_key(folder: Path) -> str | None:
    try:
        return str(read_json(folder / _IDENTITY)["key"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def refuse_foreign_folder(folder: Path) -> None:
    in_use = folder.is_file() or any(folder.glob("[!.]*"))
    require(
        not in_use or stored_key(folder) is not None,
        f"{folder} exists and is not a run's folder. Choose another --out.",
    )


def default_folder(plan: Plan) -> Path:
    """runs/NAME-DATA, numbered if a different run has that name."""
    name = folder_name(f"{plan.experiment.name}-{plan.manifest.name}")
    folders = (Path("runs", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(f for f in folders if not f.exists() or stored_key(f) == plan.key)


def folder_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "-_=." else "-" for c in text).strip(".")[:120]
