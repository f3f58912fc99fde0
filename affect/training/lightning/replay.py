"""Train on one GPU by replaying whole steps as CUDA graphs.

These networks are so small that a GPU finishes their kernels faster than Python starts them. Here
the frames stay on the GPU, and one call gathers a batch, augments it and updates the weights.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from affect.plugins.outside_code import is_outside
from affect.training.batches import ResidentBatches, WindowNumbers
from affect.training.fold import FoldData
from affect.training.hardware import Hardware
from affect.training.lightning.data import FoldDataModule
from affect.training.lightning.module import EmotionModule


def frames_stay_on_gpu(data: FoldData, hardware: Hardware) -> bool:
    """Only for affect's own networks, which are known to read no tensor's values on the host."""
    one_gpu = hardware.accelerator == "cuda" and hardware.devices == 1
    if not one_gpu or is_outside(type(data.experiment.model)):
        return False
    room = torch.cuda.get_device_properties().total_memory / 4
    return bool(data.clips.frames[data.train_windows.span].nbytes <= room)


class ResidentDataModule(FoldDataModule):
    """Its training batches are only window numbers, as the frames are on the GPU already."""

    def train_dataloader(self) -> DataLoader[Any]:
        windows = self.data.train_windows
        return self._loader(WindowNumbers(windows), windows, self.data.experiment.seed)


class ReplayedModule(EmotionModule):
    def __init__(self, data: FoldDataModule) -> None:
        super().__init__(data)
        self.automatic_optimization = False
        self._batches = self.data.batches(self.data.train_rows)
        # By windows and frames in a batch: the graph, and the window numbers that it reads.
        self._graphs: dict[tuple[int, int], tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def on_train_start(self) -> None:
        super().on_train_start()
        self._resident: ResidentBatches | None = ResidentBatches(self._batches, self.device)
        self._rate = torch.zeros((), device=self.device)
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def training_step(self, batch: Any, batch_index: int) -> Any:
        chosen, steps = batch
        self._rate.fill_(self.trainer.optimizers[0].param_groups[0]["lr"])
        if known := self._graphs.get((len(chosen), steps)):
            known[1].copy_(chosen)
            known[0].replay()
        else:
            self._graphs[len(chosen), steps] = self._step_and_record(chosen, steps), chosen
        schedule: Any = self.lr_schedulers()
        if schedule:
            schedule.step()

    def teardown(self, stage: str) -> None:
        """Left to the garbage collector, a graph could be freed while the next fit captures one."""
        self._graphs, self._resident = {}, None

    def _step_and_record(self, chosen: Tensor, steps: int) -> torch.cuda.CUDAGraph:
        """CUDA graph capture does not execute the step. The real one before it warms up cuDNN."""
        graph, (group,) = torch.cuda.CUDAGraph(), self.trainer.optimizers[0].param_groups
        settings = dict(group)
        # A plain number would be frozen into the graph.
        group.update(lr=self._rate, capturable=True)
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(chosen, steps)
        with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
            self._step(chosen, steps)
        group.update(settings)
        return graph

    def _step(self, chosen: Tensor, steps: int) -> None:
        assert self._resident is not None
        loss = super().training_step(self._resident.gather(chosen, steps), 0)
        optimizer: Any = self.optimizers()
        with torch.autocast("cuda", enabled=False):
            self.manual_backward(loss)
            optimizer.step()
        optimizer.zero_grad()
