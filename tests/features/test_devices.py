"""Cards and builds of torch that do not fit together. The cards are mocked."""

import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch

from affect import AffectError
from affect.features import Pretrained
from affect.features import devices as precision
from affect.features.devices import attention_kernels
from affect.features.threads import share_out
from affect.training.experiment import load_experiment
from affect.training.hardware import choose_hardware
from affect.training.lightning.replay import frames_stay_on_gpu

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update it"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nFor debugging"


@pytest.fixture
def unusable_card(monkeypatch):
    def install(message):
        ones = torch.ones

        def launch(*size, device=None, **options):
            if device == "cuda":
                raise RuntimeError(message)
            return ones(*size, device=device, **options)

        monkeypatch.setattr(torch, "ones", launch)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    for cached in (precision._best_device, precision._cuda_problem):
        monkeypatch.setattr(precision, cached.__name__, precision.cache(cached.__wrapped__))
    return install


@pytest.mark.parametrize(("message", "cause"), [(OLD_DRIVER, "too old"), (OLD_CARD, "no kernel")])
def test_auto_says_once_why_it_uses_the_cpu(unusable_card, caplog, message, cause):
    unusable_card(message)
    experiment = load_experiment("lstm")
    hardware = choose_hardware(experiment)
    assert hardware.accelerator == Pretrained().device == "cpu"
    assert not frames_stay_on_gpu(Mock(experiment=experiment), hardware)
    (said,) = caplog.messages
    assert cause in said
    assert "\n" not in said


def test_asking_for_cuda_is_one_error(unusable_card, caplog):
    unusable_card(OLD_DRIVER)
    with pytest.raises(AffectError, match="too old"):
        choose_hardware(load_experiment("lstm", ["trainer.accelerator=cuda"]))
    with pytest.raises(AffectError, match="too old"):
        _ = Pretrained(accelerator="cuda").device
    assert Pretrained(accelerator="cpu").device == "cpu"
    assert not caplog.messages


def test_torchaudio_does_not_stop_a_torch_for_another_cuda():
    code = (
        "import torch; torch.version.cuda = '11.8'\n"
        "from affect.features import Mel\n"
        "print(*Mel().transform(torch.ones(320)).shape)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1 40\n", "")


def test_a_gpu_attends_without_cudnn_and_the_callers_choice_returns():
    with attention_kernels("cuda"):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert torch.backends.cuda.mem_efficient_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_a_gpus_tasks_do_not_shrink():
    files = [f"{number}.wav" for number in range(450)]
    assert [len(task) for task in share_out(files, 200, shrink=False)] == [200, 200, 50]
