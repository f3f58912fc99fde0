"""Fit a network by gradient descent."""

from pathlib import Path
from typing import Any

from affect.models.classifier import Classifier
from affect.training.estimators.base import CHECKPOINT, EPOCHS, Estimator
from affect.training.fold import FoldData
from affect.training.hardware import Hardware, choose_hardware


class GradientDescent(Estimator):
    def hardware(self) -> Hardware:
        return choose_hardware(self.experiment)

    def cost(self, data: FoldData) -> int:
        return int(data.train_windows.length.sum()) * self.experiment.trainer.max_epochs

    def fit(self, data: FoldData, folder: Path) -> tuple[Classifier, dict[str, Any]]:
        # Imported only now, as Lightning takes seconds to load.
        from affect.training.lightning.checkpoints import Checkpoints
        from affect.training.lightning.fit import fit
        from affect.training.lightning.replay import frames_stay_on_gpu

        hardware, checkpoints = self.hardware(), Checkpoints(folder / CHECKPOINT, folder / EPOCHS)
        module = fit(data, hardware, [checkpoints], frames_stay_on_gpu(data, hardware))
        return module.classifier, {"kept_epoch": module.kept_epoch}
