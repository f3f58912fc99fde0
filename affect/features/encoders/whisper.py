"""The lower layers of Whisper's encoder (Radford et al., 2023), run without its 30 s of padding.

Whisper learned to attend to that padding, so a few padding tokens take its place. They also
round each clip up to one of a few lengths. Clips of one length form a stack, which attends as a
batch, and all stacks go end to end through the matrix products.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from affect.config import require
from affect.errors import AffectError
from affect.features.encoders.weights import EncoderFiles
from affect.features.torchaudio_import import load_torchaudio

SAMPLES_PER_TOKEN = 320
_FEWEST_PADDING_TOKENS, _LENGTH_STEP = 8, 16
_FFT, _HOP = 400, 160
# As in transformers, for a configuration that names none.
_DEFAULT_HEADS = 6

Weights = Callable[[str], Tensor]


class Stack(NamedTuple):
    samples: Tensor  # (clips, `stack_length` x SAMPLES_PER_TOKEN), padded with zeros
    tokens: Tensor  # (clips,): how many are each clip's own


def stack_length(tokens: int) -> int:
    return (tokens + _FEWEST_PADDING_TOKENS + _LENGTH_STEP - 1) // _LENGTH_STEP * _LENGTH_STEP


class WhisperEncoder(nn.Module):
    """`weights` gives a tensor by its name in transformers' encoder. `layers` count from 1."""

    filters: Tensor
    window: Tensor
    positions: Tensor

    def __init__(
        self, weights: Weights, heads: int, layers: Sequence[int], dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.layers, self.dtype = layers, dtype
        self.register_buffer("filters", _mel_filters(weights("conv1.weight").shape[1]))
        self.register_buffer("window", torch.hann_window(_FFT))
        self.register_buffer("positions", weights("embed_positions.weight").float())
        self.most_tokens = len(self.positions)
        self.conv1, self.conv2 = (
            # As matrix products over three neighbouring frames, so that all stacks share them.
            _Linear(weights(f"{name}.weight").mT.flatten(1), weights(f"{name}.bias"), dtype)
            for name in ("conv1", "conv2")
        )
        self.blocks = nn.ModuleList(_Block(weights, n, heads, dtype) for n in range(max(layers)))

    def forward(self, stacks: Sequence[Stack]) -> list[tuple[Tensor, ...]]:
        """For each stack and each of `layers`: (clips, stack length, width)"""
        spectra = [self._log_mel(stack.samples) for stack in stacks]
        convolved = _convolve(self.conv2, _convolve(self.conv1, spectra, 1), 2)
        placed = map(self._place, convolved, (stack.tokens[:, None] for stack in stacks))
        tokens, biases = zip(*placed, strict=True)
        packed, outputs = _pack(tokens), []
        for number, block in enumerate(self.blocks, start=1):
            packed = block(packed, tokens, biases)
            if number in self.layers:
                outputs.append(_unpack(packed, tokens))
        return list(zip(*outputs, strict=True))

    def _log_mel(self, samples: Tensor) -> Tensor:
        spectrum = torch.stft(samples, _FFT, _HOP, window=self.window, return_complex=True).mT
        power = spectrum.real.square() + spectrum.imag.square()
        bands = (power @ self.filters).clamp_min(1e-10).log10()
        bands = (bands.maximum(bands.amax((1, 2), keepdim=True) - 8) + 4) / 4
        # Whisper's input ends before this frame, so its convolution sees zeros there.
        inside = torch.arange(bands.shape[1], device=bands.device) != 2 * self.most_tokens
        return (bands * inside[:, None]).to(self.dtype)

    def _place(self, convolved: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens with their positions, and attention biases: how many positions each stands for."""
        index = torch.arange(convolved.shape[1], device=convolved.device)
        own, share = index < count, (self.most_tokens - count) / (convolved.shape[1] - count)
        spread = count + ((index - count + 0.5) * share).long()
        position = torch.where(own, index, spread).clamp_max(self.most_tokens - 1)
        tokens = torch.where(own[..., None], convolved, convolved[:, -1:])
        tokens = tokens + functional.embedding(position, self.positions)
        bias = torch.where(own, 0.0, share.log())
        return tokens.to(self.dtype), bias.to(self.dtype)[:, None, None]


def load_whisper(files: EncoderFiles, layers: Sequence[int], dtype: torch.dtype) -> nn.Module:
    """The files are mapped, so the decoder and the unused layers are never read."""
    heads = files.config.get("encoder_attention_heads", _DEFAULT_HEADS)
    activation = files.config.get("activation_function", "gelu")
    require(
        activation == "gelu",
        f"{files.name} has the activation '{activation}'. Whisper runs only with gelu.",
    )
    try:
        opened = [safe_open(path, "pt") for path in files.weight_files()]
        # A whole model's names start with "model.", and those of one without a head do not.
        places = {
            name.removeprefix("model.").removeprefix("encoder."): (file, name)
            for file in opened
            for name in file.offset_keys()
        }

        def weights(key: str) -> Tensor:
            file, name = places[key]
            return file.get_tensor(name)

        return WhisperEncoder(weights, heads, layers, dtype)
    except (SafetensorError, KeyError) as error:
        raise AffectError(f"the weights of {files.name} are damaged: {error!r}") from None


class _Block(nn.Module):
    def __init__(self, weights: Weights, number: int, heads: int, dtype: torch.dtype) -> None:
        super().__init__()

        def both(name: str) -> tuple[Tensor, Tensor]:
            prefix = f"layers.{number}.{name}"
            return weights(f"{prefix}.weight"), weights(f"{prefix}.bias")

        key = weights(f"layers.{number}.self_attn.k_proj.weight")
        self.head_width = len(key) // heads
        scale = self.head_width**-0.5
        query, query_bias = (part * scale for part in both("self_attn.q_proj"))
        value, value_bias = both("self_attn.v_proj")
        self.project = _Linear(
            torch.cat([part.to(dtype) for part in (query, key, value)]),
            torch.cat([query_bias, torch.zeros_like(query_bias), value_bias]),
            dtype,
        )
        self.merge, self.expand, self.contract = (
            _Linear(*both(name), dtype) for name in ("self_attn.out_proj", "fc1", "fc2")
        )
        self.before_attention, self.before_feedforward = (
            _layer_norm(*both(name), dtype) for name in ("self_attn_layer_norm", "final_layer_norm")
        )

    def forward(self, packed: Tensor, stacks: Sequence[Tensor], biases: Sequence[Tensor]) -> Tensor:
        projected = _unpack(self.project(self.before_attention(packed)), stacks)
        attended = [
            _attend(*stack, self.head_width) for stack in zip(projected, biases, strict=True)
        ]
        packed = self.merge(_pack(attended)).add_(packed)
        return self.contract(self.expand(self.before_feedforward(packed), gelu=True)).add_(packed)


class _Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(part.to(dtype), False) for part in (weight, bias))

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        if _is_cpu_bf16(inputs):
            # oneDNN adds the bias and applies GELU while the product is still in the cache.
            after = ("gelu", (), "none") if gelu else ("none", (), "")
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, *after)
        outputs = functional.linear(inputs, self.weight, self.bias)
        return functional.gelu(outputs) if gelu else outputs


def _is_cpu_bf16(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.bfloat16


def _attend(projected: Tensor, bias: Tensor, head_width: int) -> Tensor:
    """(clips, tokens, 3 x width) -> (clips, tokens, width)"""
    query, key, value = projected.unflatten(2, (3, -1, head_width)).permute(2, 0, 3, 1, 4).unbind()
    if _is_cpu_bf16(projected):
        # Twice as fast as torch's fused kernel, which gains nothing from bf16 without AMX.
        heads = (query @ key.mT).add_(bias).softmax(dim=3) @ value
    else:
        heads = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
    return heads.transpose(1, 2).flatten(2)


def _convolve(linear: nn.Module, stacks: Sequence[Tensor], stride: int) -> list[Tensor]:
    padded = [functional.pad(stack, (0, 0, 1, 0)) for stack in stacks]
    patches = [
        torch.cat([stack[:, :-2:stride], stack[:, 1:-1:stride], stack[:, 2::stride]], dim=2)
        for stack in padded
    ]
    return _unpack(linear(_pack(patches), gelu=True), patches)


def _pack(stacks: Sequence[Tensor]) -> Tensor:
    """Every token end to end: (all tokens, width)"""
    return torch.cat([stack.flatten(0, 1) for stack in stacks])


def _unpack(packed: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    parts = packed.split([stack.shape[0] * stack.shape[1] for stack in like])
    return [part.unflatten(0, stack.shape[:2]) for part, stack in zip(parts, like, strict=True)]


def _layer_norm(weight: Tensor, bias: Tensor, dtype: torch.dtype) -> nn.Module:
    norm = nn.LayerNorm(len(weight), dtype=dtype).requires_grad_(False)
    norm.load_state_dict({"weight": weight, "bias": bias})
    return norm


def _mel_filters(bands: int) -> Tensor:
    filterbank = load_torchaudio().functional.melscale_fbanks
    return filterbank(_FFT // 2 + 1, 0, 8000, bands, 16000, "slaney", "slaney")
