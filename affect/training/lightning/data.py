"""LightningDataModules: the split rule, windowing and balancing."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from affect.config import require
from affect.data.manifest import DEVEL, TEST, TRAIN, Manifest
from affect.data.splits import Fold, Split, SplitConfig, labelled_part, make_split
from affect.data.windows import Indices, Windows, cut_windows
from affect.features.base import safe_deviation
from affect.features.cache import CachedClips
from affect.training.batches import Batch, LengthSampler, WindowBatches, WindowNumbers
from affect.training.experiment import Experiment
from affect.training.hardware import frames_stay_on_gpu

_MOST_REPEATS = 10


class SpeechDataModule(LightningDataModule):
    """One fold of any data set. Balancing and statistics see its training part alone."""

    def __init__(
        self, experiment: Experiment, manifest: Manifest, clips: CachedClips, fold: Fold
    ) -> None:
        super().__init__()
        self.experiment, self.manifest, self.clips, self.fold = experiment, manifest, clips, fold
        # A degraded copy's row is its clip's, plus the manifest's length for each set of copies.
        self._sets = len(clips.offsets) // len(manifest)
        self.labels = np.tile(manifest.targets(), self._sets)
        classes = len(manifest.classes)
        self.clip_counts = np.bincount(self.labels[fold.train], minlength=classes)

        self.train_rows = fold.train
        if experiment.balance.oversample:
            self.train_rows = fold.train.repeat(self.repeats()[self.labels[fold.train]])
        self.train_rows = self.with_copies(self.train_rows)
        self.train_windows = self._cut(self.train_rows)
        window_labels = self.labels[self.train_rows[self.train_windows.clip]]
        self.window_counts = np.bincount(window_labels, minlength=classes)

    @classmethod
    def split(cls, manifest: Manifest, config: SplitConfig) -> Split:
        return make_split(manifest, config)

    def with_copies(self, rows: Indices) -> Indices:
        return np.add.outer(np.arange(self._sets) * len(self.manifest), rows).ravel()

    def repeats(self) -> Indices:
        """Per class, how often an epoch holds each clip: about enough to even the classes."""
        ratios = self.clip_counts.max() / np.maximum(self.clip_counts, 1)
        return np.asarray(ratios.round().clip(1, _MOST_REPEATS), dtype=np.int64)

    def class_weights(self) -> NDArray[np.float64]:
        """Inverse to the number of windows (Tarantino et al., 3.7), and one on average."""
        counts = self.window_counts
        return np.asarray(counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1))

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Each coefficient's mean and deviation over the frames that the normalisation names."""
        normalisation, width = self.experiment.features.normalisation, self.clips.width
        if normalisation == "signal":
            return torch.zeros(width), torch.ones(width)
        rows = self.with_copies(self.fold.train)
        if normalisation == "neutral":
            rows = rows[self.labels[rows] == neutral_class(self.experiment, self.manifest)]
            require(len(rows) > 0, f"fold {self.fold.name} has no neutral clip to normalise by")
        # Sums about one real frame keep a constant column's deviation at exactly zero.
        origin = self.clips.clip(rows[0])[0].astype(np.float64)
        total, squares = np.zeros(width), np.zeros(width)
        for row in rows:
            shifted = self.clips.clip(row) - origin
            total += shifted.sum(axis=0)
            squares += np.einsum("tw,tw->w", shifted, shifted)
        count = self.clips.lengths[rows].sum()
        mean = torch.from_numpy(origin + total / count)
        variance = torch.from_numpy(squares / count - (total / count) ** 2)
        return mean, safe_deviation(mean, variance.clamp_min(0).sqrt())

    @cached_property
    def train_batches(self) -> WindowBatches:
        return self._labelled(self.train_rows, self.train_windows)

    @cached_property
    def validation_batches(self) -> WindowBatches:
        return self.batches(self.fold.validation)

    @cached_property
    def resident(self) -> bool:
        """Whether the training frames are kept on the GPU."""
        size = self.clips.frames[self.train_windows.span].nbytes
        return frames_stay_on_gpu(self.experiment, size)

    def train_dataloader(self) -> DataLoader[Any]:
        batches = WindowNumbers(self.train_windows) if self.resident else self.train_batches
        # A solved head only sums its batches, so their order would move nothing but rounding.
        seed = 0 if self.experiment.model.solved else self.experiment.seed
        return self._loader(batches, self.train_windows, seed)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self.validation_batches, self.validation_batches.windows, None)

    def _cut(self, rows: Indices) -> Windows:
        offsets, lengths = self.clips.offsets[rows], self.clips.lengths[rows]
        return cut_windows(offsets, lengths, self.experiment.windows)

    def batches(self, rows: Indices) -> WindowBatches:
        return self._labelled(rows, self._cut(rows))

    def _labelled(self, rows: Indices, windows: Windows) -> WindowBatches:
        rows, classes = rows[windows.clip], len(self.manifest.classes)
        if self.experiment.loss.objective == "regression":
            targets = self.manifest.vote_shares()[rows % len(self.manifest)]
        else:
            targets = np.eye(classes, dtype=np.float32)[self.labels[rows]]
        weights = (
            self._row_weights[rows] if self.experiment.balance.loss_weights else np.ones(len(rows))
        )
        return WindowBatches(self.clips, windows, targets, weights.astype("f4"))

    @cached_property
    def _row_weights(self) -> NDArray[np.float64]:
        """Joined corpora share each class's weight equally, or a corpus's sound would give its
        commonest class away, and the largest corpus would drown the rest."""
        weights = self.class_weights()[self.labels]
        if self.manifest.layout != "combined":
            return weights
        corpus = np.tile(
            np.unique(self.manifest.column("corpus"), return_inverse=True)[1], self._sets
        )
        trained = self.train_rows[self.train_windows.clip]
        cells = np.zeros((len(self.window_counts), corpus.max() + 1))
        np.add.at(cells, (self.labels[trained], corpus[trained]), 1)
        even = self.window_counts / np.maximum(np.count_nonzero(cells, axis=1), 1)
        return (
            weights
            * np.where(cells > 0, even[:, None] / np.maximum(cells, 1), 1)[self.labels, corpus]
        )

    def _loader(self, batches: Dataset[Any], windows: Windows, seed: int | None) -> DataLoader[Any]:
        trainer, batch_size = self.trainer, self.experiment.trainer.batch_size
        rank, world = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        return DataLoader(
            batches,
            batch_size=None,
            sampler=LengthSampler(windows.length, batch_size, seed, rank, world),
            pin_memory=on_gpu and isinstance(batches, WindowBatches),
        )


class CompareDataModule(SpeechDataModule):
    """Gorrostieta et al.: the development part validates, and the rarest class counts double."""

    @classmethod
    def split(cls, manifest: Manifest, config: SplitConfig) -> Split:
        split = make_split(manifest, config)
        train, devel, test = (labelled_part(manifest, part) for part in (TRAIN, DEVEL, TEST))
        if config.kind != "auto" or config.test_speakers or not len(devel) or len(test):
            return split
        protocol = (
            "the development part, on which any epoch or penalty was also chosen, "
            "so it is optimistic"
        )
        return replace(split, protocol=protocol, folds=[Fold(DEVEL, train, devel, devel)])

    def repeats(self) -> Indices:
        doubled = np.ones_like(self.clip_counts)
        doubled[np.where(self.clip_counts > 0, self.clip_counts, np.inf).argmin()] = 2
        return doubled

    def class_weights(self) -> NDArray[np.float64]:
        return self.repeats().astype(np.float64)


def data_module_for(experiment: Experiment, manifest: Manifest) -> type[SpeechDataModule]:
    """A paper's rules go with its experiments, and not with the corpus that it used."""
    return CompareDataModule if experiment.data.module == "compare" else SpeechDataModule


def neutral_class(experiment: Experiment, manifest: Manifest) -> int:
    names, neutral = [name.casefold() for name in manifest.classes], experiment.data.neutral_label
    require(
        neutral.casefold() in names,
        f"features.normalisation=neutral needs a class '{neutral}', but the classes are "
        f"{', '.join(manifest.classes)}. Set data.neutral_label or features.normalisation=train.",
    )
    return names.index(neutral.casefold())
