"""Small made-up corpora in the real IEMOCAP and ComParE layouts, for the demo and the tests."""

import wave
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affect.data.corpora import compare, iemocap

RATE = 16000
_VOWEL_FORMANTS = np.array([[700, 1200, 2600], [400, 2000, 2700], [450, 900, 2400]])


@dataclass(frozen=True)
class Manner:
    pitch: float  # times the speaker's own
    energy: float
    syllables_per_second: float


MANNERS = {
    "ang": Manner(1.35, 0.50, 5.5),
    "hap": Manner(1.50, 0.25, 4.5),
    "exc": Manner(1.70, 0.40, 6.5),
    "neu": Manner(1.00, 0.14, 3.8),
    "sad": Manner(0.85, 0.05, 2.5),
}
_VALENCE = {"l": "sad", "m": "neu", "h": "hap"}


@dataclass(frozen=True)
class Voice:
    pitch: float
    formant_scale: float
    loudness: float

    @classmethod
    def draw(cls, rng: np.random.Generator, female: bool) -> "Voice":
        pitch = rng.uniform(170, 220) if female else rng.uniform(100, 135)
        return cls(pitch, rng.uniform(0.95, 1.05) + 0.12 * female, rng.uniform(0.8, 1.2))

    def say(self, manner: Manner, seconds: float, rng: np.random.Generator) -> NDArray[np.float64]:
        """Syllables of a buzz, shaped by the formants of random vowels."""
        time = np.arange(round(seconds * RATE)) / RATE
        pitch_wobble, energy_wobble, tempo_wobble = rng.normal(1, [0.05, 0.12, 0.08])
        syllable = time * manner.syllables_per_second * tempo_wobble
        pitch = self.pitch * manner.pitch * pitch_wobble
        phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.06 * np.sin(1.3 * syllable))) / RATE
        harmonics = np.arange(1, int(3500 / pitch) + 1)
        distances = harmonics * pitch - self.formant_scale * _VOWEL_FORMANTS[..., None]
        gains = 0.3 / harmonics + (1 / (1 + (distances / 120) ** 2)).sum(axis=1) / harmonics**0.5
        vowels = rng.integers(len(gains), size=int(syllable[-1]) + 1)[syllable.astype(int)]
        buzz = (gains[vowels] * np.sin((phase[:, None] * harmonics).astype("f4"))).sum(axis=1)
        speech = buzz / np.abs(buzz).max() * np.sin(np.pi * syllable) ** 2
        level = manner.energy * self.loudness * energy_wobble
        return np.asarray(level * speech + rng.normal(0, 0.002, len(time)))


def write_wav(path: Path, samples: NDArray[np.floating], rate: int = RATE) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).round().astype("<i2").tobytes())


def make_iemocap(root: Path, turns: int = 10, seconds: tuple[float, float] = (1, 6)) -> Path:
    """Five sessions of two actors, each with `turns` in an improvised and a scripted dialog."""
    rng = np.random.default_rng(0)
    for session in range(1, 6):
        folder = root / f"Session{session}"
        voices = {sex: Voice.draw(rng, sex == "F") for sex in "FM"}
        for dialog in (f"Ses0{session}F_impro01", f"Ses0{session}M_script01_1"):
            lines, clock = ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]", ""], 0.0
            for sex, (number, code) in product("FM", enumerate(islice(cycle(MANNERS), turns))):
                turn, length = f"{dialog}_{sex}{number:03d}", _duration(seconds, rng)
                samples = voices[sex].say(MANNERS[code], length, rng)
                write_wav(folder / "sentences/wav" / dialog / f"{turn}.wav", samples)
                times = f"[{clock:.4f} - {clock + length:.4f}]"
                lines += [
                    f"{times}\t{turn}\t{code}\t[3.0000, 3.0000, 3.0000]",
                    *_evaluations(code, f"{sex}{session}" if "impro" in dialog else None, rng),
                    "",
                ]
                clock += length
            summary = folder / "dialog/EmoEvaluation" / f"{dialog}.txt"
            summary.parent.mkdir(parents=True, exist_ok=True)
            summary.write_text("\n".join(lines) + "\n")
    return root


def _duration(seconds: tuple[float, float], rng: np.random.Generator) -> float:
    """Mostly short, as turns in a conversation are."""
    return float(seconds[0] + (seconds[1] - seconds[0]) * rng.random() ** 2)


def _evaluations(code: str, self_rater: str | None, rng: np.random.Generator) -> list[str]:
    doubt = code if rng.random() < 0.6 else str(rng.choice(list(iemocap.WORDS)))
    votes = {"E1": code, "E2": code, "E4": doubt} | ({self_rater: code} if self_rater else {})
    lines = [f"C-{rater}:\t{iemocap.WORDS[vote]};\t()" for rater, vote in votes.items()]
    return lines + [f"A-{rater}:\tval 3; act 3; dom  3;\t()" for rater in ("E3", "E4")]


def make_compare(root: Path, speakers: int = 6, seconds: float = 8) -> Path:
    """Nine clips from each of `speakers` per part, one of them negative. Test labels are blind."""
    rng = np.random.default_rng(1)
    rows = ["file_name\tValence"]
    for part in ("train", "devel", "test"):
        voices = [Voice.draw(rng, number % 2 == 0) for number in range(speakers)]
        clips = list(product(voices, "lmmmmhhhh"))
        for number, index in enumerate(rng.permutation(len(clips)), start=1):
            (voice, label), name = clips[index], f"{part}_{number:04d}.wav"
            write_wav(root / "wav" / name, voice.say(MANNERS[_VALENCE[label]], seconds, rng))
            rows += [f"{name}\t{label}"] if part != "test" else []
    (root / "lab").mkdir(exist_ok=True)
    (root / "lab" / f"{compare.NAME}.tsv").write_text("\n".join(rows) + "\n")
    return root
