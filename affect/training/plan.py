"""Everything about a run that can be checked or shared before any network is trained."""

from dataclasses import dataclass, replace
from functools import cached_property

from affect.config import require
from affect.data.loading import DataConfig, located, read_corpus
from affect.data.manifest import Manifest
from affect.data.segments import SegmentTable
from affect.data.splits import Split, SplitConfig, make_split
from affect.features.cache import CachedClips
from affect.features.inspection import Inspection
from affect.models.ridge import RidgeConfig
from affect.scoring.priors import EQUAL, describe_priors, parse_priors
from affect.scoring.targets import Target
from affect.training.experiment import Experiment
from affect.training.statistics import neutral_class


@dataclass(frozen=True, eq=False)
class Plan:
    experiment: Experiment
    inspection: Inspection
    split: Split
    segments: SegmentTable
    # The frames of the segments.
    clips: CachedClips

    @property
    def manifest(self) -> Manifest:
        return self.inspection.manifest

    @cached_property
    def target(self) -> Target:
        return self.experiment.loss.target(self.segments.manifest.classes)


class Planner:
    """Reads and checks each corpus and extracts each feature set once, for all experiments."""

    def __init__(self) -> None:
        self._inspections: dict[DataConfig, Inspection] = {}
        self._splits: dict[tuple[DataConfig, SplitConfig], Split] = {}
        self._frames: dict[tuple[object, ...], tuple[SegmentTable, CachedClips]] = {}

    def plan(self, experiment: Experiment) -> Plan:
        experiment = replace(experiment, data=located(experiment.data))
        data, inspection = experiment.data, self._inspections.get(experiment.data)
        manifest = inspection.manifest if inspection else read_corpus(data)
        # First what needs no audio, and would otherwise fail only after the long extraction.
        checked = self._splits.get((data, experiment.split))
        split = checked or make_split(manifest, experiment.split, data.compare_rules)
        if experiment.features.normalisation == "neutral":
            neutral_class(data, manifest)
        if isinstance(experiment.model, RidgeConfig) and experiment.model.held_out == "corpora":
            several = manifest.layout == "combined"
            require(several, "model.held_out=corpora needs two data sets: give --data for each")
        experiment.loss.target(manifest.classes).encode(manifest)
        caveats = experiment.features.caveats(manifest)
        protocol = [split.protocol, *caveats, _priors_clause(experiment, manifest.classes)]
        experiment = experiment.pinned()

        if not inspection:
            inspection = self._inspections[data] = Inspection(manifest)
            inspection.warn_or_stop()
        if not checked:
            inspection.refuse_leaks(split)
            self._splits[data, experiment.split] = split
        speech_only = inspection.is_speech and experiment.windows.speech_only
        wanted = (experiment.features, speech_only, experiment.augment.copies)
        if (data, *wanted) not in self._frames:
            self._frames[data, *wanted] = inspection.frames(*wanted)
        split = replace(split, protocol=", ".join(protocol))
        return Plan(experiment, inspection, split, *self._frames[data, *wanted])


def _priors_clause(experiment: Experiment, classes: tuple[str, ...]) -> str:
    balanced = experiment.balance.loss_weights and not experiment.data.compare_rules
    if not (experiment.calibration.priors or balanced):
        return "with the priors of the training loss"
    return describe_priors(parse_priors(experiment.calibration.priors or EQUAL, classes), classes)
