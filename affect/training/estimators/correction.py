"""Move a saved ridge head just far enough to agree with a few labels.

It is logistic regression on the model's own answers, with an L2 penalty on the change of the
weights.
"""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional

from affect.data.windows import batch_by_length
from affect.models.base import mean_frame
from affect.models.classifier import Classifier
from affect.models.ridge import Ridge, RidgeConfig
from affect.scoring.targets import Target
from affect.training.estimators.ridge import RidgeSolver
from affect.training.fold import FoldData
from affect.training.starting_model import StartingModel

# Chosen with 50 labels from each of the shipped model's corpora, for a head that left it out.
_PENALTY = 0.03
_MOST_STEPS = 100
_MOST_KEPT = 0.3


class Correction(RidgeSolver):
    def fit(self, data: FoldData, folder: Path) -> tuple[Classifier, dict[str, Any]]:
        classifier = deepcopy(cast(StartingModel, data.plan.start).classifier)
        features, calibration = self.experiment.features, self.experiment.calibration
        classifier.spec = replace(classifier.spec, features=features, calibration=calibration)
        output = cast(Ridge, classifier.network).output.requires_grad_(False)
        inputs, targets, weights = _training_rows(classifier, data)
        calibrated = classifier.spec.calibrated
        priors = torch.from_numpy(calibrated.priors).log() + torch.from_numpy(calibrated.shift)
        answers = output(inputs) + priors.float()
        targets = _keeping_absent_classes(targets, data.plan.target.activate(answers))

        penalty = cast(RidgeConfig, self.experiment.model).penalty or _PENALTY
        with_bias = functional.pad(inputs, (0, 1), value=1)
        change = _least_change(data.plan.target, answers, with_bias, targets, weights / penalty)
        output.weight.add_(change[:-1].T)
        output.bias.add_(change[-1])
        return classifier, {}


def _training_rows(classifier: Classifier, data: FoldData) -> tuple[Tensor, ...]:
    """For each window: what the output layer takes, its target and its weight."""
    batches, head, rows = data.batches(data.train_rows), cast(Ridge, classifier.network), []
    for chosen in batch_by_length(batches.windows.length, data.experiment.trainer.batch_size):
        batch = batches[chosen]
        means = mean_frame(classifier.normalise(batch.frames), batch.lengths)
        rows.append((head.kernel_features(means), batch.targets, batch.weights))
    return tuple(map(torch.cat, zip(*rows, strict=True)))


def _keeping_absent_classes(targets: Tensor, probabilities: Tensor) -> Tensor:
    """Classes that no row has keep their probability, short of winning. Or they would be lost."""
    absent = probabilities * (targets.sum(dim=0) == 0)
    absent *= (_MOST_KEPT / absent.sum(dim=1, keepdim=True)).clamp_max(1)
    return absent + targets * (1 - absent.sum(dim=1, keepdim=True))


def _least_change(
    target: Target, logits: Tensor, inputs: Tensor, encoded: Tensor, weights: Tensor
) -> Tensor:
    """(inputs, classes): the minimum of the weighted loss plus half its own squared norm."""
    change = torch.zeros(inputs.shape[1], logits.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=_MOST_STEPS, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = weights @ target.loss(logits + inputs @ change, encoded) + change.square().sum() / 2
        loss.backward()
        return loss

    optimizer.step(objective)
    return change.detach()
