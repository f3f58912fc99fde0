"""The LightningModule that trains any of the networks."""

import math
from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional

from affect.errors import AffectError
from affect.models import NetworkConfig
from affect.models.classifier import Classifier, ModelSpec, average_windows
from affect.scoring.metrics import score
from affect.training.augment import mask_spans, vary_spectrum, vary_timing
from affect.training.batches import Batch
from affect.training.experiment import LossConfig
from affect.training.lightning.data import SpeechDataModule

Epoch = dict[str, float]

_WARM_UP_SHARE = 0.1


def window_loss(logits: Tensor, targets: Tensor, weights: Tensor, config: LossConfig) -> Tensor:
    if config.objective == "regression":
        losses = (logits.softmax(dim=1) - targets).square().sum(dim=1)
    else:
        smoothing = config.label_smoothing
        losses = functional.cross_entropy(  # eq. 4
            logits, targets, reduction="none", label_smoothing=smoothing
        )
    # Eq. 5. torch's own `weight=` would also divide by the batch's summed weights.
    return (weights * losses).mean()


class EmotionModule(LightningModule):
    """After `fit`, the classifier has the weights of `kept_epoch`."""

    def __init__(self, data: SpeechDataModule, network: NetworkConfig) -> None:
        super().__init__()
        self.experiment = experiment = data.experiment
        self.classifier = Classifier(
            ModelSpec(data.manifest.classes, experiment.features, experiment.windows, network)
        )
        mean, deviation = data.statistics()
        self.classifier.mean.copy_(mean)
        self.classifier.deviation.copy_(deviation)

        self.history: list[Epoch] = []
        self.kept_epoch = 0
        self._kept_weights: dict[str, Any] = {}
        self._validation_clip = torch.from_numpy(data.validation_batches.windows.clip)
        self._validation_labels = torch.from_numpy(data.labels[data.fold.validation])

    def on_train_start(self) -> None:
        # Loss and accuracy, summed over the steps. A CUDA graph cannot hold a MeanMetric's update.
        self._totals = torch.zeros(2, device=self.device)

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        augment = self.experiment.augment
        frames, lengths = vary_timing(batch.frames, batch.lengths, augment)
        if self.experiment.features.kind == "mel":
            frames = vary_spectrum(frames, augment)
        frames = mask_spans(self.classifier.normalise(frames), lengths, augment)
        logits = self.classifier.network(frames, lengths).float()
        loss = window_loss(logits, batch.targets, batch.weights, self.experiment.loss)
        right = logits.argmax(dim=1) == batch.targets.argmax(dim=1)
        self._totals += torch.stack([loss.detach(), right.float().mean()])
        return loss

    def on_validation_epoch_start(self) -> None:
        shape = (len(self._validation_clip), len(self.classifier.spec.classes))
        self._window_probabilities = torch.zeros(shape, device=self.device)

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        logits = self.classifier(batch.frames, batch.lengths).float()
        self._window_probabilities[batch.windows] = logits.softmax(dim=1)

    def on_train_epoch_end(self) -> None:
        means = self.trainer.strategy.reduce(self._totals / self.trainer.num_training_batches)
        epoch = dict(zip(("train_loss", "train_wa"), means.tolist(), strict=True))
        self._totals.zero_()
        if not math.isfinite(epoch["train_loss"]):
            raise AffectError("the training loss is no longer finite: lower trainer.learning_rate")
        validated = len(self._validation_labels) > 0
        self.history.append(epoch | self._validation_scores() if validated else epoch)

        settings, epochs = self.experiment.trainer, len(self.history)
        best = self._best_epoch() if validated else epochs
        if settings.keep == "last" or best == epochs:
            weights = self.classifier.state_dict().items()
            self.kept_epoch, self._kept_weights = epochs, {k: part.clone() for k, part in weights}
        if settings.patience is not None and epochs - best >= settings.patience:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        self.classifier.load_state_dict(self._kept_weights)

    def _validation_scores(self) -> Epoch:
        # Each process filled in its own windows, so the maximum has each window exactly once.
        windows = self.trainer.strategy.reduce(self._window_probabilities.clone(), reduce_op="max")
        labels = self._validation_labels
        scores = score(average_windows(windows.cpu(), self._validation_clip, len(labels)), labels)
        return {"val_uar": scores.uar, "val_wa": scores.wa, "val_loss": scores.loss}

    def _best_epoch(self) -> int:
        """Counted from 1: the highest validation UAR and, of equals, the lowest loss."""
        merits = [(epoch["val_uar"], -epoch["val_loss"]) for epoch in self.history]
        return merits.index(max(merits)) + 1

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
        return self.history, self.kept_epoch, self._kept_weights

    def set_extra_state(self, state: tuple[Any, ...]) -> None:
        self.history, self.kept_epoch, self._kept_weights = state
