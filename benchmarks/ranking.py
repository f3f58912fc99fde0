"""Whether `affect analyse` finds the ten angry calls among 100 that are made up from corpora.

    python benchmarks/ranking.py COMMON_VOICE ACTED_CORPUS... [--seed N] [--model DIR]

A call is mono, 8 kHz mu-law, and its two parties take turns. Each of the agents and of the callers
is another person, who says four ordinary clips. Most are Common Voice readers. The other callers
are the last twelve actors of each corpus saying neutral clips, so that a studio's sound gives
nothing away. Ten of those, drawn from the corpora in turn, also say three angry clips in a row. All
clips are equally loud. The model must have met none of these corpora.

Earlier actors, and readers with fewer than four clips, are left for work on the ranking measure.
"""

import argparse
from collections.abc import Sequence
from itertools import cycle, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile

import affect
from affect.audio import Samples, decode, resample
from affect.data.loading import DataConfig, read_corpus
from affect.workflows.analyse.run import Analysis

RATE, CALLS, ANGRY_CALLS, ACTORS_PER_CORPUS, TOP = 8000, 100, 10, 12, 12
ORDINARY_TURNS, ANGRY_TURNS = 4, 3
Random = np.random.Generator


def readers(common_voice: Path, random: Random) -> list[list[Path]]:
    """Each speaker's ordinary turns, from a folder with a subfolder for each language."""
    clips: dict[str, set[Path]] = {}
    for table in sorted(common_voice.glob("*/*.tsv")):
        for row in pd.read_csv(table, sep="\t", quoting=3).itertuples():
            if (path := table.parent / "clips" / row.path).is_file():
                clips.setdefault(row.client_id, set()).add(path)
    enough = [sorted(own) for own in clips.values() if len(own) >= ORDINARY_TURNS]
    return [draw(own, ORDINARY_TURNS, random) for own in draw(enough, len(enough), random)]


def actors(corpora: Sequence[str], random: Random) -> list[tuple[str, pd.DataFrame]]:
    """Each actor's corpus and clips, from one corpus after another."""
    each = []
    for corpus in corpora:
        manifest = read_corpus(DataConfig(corpus))
        own = [(manifest.name, clips) for _, clips in manifest.table.groupby("speaker")]
        each.append(draw(own[-ACTORS_PER_CORPUS:], ACTORS_PER_CORPUS, random))
    return [one for some in zip_longest(*each) for one in some if one]


def draw(items: Sequence, count: int, random: Random) -> list:
    return [items[index] for index in random.permutation(len(items))[:count]]


def turn(path: Path, random: Random) -> Samples:
    """A clip, and a pause."""
    clip = resample(*decode(path), RATE)
    return np.pad(clip * (0.05 / clip.std()), (0, random.integers(RATE // 2, RATE)))


def write_calls(folder: Path, common_voice: Path, corpora: Sequence[str], random: Random) -> Path:
    """Returns their table."""
    ordinary, acted, rows = iter(readers(common_voice, random)), actors(corpora, random), []
    for number in range(CALLS):
        source, is_angry = "common-voice", number < ANGRY_CALLS
        if number < len(acted):
            source, clips = acted[number]
            paths = clips.groupby("label")["path"].agg(list)
            caller = draw(paths["neutral"], ORDINARY_TURNS, random)
            if is_angry:
                first = random.integers(ORDINARY_TURNS + 1)
                caller[first:first] = draw(paths["anger"], ANGRY_TURNS, random)
        else:
            caller = next(ordinary)
        pairs = zip(cycle(next(ordinary)), caller)
        samples = np.concatenate([turn(path, random) for pair in pairs for path in pair])
        samples += random.normal(0, 5e-4, len(samples))
        soundfile.write(folder / f"{number}.wav", samples.clip(-1, 1), RATE, "ULAW")
        rows.append({"file": f"{number}.wav", "caller": source, "angry": is_angry})
    pd.DataFrame(rows).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def report(analysis: Analysis) -> None:
    angry = [call for call in analysis.calls if call["angry"] == "True"]
    found = sum(call["rank"] <= TOP for call in angry)
    print(f"By {', '.join(analysis.negative)}: {found} of {len(angry)} are in the top {TOP}.")
    for call in analysis.calls:
        if call["rank"] <= TOP or call in angry:
            kind = "angry" if call in angry else "ordinary"
            print(f"  {call['rank']:3} {call['score']:.2f} {kind:8} {call['caller']:12}", end=" ")
            print(call["moment_label"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("common_voice", type=Path)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        random = np.random.default_rng(given.seed)
        table = write_calls(Path(scratch), given.common_voice, given.corpora, random)
        for negative in (None, "anger,disgust,fear,sadness"):
            report(affect.analyse(given.model, table, Path(scratch, "out"), negative=negative))


if __name__ == "__main__":
    main()
