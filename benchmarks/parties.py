"""How well voices on one channel are told apart, and what that costs.

    python benchmarks/parties.py RAVDESS [CONVERSATIONS]

RAVDESS gives made-up calls at 8 kHz: 24 of one actor and 48 of two, each of 30 clips in any mood.
CONVERSATIONS is a folder of recordings, which are mixed to mono, with a `turns.csv` of `file`,
`party`, `start` and `end`. Files whose names are alike up to a hyphen are scored together.

"Wrong" is the share of the time that one person speaks, and that has a row, which goes to the wrong
party under the best one-to-one matching. DER is pyannote.metrics' diarisation error rate, which
adds missed and false speech, with overlaps included.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyannote import core
from pyannote.metrics.diarization import DiarizationErrorRate

import affect
from affect.audio import Clip, decode, open_audio, resample
from affect.data.loading import DataConfig, read_corpus
from affect.inference.parties.assignment import Conversation
from affect.inference.parties.request import Parties
from affect.inference.parties.voices import Voices
from affect.text.columns import align

RATE, FRAME, CLIPS_PER_CALL = 8000, 160, 30
COLUMNS = ["", "parties", "calls", "right count", "wrong", "DER", "DER, 0.25 s collars"]
# Who speaks, from when to when.
Turn = tuple[Any, float, float]


class Call(NamedTuple):
    audio: Clip
    turns: list[Turn]


def made_up_call(clips: pd.DataFrame, speakers: Sequence[str], seed: int) -> Call:
    """Clips in random order, at their recorded levels, with pauses of 0.1 to 1 s over faint noise.

    Each is cut from its first to its last 20 ms within 35 dB of its loudest.
    """
    random, parts, turns, samples = np.random.default_rng(seed), [], [], 0
    own = clips[clips["speaker"].isin(speakers)].groupby("speaker")
    chosen = own.sample(CLIPS_PER_CALL // len(speakers), random_state=random)
    for row in chosen.sample(frac=1, random_state=random).itertuples():
        clip = resample(*decode(row.path), RATE)
        power = np.square(clip[: len(clip) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
        loud = np.flatnonzero(power > power.max() * 10**-3.5) * FRAME
        clip = clip[loud[0] : loud[-1] + FRAME]
        turns.append((row.speaker, samples / RATE, (samples + len(clip)) / RATE))
        parts.append(np.pad(clip, (0, random.integers(RATE // 10, RATE))))
        samples += len(parts[-1])
    audio = np.concatenate(parts) + random.normal(0, 3e-5, samples)
    return Call((audio.astype("f4"), RATE), turns)


def made_up_calls(clips: pd.DataFrame, steps: Sequence[int]) -> Iterator[Call]:
    """Each actor with the one `step` further on. In RAVDESS an even step keeps the sex."""
    actors = sorted(set(clips["speaker"]))
    for step in steps:
        for number, actor in enumerate(actors):
            speakers = sorted({actor, actors[(number + step) % len(actors)]})
            yield made_up_call(clips, speakers, 100 * step + number)


def recorded_calls(folder: Path) -> dict[str, list[Call]]:
    groups: dict[str, list[Call]] = {}
    for file, own in pd.read_csv(folder / "turns.csv").groupby("file"):
        turns = list(zip(own["party"], own["start"], own["end"], strict=True))
        groups.setdefault(file.split("-")[0], []).append(Call(decode(folder / file), turns))
    return groups


def score(name: str, calls: Sequence[Call], voices: Voices, told: bool) -> list[str]:
    """A row of the table. With `told`, the number of parties is given."""
    alone = DiarizationErrorRate(skip_overlap=True)
    # pyannote's collar is the whole width around a boundary.
    strict, lenient, right = DiarizationErrorRate(), DiarizationErrorRate(collar=0.5), 0
    for (samples, rate), turns in calls:
        reference = annotation(turns)
        parties = Parties(count=len(reference.labels()) if told else None)
        found = Conversation(open_audio(samples, rate), parties, voices)
        answer = annotation([(row.party, row.start, row.end) for row in found])
        right += len(answer.labels()) == len(reference.labels())
        for metric in (alone, strict, lenient):
            metric(reference, answer, uem=core.Timeline([core.Segment(0, len(samples) / rate)]))
    wrong = alone["confusion"] / (alone["confusion"] + alone["correct"])
    rates = (f"{share:.1%}" for share in (wrong, abs(strict), abs(lenient)))
    return [name, "given" if told else "auto", str(len(calls)), str(right), *rates]


def annotation(turns: Sequence[Turn]) -> core.Annotation:
    result = core.Annotation()
    for number, (party, start, end) in enumerate(turns):
        result[core.Segment(start, end), number] = str(party)
    return result.support()


def cost(calls: Sequence[Call]) -> str:
    """The shipped model's timelines, loaded and warm: the best of three rounds, taken in turn."""
    model, seconds = affect.load(), {"channels": [], "auto": []}
    for parties in list(seconds) * 3:
        start = time.perf_counter()
        for call in calls:
            model.timeline(*call.audio, parties)
        seconds[parties].append(time.perf_counter() - start)
    plain, auto = map(min, seconds.values())
    return f"{auto:.2f} s, against {plain:.2f} s with one party a channel: {auto / plain:.2f}x"


def main(corpus: str, conversations: str | None = None) -> None:
    clips, voices = read_corpus(DataConfig(corpus)).table, Voices()
    groups = recorded_calls(Path(conversations)) if conversations else {}
    groups["two actors, mixed sex"] = list(made_up_calls(clips, [1]))
    groups["two actors, same sex"] = list(made_up_calls(clips, [2]))
    table = [
        score(name, calls, voices, told) for name, calls in groups.items() for told in (False, True)
    ]
    table.append(score("one actor", list(made_up_calls(clips, [0])), voices, told=False))
    print(align([COLUMNS, *table], text_columns=2))
    name, calls = next(iter(groups.items()))
    print(f"Timelines of {name}: {cost(calls[:6])}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
