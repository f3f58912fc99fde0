"""Every feature through Python, the command line and make, at a small size and ten times that.

    python benchmarks/everything.py CORPUS [WORD ...]

Words keep only the rows whose names hold one of them. Python and the baseline are timed in this
process, after a call to warm up. The command line and make are whole processes: for features and
fits, a run of one fit and one epoch, with MLflow and the report.
"""

import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import baselines
import numpy as np
import soundfile
import transformers
from call import write_call
from measure import AFFECT, padded_seconds_per_clip, process, seconds

import affect
from affect.data.loading import DataConfig, read_corpus
from affect.data.splits import SplitConfig
from affect.features import Pretrained
from affect.features.base import Extractor, FeatureSet
from affect.features.devices import encoder_dtype
from affect.features.extraction import Recordings
from affect.models.folder import SHIPPED, load_model
from affect.report.comparison import compare, find_runs
from affect.report.data_summary import describe_data
from affect.report.page import write_report
from affect.runs.folder import RunFolder
from affect.training.estimators import estimator_for
from affect.training.experiment import load_experiment
from affect.training.fold import FoldData
from affect.training.plan import Plan, Planner

ROOT = Path(__file__).parents[1]
SMALL = 50
WAV2VEC2 = "facebook/wav2vec2-base-960h"
ONE_FIT = ["trainer.max_epochs=1", "split.validation=0"]


@dataclass(frozen=True)
class Case:
    name: str
    python: Callable[[], object]
    # What follows `affect`.
    command: list[object]
    baseline: str
    baseline_seconds: Callable[[], float]
    cold: bool = False
    stdin: str = os.devnull


def fresh() -> Path:
    return Path(mkdtemp(dir=Path.cwd()))


def timed(work: Callable[..., object], *arguments: object) -> Callable[[], float]:
    """The faster of two calls if they are short, so that the first may warm up."""

    def measure() -> float:
        first = seconds(partial(work, *arguments))
        return first if first > 4 else min(first, seconds(partial(work, *arguments)))

    return cache(measure)


@lru_cache(maxsize=1)
def built(features: FeatureSet) -> Extractor:
    """Its weights are loaded once, as the baseline's are."""
    return features.build()


@cache
def padded(features: Pretrained) -> float:
    return padded_seconds_per_clip(features, [np.zeros(40000, np.float32)])


def data_cases(corpus: str, clips: int) -> Iterator[Case]:
    table = read_corpus(DataConfig(corpus)).table.sample(clips, random_state=0)
    tested = table["speaker"].isin(sorted(set(table["speaker"]))[::5])
    table = table.assign(file=table["path"], split=np.where(tested, "test", "train"))
    data, paths = Path(f"{clips}.csv").absolute(), table["path"].tolist()
    table[["file", "label", "speaker", "split"]].to_csv(data, index=False)
    read = partial(read_corpus, DataConfig(str(data)))

    def check() -> None:
        describe_data(DataConfig(str(data)), SplitConfig())

    loop = timed(baselines.check, paths)
    yield Case("check", check, ["check", data], "a soundfile loop", loop, cold=True)

    wav2vec2 = transformers.AutoModel.from_pretrained(
        WAV2VEC2, num_hidden_layers=8, dtype=encoder_dtype("auto", "cpu")
    )
    smile = partial(timed, baselines.smile, paths)
    sets = {
        "mel": ("lstm", "a torchaudio loop", timed(baselines.mel, paths, fresh())),
        "raw": (
            "iemocap/raw-classification",
            "a soundfile loop",
            timed(baselines.raw, paths, fresh()),
        ),
        "is09": ("iemocap/is09-classification", "opensmile", smile("IS09", True)),
        "egemaps": ("iemocap/egemaps-classification", "opensmile", smile("eGeMAPSv02", True)),
        "compare16": ("functionals", "opensmile", smile("ComParE_2016", False)),
        "whisper-base": ("whisper-fast", "transformers", None),
        "whisper-small": ("whisper", "transformers", None),
        "wav2vec2": (
            f"whisper features.encoder={WAV2VEC2}",
            "transformers",
            timed(baselines.wav2vec2, paths, wav2vec2),
        ),
    }
    for name, (words, peer, theirs) in sets.items():
        experiment, *overrides = words.split()
        features = load_experiment(experiment, overrides).features
        command = ["train", experiment, "--data", data, *overrides, *ONE_FIT]
        extract = partial(lambda f: Recordings(read()).features(f, extractor=built(f)), features)
        theirs = theirs or partial(lambda f: clips * padded(f), features)
        for cold in (True, False):
            yield Case(
                f"{name}, {'cold' if cold else 'warm'}", extract, command, peer, theirs, cold
            )

    @cache
    def head() -> tuple[Plan, Callable[[], float]]:
        plan = Planner().plan(load_experiment("whisper").with_data(data))
        return plan, timed(baselines.kernel_ridge, plan)

    def solve() -> None:
        plan = head()[0]
        estimator_for(plan.experiment).fit(FoldData(plan, plan.split.folds[0]), Path())

    yield Case("ridge head", solve, [], "scikit-learn", lambda: head()[1]())

    @cache
    def runs() -> list[RunFolder]:
        folds = [*ONE_FIT, "split.kind=speaker", "split.folds=2"]
        return [affect.train("lstm", data, f"{clips}-{n}", [*folds, f"seed={n}"]) for n in (0, 1)]

    folders = [Path(f"{clips}-{n}").absolute() for n in (0, 1)]

    def rank() -> None:
        compare([found for run in runs() for found in find_runs(run.folder)])

    one, gap = timed(baselines.interval, folders[0]), timed(baselines.interval, *folders)
    report = ["fuse", *folders]
    yield Case("report", lambda: write_report(runs()[0]), report, "one scipy interval", one)
    yield Case("compare", rank, ["compare", *folders], "one scipy interval", gap)


def prediction_cases(corpus: str, files: int, minutes: int) -> Iterator[Case]:
    predictor, features = affect.load(), load_model(SHIPPED).spec.features
    folder, call = fresh(), str(fresh() / "call.wav")
    for number, path in enumerate(np.resize(read_corpus(DataConfig(corpus)).column("path"), files)):
        (folder / f"{number}.wav").symlink_to(path)
    write_call(Path(call), corpus, 60 * minutes)

    def predict() -> None:
        list(predictor.predict_files(folder.iterdir()))

    def stream() -> None:
        live = predictor.stream(16000, 2)
        for chunk in soundfile.blocks(call, 320, dtype="int16"):
            live.feed(chunk)

    def each_stretch() -> float:
        return len(predictor.timeline(call).rows) * padded(features)

    each_file = cache(lambda: files * padded(features))
    yield Case(f"predict, {files} file(s)", predict, ["predict", folder], "transformers", each_file)
    timeline = Case(
        f"timeline, {minutes} min",
        partial(predictor.timeline, call),
        ["predict", call, "--timeline"],
        "transformers",
        cache(each_stretch),
    )
    yield timeline
    live = ["predict", "-", "--timeline"]
    yield replace(timeline, name=f"stream, {minutes} min", python=stream, command=live, stdin=call)


def run(case: Case) -> list[str]:
    def cache_folder() -> str:
        return str(fresh() if case.cold else Path("cache").absolute())

    def python() -> None:
        os.environ["AFFECT_CACHE"] = cache_folder()
        case.python()

    if not case.cold:
        python()
    ours, cells = timed(python)(), []
    if case.command:
        words = [str(word) for word in case.command]
        target = words[1:] if words[0] == "train" else words
        make = ["make", "-sC", ROOT, target[0]]
        for interface in ("command line", "make"):
            folder = fresh()
            out = ["--out", str(folder / "out")] if words[0] in ("train", "fuse") else []
            arguments = f"ARGS={shlex.join([*target[1:], *out])}"
            command = [*make, arguments] if interface == "make" else [*AFFECT, *words, *out]
            redirected = ["sh", "-c", 'exec "$@" < "$0"', case.stdin, *command]
            cells.append(f"{process(redirected, folder, AFFECT_CACHE=cache_folder()).seconds:.1f}")
    theirs = case.baseline_seconds()
    times = [f"{ours:.3f}", *(cells or ["-", "-"]), f"{theirs:.3f}"]
    return [case.name, *times, f"{theirs / ours:.1f}x", case.baseline]


def main(corpus: str, *words: str) -> None:
    corpus, layout = str(Path(corpus).absolute()), "{:24}{:>9}{:>9}{:>9}{:>10}{:>9}  {}"
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        groups = {f"{clips} clips": data_cases(corpus, clips) for clips in (SMALL, 10 * SMALL)}
        groups |= {
            "small": prediction_cases(corpus, 1, 1),
            "large": prediction_cases(corpus, 1000, 10),
        }
        for title, cases in groups.items():
            print(
                layout.format(
                    f"{title}, in s", "Python", "command", "make", "baseline", "faster", ""
                )
            )
            for case in cases:
                if not words or any(word in case.name for word in words):
                    print(layout.format(*run(case)), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
