"""One experiment on one data set: its jobs, and the folder that they fill."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from uuid import uuid4

from affect.checks import Inspection
from affect.config import require
from affect.corpora import DataConfig, located, read_corpus
from affect.features import FeatureSet
from affect.features.cache import CachedClips
from affect.manifest import Manifest
from affect.results import FORMAT_VERSION, SPEAKER_MEANS
from affect.splits import Fold, Split, SplitConfig
from affect.storage import read_json, write_json, write_text
from affect.training.data import data_module_for, neutral_class
from affect.training.experiment import Experiment
from affect.training.job import Job
from affect.training.provenance import (
    code_version,
    data_fingerprint,
    digest,
    table_digest,
)

_IDENTITY = "run.json"


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that can be checked or shared before any network is trained."""

    experiment: Experiment
    manifest: Manifest
    split: Split
    clips: CachedClips
    fingerprint: str
    table_digest: str
    # Whether the voice detector hears speech in the clips, as it would not in cries or laughter.
    is_speech: bool

    @property
    def key(self) -> str:
        """Equal for runs that would give the same result."""
        return self._digest({})

    def job_key(self, fold: Fold) -> str:
        """The same whichever other folds are run."""
        return self._digest({"split.only": [fold.name, fold is self.split.final]})

    def _digest(self, changes: dict[str, object]) -> str:
        settings = self.experiment.settings() | changes
        return digest([settings, self.table_digest, code_version()])


class Planner:
    """Reads and checks each corpus and extracts each feature set once, for all experiments."""

    def __init__(self) -> None:
        self._inspections: dict[DataConfig, Inspection] = {}
        self._splits: dict[tuple[DataConfig, SplitConfig], Split] = {}
        self._clips: dict[tuple[DataConfig, FeatureSet, int], tuple[CachedClips, str, str]] = {}

    def plan(self, experiment: Experiment) -> Plan:
        experiment = replace(experiment, data=located(experiment.data))
        data, known = experiment.data, self._inspections.get(experiment.data)
        manifest = known.manifest if known else read_corpus(data)
        # First what needs no audio, and would otherwise fail only after the long extraction.
        checked = self._splits.get((data, experiment.split))
        split = checked or data_module_for(experiment, manifest).split(manifest, experiment.split)
        if experiment.features.normalisation == "neutral":
            neutral_class(experiment, manifest)
        if experiment.loss.objective == "regression":
            manifest.vote_shares()
        if experiment.features.normalisation == "speaker":
            manifest.require_speakers("features.normalisation=speaker")
        experiment = experiment.pinned()

        if not known:
            known = self._inspections[data] = Inspection(manifest)
            known.warn_or_stop()
        if not checked:
            known.refuse_leaks(split)
            self._splits[data, experiment.split] = split
        wanted = (data, experiment.features, experiment.augment.copies)
        if wanted not in self._clips:
            clips = known.recordings.features(experiment.features, experiment.augment.copies)
            digests = data_fingerprint(manifest, clips), table_digest(manifest, clips)
            self._clips[wanted] = clips, *digests
        if experiment.features.normalisation == "speaker":
            split = replace(split, protocol=f"{split.protocol}, {SPEAKER_MEANS}")
        return Plan(experiment, manifest, split, *self._clips[wanted], known.is_speech)


class Run:
    """Opening the folder of the same run again keeps its finished jobs."""

    def __init__(self, plan: Plan, folder: Path, final_model: bool = True) -> None:
        self.plan, self.folder = plan, folder.absolute()
        self.id = claim(self.folder, plan.key)
        write_text(self.folder / "config.yaml", plan.experiment.to_yaml())
        module = data_module_for(plan.experiment, plan.manifest)
        folds = {str(number): fold for number, fold in enumerate(plan.split.folds, start=1)}
        if plan.split.final is not None and final_model:
            folds["final"] = plan.split.final
        # Folders go by position, since a fold's name is the user's text.
        self.jobs = [
            Job(
                module(plan.experiment, plan.manifest, plan.clips, fold),
                self.folder / "folds" / number,
                plan.job_key(fold),
                plan.is_speech,
            )
            for number, fold in folds.items()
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
        return str(read_json(folder / _IDENTITY)["key"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def refuse_foreign_folder(folder: Path) -> None:
    in_use = folder.is_file() or any(folder.glob("[!.]*"))
    require(
        not in_use or stored_key(folder) is not None,
        f"{folder} exists and is not a run's folder. Choose another --out.",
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
