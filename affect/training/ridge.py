"""Fit the ridge head: one pass over the batches gathers its equations, which are then solved.

The sums are kept apart for groups of training speakers. Leaving a group's out gives the model that
never heard them, so the penalty and the calibration are chosen on unheard speakers, and yet every
speaker is trained on in the end.
"""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from affect.config import require
from affect.data.splits import inner_parts
from affect.data.windows import Indices, Windows, batch_by_length
from affect.models import NetworkConfig
from affect.models.base import mean_frame
from affect.models.classifier import gather
from affect.models.ridge import Ridge, RidgeConfig
from affect.scoring.metrics import score
from affect.training.batches import Batch
from affect.training.lightning.data import SpeechDataModule
from affect.training.lightning.module import EmotionModule

PENALTIES = (0.03, 0.1, 0.3, 1.0)
_INNER_PARTS = 5
# More validation clips than this change neither choice, and each part costs a solution.
_ENOUGH_CLIPS = 1000
# Keeps the landmarks' kernel invertible when some of them are alike.
_JITTER = 1e-3
_SCALES = torch.logspace(-1, 3, 201)


class _Validated(NamedTuple):
    outputs: Tensor  # (penalties, windows, classes)
    targets: Tensor
    weights: Tensor


class RidgeModule(EmotionModule):
    def __init__(self, data: SpeechDataModule, network: NetworkConfig) -> None:
        config, windows = cast(RidgeConfig, network), data.train_windows
        # Oversampling repeats windows, and a landmark need be there only once.
        distinct = np.unique(windows.start, return_index=True)[1]
        # The seed draws the landmarks. If all or none are taken, it must not move the rounding.
        self._drawn = 0 < config.landmarks < len(distinct)
        seed = data.experiment.seed if self._drawn else 0
        chosen = np.random.default_rng(seed).permutation(np.sort(distinct))
        chosen = chosen[: config.landmarks]
        super().__init__(data, replace(config, landmarks=len(chosen)))
        self.automatic_optimization = False
        self._data, self._penalties = data, (config.penalty,) if config.penalty else PENALTIES
        self._invariance = config.invariance
        self._parts, self._part_of_clip = _validation_parts(data)
        size = data.experiment.trainer.batch_size
        for start in range(0, len(chosen), size):
            means = self._means(*gather(data.clips.frames, windows[chosen[start : start + size]]))
            self._head.landmarks[start : start + size] = means

    @property
    def _head(self) -> Ridge:
        return cast(Ridge, self.classifier.network)

    def configure_optimizers(self) -> None:
        return None

    def on_train_start(self) -> None:
        landmarks, (classes, width) = self._head.landmarks, self._head.output.weight.shape
        self._root: Tensor | None = None
        if len(landmarks):
            self._root = _cholesky(self._head.describe(landmarks.float()), _JITTER)
        # Per part, and last for the rest: the products of [inputs, 1, targets] with themselves.
        size = width + 1 + classes
        self._sums = torch.zeros(len(self._parts) + 1, size, size, device=self.device)

    @torch.no_grad()
    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        inputs = functional.pad(self._inputs(batch.frames, batch.lengths), (0, 1), value=1)
        rows = torch.cat([inputs, batch.targets], dim=1) * batch.weights.sqrt()[:, None]
        clips = self._data.train_windows.clip[batch.windows.cpu().numpy()]
        self._add(rows, self._data.train_rows[clips])
        return rows.new_zeros(())

    @torch.no_grad()
    def on_train_epoch_end(self) -> None:
        sums = self._sums = self.trainer.strategy.reduce(self._sums, reduce_op="sum")
        if self._invariance:
            self._add_differences()
        total = sums.sum(dim=0)
        each = [self._validate(total - sums[n], rows) for n, rows in enumerate(self._parts)]
        outputs = torch.cat([part.outputs for part in each], dim=1)
        targets, weights = (torch.cat(column) for column in list(zip(*each, strict=True))[1:])
        tried = [calibrate(one, targets, weights) for one in outputs]
        best = min(range(len(tried)), key=lambda number: tried[number][1])
        scale, (weight, bias) = tried[best][0], self._solve(total, self._penalties[best])
        self._head.output.weight.copy_(scale * weight)
        self._head.output.bias.copy_(scale * bias)

        scores = score((scale * outputs[best]).softmax(dim=1), targets.argmax(dim=1))
        chosen = {"penalty": self._penalties[best], "temperature": 1 / scale}
        if self._drawn:
            chosen["landmarks_drawn"] = len(self._head.landmarks)
        self.history = [
            {"val_uar": scores.uar, "val_wa": scores.wa, "val_loss": scores.loss} | chosen
        ]
        self.kept_epoch, self._kept_weights = 1, self.classifier.state_dict()
        del self._sums, self._root

    def _means(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return mean_frame(
            self.classifier.normalise(frames.to(self.device)), lengths.to(self.device)
        )

    def _inputs(self, frames: Tensor, lengths: Tensor) -> Tensor:
        inputs = self._head.describe(self._means(frames, lengths))
        if self._root is None:
            return inputs
        # Nystrom's features: their plain ridge regression is the kernel's.
        return torch.linalg.solve_triangular(self._root.T, inputs, upper=True, left=False)

    def _add(self, equations: Tensor, rows: Indices) -> None:
        parts = self._part_of_clip[rows % len(self._part_of_clip)]
        for part in np.unique(parts):
            own = equations[torch.from_numpy(parts == part)]
            self._sums[part].addmm_(own.T, own)

    def _add_differences(self) -> None:
        """Equations that ask for no output from what sets a clip's copies apart."""
        clips, train = self._data.clips, self._data.fold.train
        for batch in batch_by_length(clips.lengths[train], self.experiment.trainer.batch_size):
            rows = self._data.with_copies(train[batch])
            whole = Windows(rows, clips.offsets[rows], clips.lengths[rows])
            inputs = self._inputs(*gather(clips.frames, whole)).unflatten(0, (-1, len(batch)))
            differences = (inputs - inputs.mean(dim=0)).flatten(0, 1) * self._invariance**0.5
            self._add(functional.pad(differences, (0, self._sums.shape[1] - inputs.shape[2])), rows)

    def _solve(self, sums: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
        """The output layer's weight and bias."""
        size = self._head.output.in_features + 1
        solution = torch.cholesky_solve(sums[:size, size:], _cholesky(sums[:size, :size], penalty))
        weight = solution[:-1]
        if self._root is not None:
            weight = torch.linalg.solve_triangular(self._root.T, weight, upper=True)
        return weight.T, solution[-1]

    def _validate(self, sums: Tensor, rows: Indices) -> _Validated:
        layers = [self._solve(sums, penalty) for penalty in self._penalties]
        batches, outputs = self._data.batches(rows), []
        order = batch_by_length(batches.windows.length, self.experiment.trainer.batch_size)
        for batch in map(batches.__getitem__, order):
            inputs = self._head.describe(self._means(batch.frames, batch.lengths))
            outputs.append(
                torch.stack([functional.linear(inputs, *layer) for layer in layers]).cpu()
            )
        known = (
            torch.from_numpy(a[np.concatenate(order)]) for a in (batches.targets, batches.weights)
        )
        return _Validated(torch.cat(outputs, dim=1), *known)


def calibrate(outputs: Tensor, targets: Tensor, weights: Tensor) -> tuple[float, float]:
    """The factor that makes the best logits of `outputs`, and the cross-entropy that is left."""
    # As in Platt (1999): n right answers out of n do not make the next one certain.
    doubt = 1 / (len(targets) + 2)

    def loss(step: int) -> float:
        logits = _SCALES[step] * outputs
        each = functional.cross_entropy(logits, targets, reduction="none", label_smoothing=doubt)
        return (each @ weights / weights.sum()).item()

    # The loss is convex in the factor, so the best is the first that the next does not beat.
    best = bisect_left(range(len(_SCALES) - 1), True, key=lambda step: loss(step) <= loss(step + 1))
    return _SCALES[best].item(), loss(best)


def _cholesky(matrix: Tensor, diagonal: float) -> Tensor:
    shifted = matrix.clone()
    shifted.diagonal().add_(diagonal)
    root, failed = torch.linalg.cholesky_ex(shifted)
    require(
        not failed, f"the head cannot be solved with a penalty of {diagonal:g}: raise model.penalty"
    )
    return root


def _validation_parts(data: SpeechDataModule) -> tuple[list[Indices], Indices]:
    """The rows of each part, and each clip's part. The last number is for the rest."""
    fold, parts = data.fold, [data.fold.validation]
    number = np.ones(len(data.manifest), np.int64)
    if not len(fold.validation):
        dealt = inner_parts(data.manifest, fold.train, _INNER_PARTS)
        count = min(np.bincount(dealt).cumsum().searchsorted(_ENOUGH_CLIPS), dealt.max()) + 1
        number[fold.train] = dealt.clip(max=count)
        parts = [data.with_copies(fold.train[dealt == part]) for part in range(count)]
    return parts, number
