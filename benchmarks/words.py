"""The word error rate of `affect analyse --words all` on transcribed calls.

    python benchmarks/words.py CONVERSATIONS [WHISPER...]

The folder's `turns.csv` has file, channel, start and text. Each channel's words are joined in order
and compared with its turns', so speech that the detector misses counts too. Both go through
Whisper's English normaliser, which drops fillers and marks such as [noise], and writes numbers as
digits. The language is detected.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from measure import print_row
from transformers import WhisperTokenizer

import affect


def edit_distance(said: Sequence[str], heard: Sequence[str]) -> int:
    row = list(range(len(heard) + 1))
    for count, word in enumerate(said, start=1):
        above, row = row, [count]
        for index, other in enumerate(heard):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


def main(folder: Path, models: Sequence[str]) -> None:
    normalise = WhisperTokenizer.from_pretrained("openai/whisper-small").normalize

    def by_channel(table: pd.DataFrame, column: str) -> dict[tuple[str, int], list[str]]:
        table = table.dropna(subset=column).sort_values("start")
        channels = table.groupby([table["file"].map(lambda file: Path(file).name), "channel"])
        return {key: normalise(" ".join(rows[column])).split() for key, rows in channels}

    said = by_channel(pd.read_csv(folder / "turns.csv"), "text")
    files, words = sorted({folder / file for file, _ in said}), sum(map(len, said.values()))
    print_row("model", "calls", "words", "word error rate", "s")
    for model in models:
        with TemporaryDirectory() as out:
            started = time.perf_counter()
            affect.analyse(None, files, out, words="all", words_model=model)
            seconds = time.perf_counter() - started
            heard = by_channel(
                pd.read_csv(Path(out, "segments.csv"), dtype={"words": str}), "words"
            )
        errors = sum(edit_distance(said.get(key, []), heard.get(key, [])) for key in said | heard)
        print_row(model, len(files), words, f"{errors / words:.1%}", f"{seconds:.0f}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or ["openai/whisper-small"])
