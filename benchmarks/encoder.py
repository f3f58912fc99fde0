"""Whisper extraction beside the machine's matrix-product rate and transformers' padded call.

    python benchmarks/encoder.py CORPUS

Ours is timed from the files to the filled cache: hashing, decoding and writing are included.
"""

import os
import sys
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import torch
from measure import padded_seconds_per_clip, seconds

from affect.audio import decode, resample
from affect.corpora import DataConfig, read_corpus
from affect.features import Pretrained
from affect.features.extraction import Recordings
from affect.features.whisper_encoder import SAMPLES_PER_TOKEN, stack_length
from affect.precision import encoder_dtype
from affect.text_table import align


def matrix_rate(dtype: torch.dtype, device: str) -> float:
    """The FLOP/s that large square products keep up for two seconds, at the best of their sizes."""
    rates = []
    for size in (8192,) if device == "cuda" else (1024, 2048):
        matrix, times = torch.randn(size, size, device=device).to(dtype), []
        while sum(times[1:]) < 2:
            times.append(seconds(lambda m=matrix: m @ m.T))
        rates.append(2 * size**3 / mean(times[1:]))
    return max(rates)


def operations(features: Pretrained, samples: int) -> int:
    """Of the matrix products for one clip, stand-in tokens included."""
    tokens, width = stack_length(-(-samples // SAMPLES_PER_TOKEN)), features.checkpoint.width
    convolutions = 12 * features.checkpoint.config["num_mel_bins"] * width + 6 * width**2
    layer = 24 * width**2 + 4 * tokens * width
    return tokens * (convolutions + max(features.layer_numbers) * layer)


def main(corpus: str) -> None:
    manifest = read_corpus(DataConfig(corpus))
    clips = [resample(*decode(Path(path)), 16000) for path in manifest.column("path")]
    rows = [["encoder", "type", "x real time", "GFLOP/s", "machine", "share", "faster than padded"]]
    for size in ("base", "small"):
        features = Pretrained(encoder=f"openai/whisper-{size}")
        features.prepare()
        dtype, times, rates = encoder_dtype("auto", features.device), [], []
        for _ in range(3):  # in turns, so that a busy spell hits both
            rates.append(matrix_rate(dtype, features.device))
            with TemporaryDirectory() as os.environ["AFFECT_CACHE"]:
                times.append(seconds(lambda f=features: Recordings(manifest).features(f)))
        ours, peak = median(times), median(rates)
        rate = sum(operations(features, len(clip)) for clip in clips) / ours
        padded = padded_seconds_per_clip(features, clips) * len(clips)
        speeds = (sum(map(len, clips)) / 16000 / ours, rate / 1e9, peak / 1e9)
        cells = [
            *(f"{speed:.0f}" for speed in speeds),
            f"{rate / peak:.0%}",
            f"{padded / ours:.1f}x",
        ]
        rows.append([features.encoder, str(dtype), *cells])
    print(align(rows, text_columns=2))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
