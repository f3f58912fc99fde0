"""Fit the ridge head: one pass over the windows sums its normal equations, which are then solved.

The sums are kept apart for inner folds of the training speakers. Leaving one's out gives the model
that was not trained on them, so the penalty and the calibration are chosen on held-out speakers,
and yet every speaker is trained on in the end. Whole corpora can take the folds' place.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from affect.config import require
from affect.data.splits import inner_parts
from affect.data.windows import Indices, Windows, batch_by_length
from affect.models.base import mean_frame
from affect.models.classifier import Classifier, gather
from affect.models.ridge import Ridge, RidgeConfig
from affect.training.batches import Batch, WindowBatches
from affect.training.estimators.base import Estimator
from affect.training.fold import FoldData
from affect.training.hardware import Hardware, choose_hardware
from affect.training.statistics import neutral_class

PENALTIES = (0.03, 0.1, 0.3, 1.0)
# What may be added to an output that `neutral_weight` has narrowed, so that it wins its share.
_LIFTS = np.linspace(0, 0.3, 31).tolist()
_INNER_PARTS = 5
# More validation clips than this change neither choice, and each part costs a solution.
_ENOUGH_CLIPS = 1000
# Keeps the landmarks' kernel invertible when some of them are alike.
_JITTER = 1e-3


class RidgeSolver(Estimator):
    def hardware(self) -> Hardware:
        """One device, and fp32: the equations cannot be solved in 16 bits."""
        trainer = replace(self.experiment.trainer, devices=1, precision="32")
        return choose_hardware(replace(self.experiment, trainer=trainer))

    def cost(self, data: FoldData) -> int:
        frames = int(data.train_windows.length.sum())
        inputs = cast(RidgeConfig, self.experiment.model).landmarks or data.clips.width
        return frames * min(inputs, frames) // 10

    @torch.no_grad()
    def fit(self, data: FoldData, folder: Path) -> tuple[Classifier, dict[str, Any]]:
        config, windows = cast(RidgeConfig, self.experiment.model), data.train_windows
        # Oversampling repeats windows, and a landmark need be there only once.
        distinct = np.sort(np.unique(windows.start, return_index=True)[1])
        # The seed draws the landmarks. If all or none are taken, it must not move the rounding.
        drawn = 0 < config.landmarks < len(distinct)
        random = np.random.default_rng(self.experiment.seed if drawn else 0)
        landmarks = windows[random.permutation(distinct)[: config.landmarks]]
        classifier = data.new_classifier(replace(config, landmarks=len(landmarks)))

        equations = _NormalEquations(data, classifier.to(self.hardware().accelerator), landmarks)
        equations.add_training_windows()
        if config.invariance:
            equations.add_invariance(config.invariance)
        solved = equations.solve((config.penalty,) if config.penalty else PENALTIES)
        if drawn:
            solved["landmarks_drawn"] = len(landmarks)
        return classifier, {"solved": solved}


class _NormalEquations:
    def __init__(self, data: FoldData, classifier: Classifier, landmarks: Windows) -> None:
        self._data, self._classifier, self._device = data, classifier, classifier.mean.device
        self._head = head = cast(Ridge, classifier.network)
        self._batch_size = size = data.experiment.trainer.batch_size
        for start in range(0, len(landmarks), size):
            some = landmarks[np.arange(start, min(start + size, len(landmarks)))]
            head.landmarks[start : start + size] = self._means(*gather(data.clips.frames, some))
        # The Cholesky factor of the landmarks' kernel. A linear head has none.
        self._root: Tensor | None = None
        if len(landmarks):
            self._root = _cholesky(head.kernel_features(head.landmarks.float()), _JITTER)
        self._output_factors = _output_factors(data).to(self._device)
        self._parts, self._part_of_row = _validation_parts(data)
        # Per part, and last for the rest: the products of [inputs, 1, targets] with themselves.
        side = head.output.in_features + 1 + head.output.out_features
        self._sums = torch.zeros(len(self._parts) + 1, side, side, device=self._device)

    def add_training_windows(self) -> None:
        batches = self._data.batches(self._data.train_rows)
        for batch in self._in_turn(batches):
            inputs = functional.pad(self._inputs(batch.frames, batch.lengths), (0, 1), value=1)
            equations = torch.cat([inputs, batch.targets.to(self._device)], dim=1)
            rows = self._data.train_rows[batches.windows.clip[batch.windows.numpy()]]
            self._add(equations * batch.weights.to(self._device).sqrt()[:, None], rows)

    def add_invariance(self, strength: float) -> None:
        """The invariance penalty: outputs for a clip's augmented copies should agree."""
        clips, train = self._data.clips, self._data.train
        for batch in batch_by_length(clips.lengths[train], self._batch_size):
            rows = self._data.with_copies(train[batch])
            whole = Windows(rows, clips.offsets[rows], clips.lengths[rows])
            inputs = self._inputs(*gather(clips.frames, whole)).unflatten(0, (-1, len(batch)))
            differences = (inputs - inputs.mean(dim=0)).flatten(0, 1) * strength**0.5
            self._add(functional.pad(differences, (0, self._sums.shape[1] - inputs.shape[2])), rows)

    def solve(self, penalties: tuple[float, ...]) -> dict[str, float]:
        """Set the head's weights. Returns what was chosen, and its validation scores."""
        target, total = self._data.plan.target, self._sums.sum(dim=0)
        held_out = []  # for each batch: outputs (windows, penalties, classes), targets, weights
        for sums, rows in zip(self._sums, self._parts, strict=False):
            layers = [self._layer(total - sums, penalty) for penalty in penalties]
            batches = self._data.batches(rows)
            # Each held-out corpus is one example of new data, however much it weighs in training.
            whole = float(batches.weights.sum()) if _holds_out_corpora(self._data) else 1
            for batch in self._in_turn(batches):
                inputs = self._head.kernel_features(self._means(batch.frames, batch.lengths))
                outputs = torch.stack([functional.linear(inputs, *one) for one in layers], dim=1)
                held_out.append((outputs.cpu(), batch.targets, batch.weights / whole))
        outputs, targets, weights = map(torch.cat, zip(*held_out, strict=True))

        narrowed = (self._output_factors < 1).cpu()
        lifts = [lift * narrowed for lift in (_LIFTS if narrowed.any() else [0])]
        choices = list(product(range(len(penalties)), lifts))
        tried = [target.calibrate(outputs[:, n] + lift, targets, weights) for n, lift in choices]
        (scale, _), (best, lift) = min(zip(tried, choices, strict=True), key=lambda one: one[0][1])
        weight, bias = self._layer(total, penalties[best])
        self._head.output.weight.copy_(scale * weight)
        self._head.output.bias.copy_(scale * (bias + lift.to(self._device)))
        probabilities = target.activate(scale * (outputs[:, best] + lift))
        scores = target.curves("val", probabilities, targets.argmax(1))
        return scores | {"penalty": penalties[best], "temperature": 1 / scale}

    def _in_turn(self, batches: WindowBatches) -> Iterator[Batch]:
        return map(batches.__getitem__, batch_by_length(batches.windows.length, self._batch_size))

    def _means(self, frames: Tensor, lengths: Tensor) -> Tensor:
        normalised = self._classifier.normalise(frames.to(self._device))
        return mean_frame(normalised, lengths.to(self._device))

    def _inputs(self, frames: Tensor, lengths: Tensor) -> Tensor:
        inputs = self._head.kernel_features(self._means(frames, lengths))
        if self._root is None:
            return inputs
        # Nystrom's features: their plain ridge regression is the kernel's.
        return torch.linalg.solve_triangular(self._root.T, inputs, upper=True, left=False)

    def _add(self, equations: Tensor, rows: Indices) -> None:
        parts = self._part_of_row[rows % len(self._part_of_row)]
        for part in np.unique(parts):
            own = equations[torch.from_numpy(parts == part)]
            self._sums[part].addmm_(own.T, own)

    def _layer(self, sums: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
        """The output layer's weight and bias."""
        size = self._head.output.in_features + 1
        solution = torch.cholesky_solve(sums[:size, size:], _cholesky(sums[:size, :size], penalty))
        weight = solution[:-1]
        if self._root is not None:
            weight = torch.linalg.solve_triangular(self._root.T, weight, upper=True)
        # The last of the inputs is 1, so its row has the weights' sum and the targets' sums.
        means = sums[size - 1, size:] / sums[size - 1, size - 1]
        factors = self._output_factors
        return (weight * factors).T, solution[-1] * factors + means * (1 - factors)


def _cholesky(matrix: Tensor, diagonal: float) -> Tensor:
    shifted = matrix.clone()
    shifted.diagonal().add_(diagonal)
    root, failed = torch.linalg.cholesky_ex(shifted)
    require(
        not failed, f"the head cannot be solved with a penalty of {diagonal:g}: raise model.penalty"
    )
    return root


def _output_factors(data: FoldData) -> Tensor:
    factors, experiment = torch.ones(len(data.manifest.classes)), data.experiment
    if (weight := cast(RidgeConfig, experiment.model).neutral_weight) < 1:
        factors[neutral_class(experiment.data, data.manifest, "model.neutral_weight")] = weight
    return factors


def _holds_out_corpora(data: FoldData) -> bool:
    return cast(RidgeConfig, data.experiment.model).held_out == "corpora"


def _validation_parts(data: FoldData) -> tuple[list[Indices], Indices]:
    """The rows of each part, and each row's part. The last number is for the rest."""
    if _holds_out_corpora(data):
        return _corpus_parts(data)
    parts, number = [data.validation], np.ones(len(data.manifest), np.int64)
    if not len(data.validation):
        inner = inner_parts(data.manifest, data.train, _INNER_PARTS)
        count = min(np.bincount(inner).cumsum().searchsorted(_ENOUGH_CLIPS), inner.max()) + 1
        number[data.train] = inner.clip(max=count)
        parts = [data.with_copies(data.train[inner == part]) for part in range(count)]
    return parts, number


def _corpus_parts(data: FoldData) -> tuple[list[Indices], Indices]:
    """Each corpus as it was recorded. Its copies are left out with it, but not scored."""
    names, number = np.unique(data.manifest.column("corpus")[data.train], return_inverse=True)
    require(len(names) > 1, f"model.held_out=corpora, but fold {data.fold.name} trains on one")
    of_row = np.full(len(data.manifest), len(names))
    of_row[data.train] = number
    return [data.train[number == part] for part in range(len(names))], of_row
