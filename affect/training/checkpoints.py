"""Keep a fit's state after each epoch, so that a killed fit goes on as if undisturbed."""

import io
import json
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from affect.storage import replacing, write_text

EPOCHS = "epochs.jsonl"


class Checkpoints(Callback):
    """Saves and restores at one place, an epoch's first batch.

    Lightning's own checkpoints leave out the random state, and a loader that is made after them
    draws from it.
    """

    def __init__(self, folder: Path) -> None:
        self._file, self._epochs = folder / ".checkpoint", folder / EPOCHS
        try:
            self._saved: dict[str, Any] = torch.load(self._file, "cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, UnpicklingError):
            self._saved = {}

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        done: Any = trainer.fit_loop.epoch_progress.current
        done.ready = done.started = done.processed = done.completed = self._saved.get("epochs", 0)

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        if index or not trainer.current_epoch:
            return
        schedules = [config.scheduler for config in trainer.lr_scheduler_configs]
        parts = [module, *trainer.optimizers, *schedules, trainer.precision_plugin]
        if saved := self._saved:
            for part, state in zip(parts, saved["parts"], strict=True):
                part.load_state_dict(state)
            torch.set_rng_state(saved["random"][trainer.global_rank].clone())
            self._saved = {}
        else:
            random = module.all_gather(torch.get_rng_state()).view(trainer.world_size, -1).cpu()
            if trainer.is_global_zero:
                states = [part.state_dict() for part in parts]
                saved = {"epochs": trainer.current_epoch, "parts": states, "random": random}
                # Through memory, as torch would report a full disk as a fault of its own.
                torch.save(saved, data := io.BytesIO())
                with replacing(self._file) as draft:
                    draft.write_bytes(data.getbuffer())
        self.on_train_end(trainer, module)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            write_text(self._epochs, (json.dumps(epoch) + "\n" for epoch in module.history))

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)
