"""What the benchmarks share: timing a call or a process, and the usual way to run Whisper."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch

from affect.audio import Samples
from affect.features import Pretrained
from affect.features.devices import encoder_dtype

AFFECT = [sys.executable, "-m", "affect"]


def command_line(usage: str) -> list[Any]:
    """The corpus, whether `--short` asks for tiny sizes, and the other arguments."""
    arguments = [argument for argument in sys.argv[1:] if argument != "--short"]
    if not arguments:
        sys.exit(usage)
    return [arguments[0], "--short" in sys.argv, *arguments[1:]]


def print_row(*cells: object) -> None:
    """Of a Markdown table, at once, so that a benchmark which is stopped keeps what it has."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


@dataclass(frozen=True)
class Finished:
    seconds: float
    output: str
    # The peaks in MB: of all resident memory, and of what is not a mapped file.
    memory: float
    private_memory: float


def process(command: Sequence[Any], folder: Path, **variables: Any) -> Finished:
    """The whole process, imports included. Memory is watched through Linux's /proc."""
    env = os.environ | {name: str(value) for name, value in variables.items()}
    peaks = {"VmHWM": 0, "RssAnon": 0}
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started = time.perf_counter()
        running = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=env, stdout=output, stderr=errors
        )
        status = Path(f"/proc/{running.pid}/status")
        while running.poll() is None:
            for line in status.read_text().splitlines() if status.exists() else []:
                name, _, value = line.partition(":")
                if name in peaks:
                    peaks[name] = max(peaks[name], int(value.split()[0]))
            time.sleep(0.02)
        elapsed = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if running.returncode:
            sys.exit(f"{command[:6]} failed:\n{errors.read()[-3000:]}")
        return Finished(elapsed, output.read(), *(peak / 1024 for peak in peaks.values()))


def padded_seconds_per_clip(features: Pretrained, clips: Sequence[Samples]) -> float:
    """transformers' call at its best batch size, with our precision and only the layers we use.

    Every clip is padded to 30 s and so costs the same, which lets a few stand for all.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device, dtype = features.device, encoder_dtype(features.precision, features.device)
    bands = transformers.WhisperFeatureExtractor.from_pretrained(features.encoder)
    encoder = transformers.WhisperModel.from_pretrained(
        features.encoder, encoder_layers=max(features.layer_numbers), dtype=dtype
    ).encoder.to(device)

    @torch.inference_mode()
    def call(count: int) -> None:
        batch = [clips[number % len(clips)] for number in range(count)]
        inputs = bands(batch, sampling_rate=16000, return_tensors="pt", device=device)
        hidden = encoder(inputs.input_features.to(device, dtype), output_hidden_states=True)
        for layer in features.layer_numbers:
            hidden.hidden_states[layer].mean(dim=1).cpu()

    sizes = (16, 64, 128) if device == "cuda" else (1, 2, 4)
    return min(seconds(lambda n=size: call(n)) / size for size in sizes for _ in range(3))
