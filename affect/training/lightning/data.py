"""The LightningDataModules: a fold's windows as DataLoaders."""

import os
from collections.abc import Iterable
from typing import Any

from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from affect.config import require
from affect.data.windows import Indices, Windows
from affect.training.batches import LengthSampler, WindowBatches
from affect.training.experiment import load_experiment
from affect.training.fold import FoldData
from affect.training.plan import Planner

Location = str | os.PathLike[str]


class FoldDataModule(LightningDataModule):
    """Its loaders give a `Batch` of windows, and share it out among DDP's processes themselves."""

    def __init__(self, data: FoldData) -> None:
        super().__init__()
        self.data = data

    def train_dataloader(self) -> DataLoader[Any]:
        batches = self.data.batches(self.data.train_rows)
        return self._loader(batches, batches.windows, self.data.experiment.seed)

    def val_dataloader(self) -> DataLoader[Any] | list[Any]:
        return self._in_order(self.data.fold.validation)

    def test_dataloader(self) -> DataLoader[Any] | list[Any]:
        return self._in_order(self.data.fold.test)

    def _in_order(self, utterances: Indices) -> DataLoader[Any] | list[Any]:
        if not len(utterances):
            return []
        batches = self.data.batches(self.data.plan.segments.rows(utterances))
        return self._loader(batches, batches.windows, None)

    def _loader(self, batches: Dataset[Any], windows: Windows, seed: int | None) -> DataLoader[Any]:
        trainer, batch_size = self.trainer, self.data.experiment.trainer.batch_size
        rank, world = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        return DataLoader(
            batches,
            batch_size=None,
            sampler=LengthSampler(windows.length, batch_size, seed, rank, world),
            pin_memory=on_gpu and isinstance(batches, WindowBatches),
        )


class SpeechDataModule(FoldDataModule):
    """One fold of any data set, for your own `Trainer`. Making it checks the data, as training
    does, and fills the feature cache.

    Args:
        data: a corpus, a folder of class subfolders or a table.
        fold: the fold's number, from 1.
        experiment: a shipped name or a YAML file. It decides the features, split and network.
        overrides: "key=value" settings.

    Example:
        data = affect.SpeechDataModule("calls.csv", fold=2, experiment="transformer")
    """

    default_experiment = "lstm"

    def __init__(
        self,
        data: Location,
        fold: int = 1,
        experiment: Location | None = None,
        overrides: Iterable[str] = (),
    ) -> None:
        loaded = load_experiment(os.fspath(experiment or self.default_experiment), overrides)
        plan = Planner().plan(loaded.with_data(os.fspath(data)))
        count = len(plan.split.folds)
        require(fold in range(1, count + 1), f"there is no fold {fold!r}: it is from 1 to {count}")
        super().__init__(FoldData(plan, plan.split.folds[fold - 1]))


class IemocapDataModule(SpeechDataModule):
    """A `SpeechDataModule` with the settings of Tarantino et al. Each fold tests one session.

    Example:
        data = affect.IemocapDataModule("IEMOCAP_full_release", fold=5)
    """

    default_experiment = "iemocap/is09-classification"


class CompareDataModule(SpeechDataModule):
    """A `SpeechDataModule` with the settings of Gorrostieta et al. ComParE has one fold.

    Example:
        data = affect.CompareDataModule("ComParE2018_SelfAssessedAffect")
    """

    default_experiment = "compare/lstm1-attention2-balanced"
