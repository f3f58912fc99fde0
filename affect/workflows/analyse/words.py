"""What was said in a timeline's segments, by Whisper through transformers."""

import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice

import numpy as np
import torch

from affect.audio import Audio, Samples, resample
from affect.audio.segment import Segment
from affect.audio.speech.spans import cut_spans
from affect.config import require
from affect.errors import AffectError
from affect.features.devices import choose_device, encoder_dtype, exclusive_attention
from affect.features.encoders.weights import EncoderFiles, find_encoder

_RATE = 16000
_SEGMENTS_AT_ONCE = 8
# Audio around a segment, so that its first and last sounds are whole.
_MARGIN_SECONDS = 0.1
# Far more than six seconds of speech need. It ends a decoder that repeats itself.
_MOST_TOKENS = 96


def find_whisper(name: str) -> EncoderFiles:
    require(bool(find_spec("transformers")), "--words needs affect's words extra: install it")
    try:
        files = find_encoder(name, None)
    except AffectError as error:
        message = re.sub("features.encoder|the encoder", "--words-model", str(error))
        raise AffectError(message) from None
    try:
        is_whisper = files.is_whisper
    except AffectError:
        is_whisper = False
    require(is_whisper, f"--words-model takes a Whisper model, and {name} is not one")
    return files


class Transcriber:
    def __init__(self, files: EncoderFiles, language: str | None, device: str) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = choose_device(device)
        self._dtype = encoder_dtype("auto", self._device)
        revision = "main" if files.local else files.revision
        try:
            self._processor = transformers.WhisperProcessor.from_pretrained(
                files.name, revision=revision
            )
            network = transformers.WhisperForConditionalGeneration.from_pretrained(
                files.name, revision=revision, dtype=self._dtype, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise AffectError(f"cannot load {files.name} for --words: {error}") from None
        self._network = network.to(self._device)
        # A model of English alone has no languages, and must be told of none.
        tokens = getattr(network.generation_config, "lang_to_id", None) or {}
        self._languages = {number: token.strip("<|>") for token, number in tokens.items()}
        known = sorted(self._languages.values()) or ["en"]
        require(
            language is None or language in known,
            f"--language is one of {', '.join(known)}, not '{language}'",
        )
        self._language = language

    def transcribe(self, audio: Audio, segments: Sequence[Segment]) -> list[str]:
        """Each from its own channel. The language is that of the call's first few segments."""
        words, language = dict[int, str](), self._language
        cut = _cut(audio, segments)
        while some := dict(islice(cut, _SEGMENTS_AT_ONCE)):
            clips = list(some.values())
            with exclusive_attention(self._device):
                if self._languages and not language:
                    language = self._detect_language(np.concatenate(clips))
                words |= dict(zip(some, self._decode(clips, language), strict=True))
        return [words[index] for index in range(len(segments))]

    @torch.inference_mode()
    def _detect_language(self, speech: Samples) -> str:
        return self._languages[int(self._network.detect_language(self._bands([speech]))[0])]

    @torch.inference_mode()
    def _decode(self, clips: list[Samples], language: str | None) -> list[str]:
        task = {"language": language, "task": "transcribe"} if self._languages else {}
        tokens = self._network.generate(self._bands(clips), max_new_tokens=_MOST_TOKENS, **task)
        texts = self._processor.batch_decode(tokens, skip_special_tokens=True)
        return [text.strip() for text in texts]

    def _bands(self, clips: list[Samples]) -> torch.Tensor:
        inputs = self._processor.feature_extractor(clips, sampling_rate=_RATE, return_tensors="pt")
        return inputs.input_features.to(self._device, self._dtype)


def _cut(audio: Audio, segments: Sequence[Segment]) -> Iterator[tuple[int, Samples]]:
    """Each segment's index, and its samples at Whisper's rate."""
    spans = [
        Segment(None, one.channel, max(one.start - _MARGIN_SECONDS, 0), one.end + _MARGIN_SECONDS)
        for one in segments
    ]
    indices = {id(span): index for index, span in enumerate(spans)}
    for span, (samples, rate) in cut_spans(audio.blocks(), spans):
        yield indices[id(span)], resample(samples[:, span.channel].copy(), rate, _RATE)
