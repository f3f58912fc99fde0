"""Train one network on one fold."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from affect.errors import AffectError
from affect.training.fold import FoldData
from affect.training.hardware import Hardware
from affect.training.lightning.data import FoldDataModule
from affect.training.lightning.module import EmotionModule
from affect.training.lightning.replay import ReplayedModule, ResidentDataModule

# Lightning sets this for the sake of forking, which is not used here. With it, torch asks the
# driver for GPUs again at every optimiser step.
os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)


def fit(
    data: FoldData, hardware: Hardware, callbacks: Sequence[Callback], resident: bool
) -> EmotionModule:
    """With `resident`, the frames stay on the GPU and each step is replayed as a CUDA graph."""
    torch.manual_seed(data.experiment.seed)
    loaders = ResidentDataModule(data) if resident else FoldDataModule(data)
    module = ReplayedModule(loaders) if resident else EmotionModule(loaders)
    # Spawned, since plain DDP would run the caller's whole program again for every device.
    ddp = _SpawnedDDP(start_method="spawn", forward_sync_buffers=False)
    with _quiet_lightning(), TemporaryDirectory() as scratch:
        trainer = Trainer(
            accelerator=hardware.accelerator,
            devices=hardware.devices,
            strategy=ddp if hardware.devices > 1 else "auto",
            precision=cast(Any, hardware.precision),
            max_epochs=data.experiment.trainer.max_epochs,
            limit_val_batches=None if len(data.fold.validation) else 0,
            num_sanity_val_steps=0,
            callbacks=list(callbacks),
            # Inside a Slurm job, Lightning would otherwise take its tasks for DDP's processes.
            plugins=[LightningEnvironment()],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            default_root_dir=scratch,
        )
        try:
            trainer.fit(module, loaders)
        except SystemExit:  # how Lightning answers Ctrl-C and SIGTERM, the latter with status 0
            raise KeyboardInterrupt from None
        except ProcessRaisedException as error:  # holds only the text of a DDP process's traceback
            *found, message = re.split(r"\b(?:AffectError|OSError): ", str(error))
            raise AffectError(message.strip()) if found else error from None
        except ProcessExitedException as error:
            raise AffectError(f"DDP's {error}, perhaps for lack of memory") from None
        finally:
            module.teardown("fit")
    return module


class _SpawnedDDP(DDPStrategy):
    def __setstate__(self, state: dict[str, Any]) -> None:
        """Runs first in each spawned process, which then stays quiet to its end."""
        super().__setstate__(state)
        self._quiet = ExitStack()
        self._quiet.enter_context(_quiet_lightning())

    def teardown(self) -> None:
        super().teardown()
        # Lightning closes only NCCL's group. Gloo's threads can abort a process that is exiting.
        if torch.distributed.is_initialized() and torch.distributed.get_backend() == "gloo":
            torch.distributed.destroy_process_group()


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips are about choices that this package has already made."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
