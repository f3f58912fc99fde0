"""The lower layers of wav2vec2, HuBERT or WavLM, through transformers."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from affect.config import require
from affect.errors import AffectError
from affect.features.encoders.weights import EncoderFiles
from affect.features.encoders.whisper import SAMPLES_PER_TOKEN, Stack
from affect.features.torchaudio_import import load_torchaudio
from affect.storage import read_json

# A token sees 400 samples, which is this many more than its own.
_OVERHANG = 80


class Wav2vec2Encoder(nn.Module):
    """Called like WhisperEncoder. Padding changes their output, so each clip goes alone."""

    # 30 s, which bounds the memory that attention takes.
    most_tokens = 1500

    def __init__(self, files: EncoderFiles, layers: Sequence[int], dtype: torch.dtype) -> None:
        super().__init__()
        load_torchaudio()  # transformers imports it too
        try:
            from transformers import AutoModel, logging
        except ImportError:
            raise AffectError(
                f"{files.name} needs transformers: install affect with its [encoders] extra"
            ) from None
        # It would list the weights of the unused layers.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self.model, report = AutoModel.from_pretrained(
                files.folder(),
                num_hidden_layers=max(layers),
                dtype=dtype,
                trust_remote_code=False,
                use_safetensors=files.local or None,
                output_loading_info=True,
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise AffectError(f"cannot load the encoder {files.name}: {error}") from None
        missing = set(report["missing_keys"]) - {"masked_spec_embed"}
        require(not missing, f"the encoder {files.name} lacks {min(missing, default='')}")
        if self.model.config.do_stable_layer_norm:
            # It belongs after the last of all layers, not after the last in use.
            self.model.encoder.layer_norm = nn.Identity()
        extractor = _extractor_settings(files)
        rate, stride = (
            extractor.get("sampling_rate", 16000),
            math.prod(self.model.config.conv_stride),
        )
        require(
            (rate, stride) == (16000, SAMPLES_PER_TOKEN),
            f"{files.name} gives a frame for every {stride} samples at {rate} Hz. "
            f"features.encoder must give one for every {SAMPLES_PER_TOKEN} at 16000 Hz.",
        )
        self.standardise = extractor.get("do_normalize", True)
        self.layers, self.dtype = layers, dtype

    def forward(self, stacks: Sequence[Stack]) -> list[tuple[Tensor, ...]]:
        clips = [list(map(self._encode, *stack)) for stack in stacks]
        return [tuple(map(torch.cat, zip(*stack, strict=True))) for stack in clips]

    def _encode(self, padded: Tensor, tokens: Tensor) -> list[Tensor]:
        samples = padded[None, : int(tokens) * SAMPLES_PER_TOKEN + _OVERHANG]
        if self.standardise:
            samples = functional.layer_norm(samples, samples.shape[1:], eps=1e-7)
        hidden = self.model(samples.to(self.dtype), output_hidden_states=True).hidden_states
        missing = len(padded) // SAMPLES_PER_TOKEN - hidden[0].shape[1]
        return [functional.pad(hidden[layer], (0, 0, 0, missing)) for layer in self.layers]


def _extractor_settings(files: EncoderFiles) -> dict[str, Any]:
    """transformers 5 saves them inside the processor's file, which then overrides their own."""
    try:
        processor = files.file("processor_config.json")
        nested = read_json(processor) if processor else {}
        if settings := nested.get("feature_extractor") or nested.get("audio_processor"):
            return dict(settings)
        own = files.file("preprocessor_config.json")
        return dict(read_json(own)) if own else {}
    except ValueError as error:
        raise AffectError(f"the processor settings of {files.name} are damaged: {error}") from None
