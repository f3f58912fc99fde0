"""Which number format a device computes in fastest."""

import torch

from affect.config import require

PRECISIONS = {
    "auto": "auto",
    **dict.fromkeys(["32", "32-true"], "32-true"),
    **dict.fromkeys(["16", "16-mixed"], "16-mixed"),
    **dict.fromkeys(["bf16", "bf16-mixed"], "bf16-mixed"),
}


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
