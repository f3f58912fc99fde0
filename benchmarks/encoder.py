"""Whisper extraction beside the machine's matrix-product rate and transformers' padded call.

    python benchmarks/encoder.py CORPUS [--short]

Ours is timed from the files to the filled cache: hashing, decoding and writing are included.
The padded call starts from samples in memory, so ours is also timed from there. The weights are
random, in the shapes of whisper-base and whisper-small.
"""

import os
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import torch
import transformers
from measure import command_line, padded_seconds_per_clip, print_row, seconds

from affect.audio import Samples, decode, resample
from affect.data.loading import DataConfig, read_corpus
from affect.data.manifest import Manifest
from affect.features import Pretrained
from affect.features.devices import encoder_dtype
from affect.features.encoders.whisper import SAMPLES_PER_TOKEN, stack_length
from affect.features.extraction import Recordings

# Width, layers and heads.
SHAPES = {"base": (512, 6, 8), "small": (768, 12, 12)}
SHORT_SHAPES = {"toy": (64, 1, 1)}


def random_whisper(folder: str, width: int, layers: int, heads: int) -> Pretrained:
    transformers.logging.disable_progress_bar()
    config = transformers.WhisperConfig(
        d_model=width,
        encoder_layers=layers,
        encoder_attention_heads=heads,
        encoder_ffn_dim=4 * width,
        decoder_layers=0,
    )
    transformers.WhisperModel(config).save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return Pretrained(encoder=folder)


def matrix_rate(dtype: torch.dtype, device: str, duration: float) -> float:
    """The FLOP/s that large square products keep up, at the best of their sizes."""
    rates = []
    for size in (8192,) if device == "cuda" else (1024, 2048):
        matrix, times = torch.randn(size, size, device=device).to(dtype), []
        while sum(times[1:]) < duration:
            times.append(seconds(lambda m=matrix: m @ m.T))
        rates.append(2 * size**3 / mean(times[1:]))
    return max(rates)


def operations(features: Pretrained, samples: int) -> int:
    """Of the matrix products for one clip, padding tokens included."""
    tokens, width = stack_length(-(-samples // SAMPLES_PER_TOKEN)), features.files.width
    convolutions = 12 * features.files.config["num_mel_bins"] * width + 6 * width**2
    layer = 24 * width**2 + 4 * tokens * width
    return tokens * (convolutions + max(features.layer_numbers) * layer)


def compare(
    features: Pretrained, manifest: Manifest, clips: list[Samples], short: bool
) -> list[str]:
    extractor = features.build()
    dtype, times, in_memory, rates = encoder_dtype("auto", features.device), [], [], []
    for _ in range(1 if short else 3):  # in turns, so that a busy spell hits both
        rates.append(matrix_rate(dtype, features.device, 0.01 if short else 2))
        with TemporaryDirectory() as os.environ["AFFECT_CACHE"]:
            times.append(
                seconds(lambda: Recordings(manifest).features(features, extractor=extractor))
            )
        in_memory.append(seconds(lambda: list(extractor.compute_all(clips))))
    ours, peak = median(times), median(rates)
    rate = sum(operations(features, len(clip)) for clip in clips) / ours
    padded = padded_seconds_per_clip(features, clips) * len(clips)
    return [
        str(dtype),
        *(f"{value:.2f}" for value in (times[0], ours, median(in_memory), padded)),
        f"{sum(map(len, clips)) / 16000 / ours:.0f}",
        f"{rate / peak:.0%} of {peak / 1e9:.0f} GFLOP/s",
        f"{padded / ours:.1f}x",
        f"{padded / median(in_memory):.1f}x",
    ]


def main(corpus: str, short: bool) -> None:
    manifest = read_corpus(DataConfig(corpus))
    clips = [resample(*decode(Path(path)), 16000) for path in manifest.column("path")]
    times = ("first pass s", "from files s", "from memory s", "padded s")
    print_row("encoder", "type", *times, "x real time", "share", "from files", "from memory")
    for name, shape in (SHORT_SHAPES if short else SHAPES).items():
        with TemporaryDirectory() as folder:
            print_row(name, *compare(random_whisper(folder, *shape), manifest, clips, short))


if __name__ == "__main__":
    main(*command_line(__doc__))
