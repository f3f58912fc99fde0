import pytest
import torch

from affect.training import hardware
from affect.training.experiment import load_experiment


@pytest.mark.parametrize(
    ("name", "asked", "gpus", "bf16", "expected"),
    [
        ("transformer", "auto", 1, True, ("cuda", "bf16-mixed")),
        ("lstm", "auto", 1, True, ("cuda", "16-mixed")),
        ("transformer", "auto", 1, False, ("cuda", "16-mixed")),
        ("lstm", "32", 1, True, ("cuda", "32-true")),
        ("lstm", "auto", 0, True, ("cpu", "bf16-mixed")),
        ("lstm", "auto", 0, False, ("cpu", "32-true")),
        ("lstm", "16-mixed", 0, False, ("cpu", "32-true")),
        ("transformer", "auto", 0, True, ("cpu", "32-true")),
        ("transformer", "16", 0, True, ("cpu", "bf16-mixed")),
    ],
)
def test_device_and_precision(monkeypatch, name, asked, gpus, bf16, expected):
    monkeypatch.setattr(hardware, "choose_device", lambda _: "cuda" if gpus else "cpu")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a GPU")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bf16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: bf16)
    chosen = hardware.choose_hardware(load_experiment(name, [f"trainer.precision={asked}"]))
    assert (chosen.accelerator, chosen.precision) == expected
