"""The LightningModule that trains any of the networks."""

import math
import os
import sys
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from affect.config import require
from affect.data.windows import Indices
from affect.errors import AffectError
from affect.models.base import Network
from affect.models.classifier import average_windows
from affect.models.ridge import RidgeConfig
from affect.plugins.outside_code import is_importable
from affect.training.augment import mask_spans, vary_spectrum, vary_timing
from affect.training.batches import Batch
from affect.training.lightning.data import FoldDataModule

_WARM_UP_SHARE = 0.1
# Your own Trainer decides these, whatever the experiment says.
_TRAINERS_OWN = {f"trainer.{key}" for key in ("max_epochs", "accelerator", "devices", "precision")}


class EmotionModule(LightningModule):
    """The network that a DataModule's experiment names, with its loss and optimiser.

    Each epoch logs `train_loss` and `train_wa`, and over utterances `val_uar`, `val_wa` and
    `val_loss`. Testing logs the same three as `test_...`. After `fit`, it has the weights of
    `kept_epoch`, which the experiment's `trainer.keep` chooses. An `EarlyStopping` callback
    takes the place of its `trainer.patience`.

    Args:
        data: the DataModule that it will be fitted on. It gives the classes and normalisation.

    Example:
        module = affect.EmotionModule(data)
        pytorch_lightning.Trainer(max_epochs=30).fit(module, data)
        module.save("my-model")
    """

    def __init__(self, data: FoldDataModule) -> None:
        super().__init__()
        self.data = data.data
        self.experiment, self.target = self.data.experiment, self.data.plan.target
        self.classifier = self.data.new_classifier(self.experiment.model)
        self._require_trainable()
        self.history: list[dict[str, float]] = []
        self.kept_epoch = 0
        self._kept_weights: dict[str, Any] = {}
        self._validation_scores: dict[str, float] = {}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the present weights as a model for `affect.load` and `affect predict`.

        Args:
            folder: a new one. Under DDP, only the first process writes.

        Example:
            module.save("models/mine")
        """
        if self.global_rank == 0:
            self.data.save(self.classifier, Path(folder).expanduser())

    def setup(self, stage: str) -> None:
        loaders = getattr(self.trainer, "datamodule", None)
        require(
            loaders is None or getattr(loaders, "data", None) is self.data,
            "an EmotionModule runs on the DataModule that it was made from. To score other data, "
            "save the model and call affect.evaluate.",
        )

    def on_train_start(self) -> None:
        # Loss and accuracy, summed over the steps. A CUDA graph cannot hold a MeanMetric's update.
        self._totals, self._steps = torch.zeros(2, device=self.device), 0
        settings = self.experiment.flat().items()
        for logger in self.loggers:
            logger.log_hyperparams({k: value for k, value in settings if k not in _TRAINERS_OWN})

    def on_train_batch_start(self, batch: Any, batch_index: int) -> None:
        self._steps += 1
        # Scores belong to the weights that they were measured on.
        self._validation_scores = {}

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        augment = self.experiment.augment
        frames, lengths = vary_timing(batch.frames, batch.lengths, augment)
        if self.experiment.features.kind == "mel":
            frames = vary_spectrum(frames, augment)
        frames = mask_spans(self.classifier.normalise(frames), lengths, augment)
        outputs = self.classifier.network(frames, lengths).float()
        # Eq. 5. torch's own `weight=` would also divide by the batch's summed weights.
        loss = (batch.weights * self.target.loss(outputs, batch.targets)).mean()
        self._totals += torch.stack([loss.detach(), self.target.accuracy(outputs, batch.targets)])
        return loss

    def on_validation_epoch_start(self) -> None:
        self._start_scoring(self.data.fold.validation)

    def on_test_epoch_start(self) -> None:
        self._start_scoring(self.data.fold.test)

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        outputs = self.classifier(batch.frames, batch.lengths).float()
        self._by_window[batch.windows] = self.target.activate(outputs)

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            self._validation_scores = self._log_scores("val", self.data.fold.validation)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test", self.data.fold.test)

    def on_train_epoch_end(self) -> None:
        if not self._steps:  # resumed from a checkpoint at the end of this epoch
            return self._end_epoch({})
        means = self.trainer.strategy.reduce(self._totals / self._steps)
        epoch = dict(zip(("train_loss", "train_wa"), means.tolist(), strict=True))
        self._totals.zero_()
        self._steps = 0
        if not math.isfinite(epoch["train_loss"]):
            raise AffectError("the training loss is no longer finite: lower trainer.learning_rate")
        self.log_dict(epoch, sync_dist=True)
        self._end_epoch(epoch)

    def on_train_end(self) -> None:
        self.classifier.load_state_dict(self._kept_weights)

    def _require_trainable(self) -> None:
        model, network = self.experiment.model, self.classifier.network
        require(
            not isinstance(model, RidgeConfig),
            "a ridge head is solved by affect.train, not fitted by a Trainer. For a head that is, "
            "add the override model.kind=linear.",
        )
        require(
            isinstance(network, Network), f"{type(network).__name__} must extend affect.Network"
        )
        if self.experiment.trainer.devices > 1:
            classes = map(type, (model, self.experiment.features, *network.modules()))
            require(
                not hasattr(sys, "ps1") and all(map(is_importable, classes)),
                "trainer.devices above 1 starts new processes, so it needs a script or a package "
                "with your classes at its top level. In a notebook, set trainer.devices=1.",
            )

    def _end_epoch(self, training_scores: dict[str, float]) -> None:
        """Keep its weights if they are the best so far, and stop if patience has run out."""
        self.history.append(training_scores | self._validation_scores)
        settings, epochs, best = self.experiment.trainer, len(self.history), self._best_epoch()
        if settings.keep == "last" or best == epochs:
            weights = self.classifier.state_dict().items()
            self.kept_epoch, self._kept_weights = epochs, {k: part.clone() for k, part in weights}
        stalled = settings.patience is not None and epochs - best >= settings.patience
        if stalled and self._validation_scores and not self.trainer.early_stopping_callback:
            self.trainer.should_stop = True

    def _start_scoring(self, utterances: Indices) -> None:
        self._windows = self.data.cut(self.data.plan.segments.rows(utterances))
        shape = (len(self._windows), len(self.target.columns))
        self._by_window = torch.full(shape, -math.inf, device=self.device)

    def _log_scores(self, part: str, utterances: Indices) -> dict[str, float]:
        # Each process filled in its own windows, so the maximum has each window exactly once.
        by_window = self.trainer.strategy.reduce(self._by_window.clone(), reduce_op="max").cpu()
        by_segment = average_windows(by_window, self._windows.clip)
        by_utterance = torch.from_numpy(self.data.plan.segments.average(by_segment, utterances))
        labels = torch.from_numpy(self.data.plan.manifest.targets()[utterances])
        # With `limit_val_batches`, only the utterances count whose windows have all been scored.
        whole = ~by_utterance.isneginf().any(dim=1)
        scores = self.target.curves(part, by_utterance[whole], labels[whole]) if whole.any() else {}
        self.log_dict(scores, sync_dist=True)
        return scores

    def _best_epoch(self) -> int:
        """Counted from 1. Of equals it is the first, and without validation the last."""
        validated = {n: epoch for n, epoch in enumerate(self.history, 1) if "val_loss" in epoch}
        merits = {number: self.target.merit(epoch) for number, epoch in validated.items()}
        return max(merits, key=merits.__getitem__, default=len(self.history))

    def configure_optimizers(self) -> OptimizerLRScheduler:
        settings = self.experiment.trainer
        # With no weight decay this is the papers' Adam.
        optimizer = torch.optim.AdamW(
            self.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        if settings.schedule == "constant":
            return optimizer
        steps = self.trainer.estimated_stepping_batches

        def warm_up_then_cosine(step: int) -> float:
            rise = (step + 1) / (_WARM_UP_SHARE * steps)
            return min(rise, (1 + math.cos(math.pi * step / steps)) / 2)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, warm_up_then_cosine)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    # Part of the state dict, which is what comes back from DDP's processes and from a checkpoint.
    def get_extra_state(self) -> tuple[Any, ...]:
        return self.history, self.kept_epoch, self._kept_weights, self._validation_scores

    def set_extra_state(self, state: tuple[Any, ...]) -> None:
        self.history, self.kept_epoch, self._kept_weights, self._validation_scores = state
