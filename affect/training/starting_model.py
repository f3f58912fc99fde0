"""The saved model that `model.start_from` names, and what an experiment takes over from it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from affect.config import require
from affect.data.combine import spelt_as
from affect.data.manifest import Manifest
from affect.features import Pretrained
from affect.models.calibration import CalibrationConfig
from affect.models.classifier import Classifier
from affect.models.folder import SHIPPED, load_model, locate_model, model_inside
from affect.models.ridge import RidgeConfig
from affect.training.experiment import Experiment


@dataclass(frozen=True, eq=False)
class StartingModel:
    folder: Path
    classifier: Classifier

    @classmethod
    def of(cls, experiment: Experiment) -> Self | None:
        if not (isinstance(experiment.model, RidgeConfig) and experiment.model.start_from):
            return None
        folder = model_inside(locate_model(experiment.model.start_from)).absolute()
        classifier = load_model(folder)
        kind = classifier.spec.network.kind
        require(kind == "ridge", f"model.start_from takes a ridge head, and {folder} has a {kind}")
        return cls(folder, classifier)

    @property
    def trained_on(self) -> str:
        return self.classifier.spec.trained_on or "other data"

    def settings(self, experiment: Experiment) -> Experiment:
        """With this model's features and windows, and the calibration settings that are not set."""
        spec, given = self.classifier.spec, experiment.features
        require(
            given.on("auto", "auto") in (Pretrained(), spec.features.on("auto", "auto")),
            "with model.start_from, the features are that model's: leave features.* as they are",
        )
        unset, calibration = asdict(CalibrationConfig()), asdict(experiment.calibration)
        chosen = {key: value for key, value in calibration.items() if value != unset[key]}
        name = "shipped" if self.folder == SHIPPED else str(self.folder)
        return replace(
            experiment,
            features=spec.features.on(*given.hardware),
            windows=spec.windows,
            model=replace(experiment.model, start_from=name),  # type: ignore[call-arg]
            calibration=replace(spec.calibration, **chosen),
        )

    def with_its_classes(self, manifest: Manifest) -> Manifest:
        """Also those that the data has no clip of, so that they are kept."""
        classes = self.classifier.spec.classes
        manifest = spelt_as(manifest, classes)
        unknown = ", ".join(name for name in manifest.classes if name not in classes)
        require(
            not unknown,
            f"model.start_from knows {', '.join(classes)}, but {manifest.name} also has {unknown}. "
            "Match them with data.rename, leave them out with data.classes, or train 'whisper'.",
        )
        return replace(manifest, classes=classes)
