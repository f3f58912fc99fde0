"""Which device to compute on, and the number format that is fastest there."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from affect.config import require
from affect.features.threads import fork_safe_lock

log = logging.getLogger(__name__)

_GPU = fork_safe_lock()

PRECISIONS = {
    "auto": "auto",
    **dict.fromkeys(["32", "32-true"], "32-true"),
    **dict.fromkeys(["16", "16-mixed"], "16-mixed"),
    **dict.fromkeys(["bf16", "bf16-mixed"], "bf16-mixed"),
}


def choose_device(asked: str) -> str:
    """auto, cpu or cuda -> cpu or cuda, for training and encoders alike."""
    if asked == "auto":
        return _best_device()
    if asked == "cuda":
        problem = _cuda_problem()
        require(not problem, f"CUDA was asked for, but {problem}, or ask for cpu.")
    return asked


@cache
def _best_device() -> str:
    if not torch.cuda.device_count():
        return "cpu"
    if problem := _cuda_problem():
        log.warning("Using the CPU, as %s.", problem)
        return "cpu"
    return "cuda"


@cache
def _cuda_problem() -> str:
    """Why CUDA cannot be used and what to do, or nothing.

    Only running a kernel tells: torch counts cards whose driver is too old, and calls a card
    available that its build has no kernels for.
    """
    if not torch.cuda.device_count():
        return f"torch {torch.__version__} finds no CUDA device. Check nvidia-smi and torch's build"
    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error at length
            torch.cuda.is_available()  # warns of an old driver at its first call only
            torch.ones(1, device="cuda").cpu()
    except RuntimeError as error:
        cause = re.split(r"\n|\. ", str(error).strip())[0].rstrip(".")
        fix = "Free the card, update its driver, or install a torch build that suits both"
        if "fork" in cause:
            fix = "Start processes with multiprocessing's 'spawn' method"
        return f"torch {torch.__version__} cannot use this GPU: {cause}. {fix}"
    return ""


if sys.platform != "win32":
    # A forked child cannot use the CUDA that its parent started, so it chooses again.
    os.register_at_fork(after_in_child=_best_device.cache_clear)
    os.register_at_fork(after_in_child=_cuda_problem.cache_clear)


def attention_kernels(device: str) -> AbstractContextManager[None]:
    """All but cuDNN's, which plans anew for each shape in each thread, and slowly."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(kernels) if device == "cuda" else nullcontext()


@contextmanager
def exclusive_attention(device: str) -> Iterator[None]:
    """`attention_kernels` for one thread at a time on a GPU, as the choice of kernels is global."""
    with _GPU if device == "cuda" else nullcontext(), attention_kernels(device):
        yield


def check_precision(key: str, value: str) -> None:
    require(value in PRECISIONS, f"unknown {key} '{value}'. Use auto, 32, 16-mixed or bf16-mixed.")


def cpu_has_bf16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return bool(native) and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def encoder_dtype(asked: str, device: str) -> torch.dtype:
    """A rule and not a timing, so that the same command gives the same result."""
    if PRECISIONS[asked] == "32-true":
        return torch.float32
    if device == "cuda":
        return torch.bfloat16 if PRECISIONS[asked] == "bf16-mixed" else torch.float16
    return torch.bfloat16 if cpu_has_bf16() else torch.float32
