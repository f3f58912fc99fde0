"""A timeline of a two-party call that is put together from a corpus's clips and pauses.

    python benchmarks/call.py CORPUS

A turn is a clip from its first to its last 20 ms within 35 dB of its loudest, which owes nothing
to the detector. It is found if rows on its channel cover half of it.
"""

import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
from measure import AFFECT, padded_seconds_per_clip, process

from affect.audio import decode, resample
from affect.data.loading import DataConfig, read_corpus
from affect.models.folder import SHIPPED, load_model
from affect.text.columns import align

RATE, FRAME = 16000, 320


def write_call(file: Path, corpus: str, seconds: float) -> list[tuple[int, float, float]]:
    """Each turn's channel, start and end. Pauses last up to a second, over faint noise."""
    random, turns, time = np.random.default_rng(0), [], 0.0
    paths = random.permutation(read_corpus(DataConfig(corpus)).column("path"))
    with soundfile.SoundFile(file, "w", RATE, 2) as call:
        while time < seconds:
            clip, channel = (
                resample(*decode(Path(paths[len(turns) % len(paths)])), RATE),
                len(turns) % 2,
            )
            power = np.square(clip[: len(clip) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
            loud = np.flatnonzero(power > power.max() * 10**-3.5) * FRAME / RATE
            block = random.normal(0, 3e-5, (len(clip) + random.integers(RATE // 2, RATE), 2))
            block[: len(clip), channel] += clip
            call.write(block.clip(-1, 1))
            turns.append((channel, time + loud[0], time + loud[-1] + FRAME / RATE))
            time += len(block) / RATE
    return turns


def main(corpus: str) -> None:
    features = load_model(SHIPPED).spec.features
    per_stretch = padded_seconds_per_clip(features, [np.zeros(2 * RATE, np.float32)])
    table = [["minutes", "turns", "found", "outside a turn", "peak MB", "s", "faster than padded"]]
    with TemporaryDirectory() as scratch:
        for minutes in (6, 60):
            turns = write_call(Path(scratch, "call.wav"), corpus, 60 * minutes)
            command = [*AFFECT, "predict", "call.wav", "--timeline", "--format", "csv"]
            done = process(command, Path(scratch))
            rows = pd.read_csv(io.StringIO(done.output))
            overlaps = []
            for channel, start, end in turns:
                own = rows[rows["channel"] == channel]
                overlaps.append((own["end"].clip(start, end) - own["start"].clip(start, end)).sum())
            found = np.mean(overlaps >= np.diff(np.array(turns)[:, 1:])[:, 0] / 2)
            outside = 1 - sum(overlaps) / (rows["end"] - rows["start"]).sum()
            ratio = per_stretch * len(rows) / done.seconds
            cells = [f"{found:.1%}", f"{outside:.1%}", f"{done.memory:.0f}", f"{done.seconds:.1f}"]
            table.append([str(minutes), str(len(turns)), *cells, f"{ratio:.1f}x"])
    print(align(table))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
