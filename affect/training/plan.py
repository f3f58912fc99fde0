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
from affect.models.fingerprints import independence
from affect.models.ridge import RidgeConfig
from affect.scoring.priors import describe_priors, parse_priors
from affect.scoring.targets import Target
from affect.training.experiment import Experiment
from affect.training.starting_model import StartingModel
from affect.training.statistics import neutral_class

# The data, and any classes that a starting model brings.
_Source = tuple[DataConfig, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Plan:
    experiment: Experiment
    inspection: Inspection
    split: Split
    segments: SegmentTable
    # The frames of the segments.
    clips: CachedClips
    start: StartingModel | None = None

    @property
    def manifest(self) -> Manifest:
        return self.inspection.manifest

    @cached_property
    def target(self) -> Target:
        return self.experiment.loss.target(self.segments.manifest.classes)


class Planner:
    """Reads and checks each corpus and extracts each feature set once, for all experiments."""

    def __init__(self) -> None:
        self._inspections: dict[_Source, Inspection] = {}
        self._splits: dict[tuple[_Source, SplitConfig], Split] = {}
        self._frames: dict[tuple[object, ...], tuple[SegmentTable, CachedClips]] = {}

    def plan(self, experiment: Experiment) -> Plan:
        data, start = located(experiment.data), StartingModel.of(experiment)
        experiment = replace(start.settings(experiment) if start else experiment, data=data)
        source = data, start.classifier.spec.classes if start else ()
        inspection = self._inspections.get(source)
        manifest = inspection.manifest if inspection else read_corpus(data)
        manifest = start.with_its_classes(manifest) if start else manifest
        # First what needs no audio, and would otherwise fail only after the long extraction.
        checked = self._splits.get((source, experiment.split))
        split = checked or make_split(manifest, experiment.split, data.compare_rules)
        if experiment.features.normalisation == "neutral":
            neutral_class(data, manifest)
        if isinstance(experiment.model, RidgeConfig) and experiment.model.held_out == "corpora":
            several = manifest.layout == "combined"
            require(several, "model.held_out=corpora needs two data sets: give --data for each")
        experiment.loss.target(manifest.classes).encode(manifest)
        protocol = [split.protocol, *experiment.features.caveats(manifest)]
        priors = _priors_clause(experiment, manifest.classes, start)
        experiment = experiment.pinned()

        if not inspection:
            inspection = self._inspections[source] = Inspection(manifest)
            inspection.warn_or_stop()
        if not checked:
            inspection.refuse_leaks(split)
            self._splits[source, experiment.split] = split
        if start:
            shared = independence(start.folder, inspection.fingerprints)
            protocol += [f"from a model trained on {start.trained_on}", shared]
            protocol += start.classifier.spec.caveats
        speech_only = inspection.is_speech and experiment.windows.speech_only
        wanted = (experiment.features, speech_only, experiment.augment.copies)
        if (source, *wanted) not in self._frames:
            self._frames[source, *wanted] = inspection.frames(*wanted)
        split = replace(split, protocol=", ".join([*protocol, priors]))
        return Plan(experiment, inspection, split, *self._frames[source, *wanted], start)


def _priors_clause(
    experiment: Experiment, classes: tuple[str, ...], start: StartingModel | None
) -> str:
    if priors := experiment.calibration.priors:
        return describe_priors(parse_priors(priors, classes), classes)
    if start:
        spec = replace(start.classifier.spec, calibration=experiment.calibration)
        return describe_priors(spec.calibrated.priors, classes)
    balanced = experiment.balance.loss_weights and not experiment.data.compare_rules
    return "with equal priors" if balanced else "with the priors of the training loss"
