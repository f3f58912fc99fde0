"""Keep a fit's state after each epoch, so that a killed fit goes on as if undisturbed."""

import io
import json
import math
import time
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch
from pytorch_lightning import Callback, Trainer

from affect.storage import replacing, write_text

# A GPU may finish many epochs in a second, and would wait for each save.
_GPU_SECONDS_BETWEEN_SAVES = 1.0


class Checkpoints(Callback):
    """Saves and restores at one place, an epoch's first batch.

    Lightning's own checkpoints leave out the random state, and a loader that is made after them
    draws from it.
    """

    def __init__(self, file: Path, epochs: Path) -> None:
        self._file, self._epochs = file, epochs
        self._saved: dict[str, Any] = {}
        # A damaged checkpoint counts as none. torch does not check its archive's checksums.
        with suppress(OSError, RuntimeError, UnpicklingError, BadZipFile), ZipFile(file) as archive:
            if not archive.testzip():
                self._saved = torch.load(file, "cpu", weights_only=True)
        self._saved_at = -math.inf

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        done: Any = trainer.fit_loop.epoch_progress.current
        done.ready = done.started = done.processed = done.completed = self._saved.get("epochs", 0)

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        if index or not trainer.current_epoch:
            return
        schedules = [config.scheduler for config in trainer.lr_scheduler_configs]
        parts = [module, *trainer.optimizers, *schedules, trainer.precision_plugin]
        generators = [torch.default_generator]
        if module.on_gpu:
            generators.append(torch.cuda.default_generators[module.device.index])
        if saved := self._saved:
            for part, state in zip(parts, saved["parts"], strict=True):
                if state:  # only fp16 has a gradient scaler
                    part.load_state_dict(state)
            # A fit may go on where there is no GPU, or the other way round.
            for generator, states in zip(generators, saved["random"], strict=False):
                generator.set_state(states[trainer.global_rank].clone())
            self._saved = {}
        else:
            soon = time.monotonic() - self._saved_at < _GPU_SECONDS_BETWEEN_SAVES
            if module.on_gpu and trainer.strategy.broadcast(soon):
                return
            random = [
                module.all_gather(generator.get_state()).view(trainer.world_size, -1).cpu()
                for generator in generators
            ]
            if trainer.is_global_zero:
                states = [part.state_dict() for part in parts]
                saved = {"epochs": trainer.current_epoch, "parts": states, "random": random}
                # Through memory, as torch would report a full disk as a fault of its own.
                torch.save(saved, data := io.BytesIO())
                with replacing(self._file) as draft:
                    draft.write_bytes(data.getbuffer())
            self._saved_at = time.monotonic()
        self.on_train_end(trainer, module)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            write_text(self._epochs, (json.dumps(epoch) + "\n" for epoch in module.history))
