"""Everything about a run that can be checked or shared before any network is trained."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch

from affect.data.loading import DataConfig, located, read_corpus
from affect.data.manifest import Manifest
from affect.data.segments import Segments
from affect.data.splits import Fold, Split, SplitConfig
from affect.features.cache import CachedClips
from affect.features.inspection import Inspection
from affect.models.fingerprints import Fingerprint
from affect.plugins.outside_code import describe_code, is_outside
from affect.runs.folder import SPEAKER_MEANS
from affect.runs.provenance import code_version, data_fingerprint, table_digest
from affect.storage.checksums import digest
from affect.training.experiment import Experiment
from affect.training.lightning.data import SpeechDataModule, data_module_for, neutral_class


class Corpus(NamedTuple):
    """What is known of a data set, whatever is trained on it."""

    manifest: Manifest
    # For each row of the manifest.
    fingerprints: list[Fingerprint]
    # Whether the voice detector hears speech in the clips, as it would not in cries or laughter.
    is_speech: bool
    fingerprint: str
    table_digest: str

    @property
    def keys(self) -> list[str]:
        return [one.clip for one in self.fingerprints]


@dataclass(frozen=True, eq=False)
class Plan:
    experiment: Experiment
    corpus: Corpus
    split: Split
    segments: Segments
    # The frames of the segments.
    clips: CachedClips

    @property
    def manifest(self) -> Manifest:
        return self.corpus.manifest

    @property
    def fingerprint(self) -> str:
        return self.corpus.fingerprint

    @property
    def key(self) -> str:
        """Equal for runs that would give the same result."""
        return self._digest({})

    def job_key(self, fold: Fold) -> str:
        """The same whichever other folds are run."""
        return self._digest({"split.only": [fold.name, fold is self.split.final]})

    def data_module(self, fold: Fold) -> SpeechDataModule:
        """A fold's utterances, as the segments that are trained on."""
        segments, module = self.segments, data_module_for(self.experiment, self.manifest)
        parts = map(segments.of, (fold.train, fold.validation, fold.test))
        return module(self.experiment, segments.manifest, self.clips, Fold(fold.name, *parts))

    def _digest(self, changes: dict[str, object]) -> str:
        # The cache's folder is named for all that decides the frames: decoder and device too.
        sources = [self.corpus.table_digest, self.clips.file.parent.name]
        code = [code_version(), str(torch.__version__), self._outside_network]
        return digest([self.experiment.settings() | changes, sources, code])

    @cached_property
    def _outside_network(self) -> list[str]:
        """The code of a network that is the user's own."""
        config, features = self.experiment.model, self.experiment.features
        if not is_outside(type(config)):
            return []
        with torch.random.fork_rng(devices=[]):
            built = config.build(features.width, len(self.manifest.classes), features.kind == "raw")
        return describe_code(type(config), *dict.fromkeys(map(type, built.modules())))


class Planner:
    """Reads and checks each corpus and extracts each feature set once, for all experiments."""

    def __init__(self) -> None:
        self._corpora: dict[DataConfig, tuple[Inspection, Corpus]] = {}
        self._splits: dict[tuple[DataConfig, SplitConfig], Split] = {}
        self._frames: dict[tuple[object, ...], tuple[Segments, CachedClips]] = {}

    def plan(self, experiment: Experiment) -> Plan:
        experiment = replace(experiment, data=located(experiment.data))
        data, known = experiment.data, self._corpora.get(experiment.data)
        manifest = known[1].manifest if known else read_corpus(data)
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

        inspection, corpus = self._corpora[data] = known or _inspect(manifest, data)
        if not checked:
            inspection.refuse_leaks(split)
            self._splits[data, experiment.split] = split
        features, copies = experiment.features, experiment.augment.copies
        speech_only = corpus.is_speech and experiment.windows.speech_only
        wanted = (data, features, copies, speech_only)
        if wanted not in self._frames:
            segments = inspection.segments(speech_only)
            clips = inspection.recordings.cut_as(segments.manifest).features(features, copies)
            self._frames[wanted] = segments, clips
        if experiment.features.normalisation == "speaker":
            split = replace(split, protocol=f"{split.protocol}, {SPEAKER_MEANS}")
        return Plan(experiment, corpus, split, *self._frames[wanted])


def _inspect(manifest: Manifest, data: DataConfig) -> tuple[Inspection, Corpus]:
    inspection = Inspection(manifest)
    inspection.warn_or_stop()
    keys = inspection.recordings.keys
    return inspection, Corpus(
        manifest,
        inspection.fingerprints,
        inspection.is_speech,
        data_fingerprint(manifest, keys),
        table_digest(manifest, keys),
    )
