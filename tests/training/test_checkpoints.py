from unittest.mock import Mock

import pytest
import torch

from affect.training.lightning.checkpoints import Checkpoints

WEIGHTS = torch.arange(64.0)
DAMAGES = {
    "none": lambda data: data,
    "other weights": lambda data: data.replace(WEIGHTS.numpy().tobytes(), bytes(WEIGHTS.nbytes)),
    "another key": lambda data: data.replace(b"random", b"tandem"),
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_checkpoint_counts_as_none(tmp_path, damage):
    file, trainer = tmp_path / ".checkpoint", Mock()
    with file.open("wb") as stream:
        torch.save({"epochs": 3, "parts": [{"weight": WEIGHTS}], "random": []}, stream)
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    Checkpoints(file, tmp_path / "epochs.jsonl").on_fit_start(trainer, None)
    assert trainer.fit_loop.epoch_progress.current.completed == (3 if damage == "none" else 0)


def test_a_fit_goes_on_where_it_needs_a_gradient_scaler(tmp_path):
    """As when it moves from a CPU, or from bf16, to a GPU in fp16."""
    module, scaler = torch.nn.Linear(1, 1), torch.amp.GradScaler("cpu", init_scale=8)
    module.on_gpu, module.history = False, []
    saved = {"parts": [torch.nn.Linear(1, 1).state_dict(), {}], "random": []}
    with (tmp_path / ".checkpoint").open("wb") as file:
        torch.save(saved, file)
    trainer = Mock(optimizers=[], lr_scheduler_configs=[], precision_plugin=scaler)
    checkpoints = Checkpoints(tmp_path / ".checkpoint", tmp_path / "epochs.jsonl")
    checkpoints.on_train_batch_start(trainer, module, None, 0)
    assert (module.weight, scaler.get_scale()) == (saved["parts"][0]["weight"], 8)
