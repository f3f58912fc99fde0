"""What a user would write with the usual libraries, for each thing that affect does."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import opensmile
import pandas as pd
import soundfile
import torch
import torchaudio
from scipy.stats import bootstrap
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import StandardScaler

import affect.features
from affect.training.estimators.ridge import PENALTIES
from affect.training.plan import Plan


def read(path: str) -> torch.Tensor:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return torchaudio.functional.resample(torch.from_numpy(samples).mean(dim=1), rate, 16000)


def check(paths: Sequence[str]) -> None:
    for samples in map(read, paths):
        hashlib.sha256(samples.numpy().tobytes()), samples.aminmax(), (samples.abs() > 0.999).sum()


def raw(paths: Sequence[str], folder: Path) -> None:
    for number, samples in enumerate(map(read, paths)):
        np.save(folder / f"{number}.npy", (samples - samples.mean()) / samples.std())


def mel(paths: Sequence[str], folder: Path) -> None:
    bands = torchaudio.transforms.MelSpectrogram(16000, 640, hop_length=256, n_mels=64, power=1)
    for number, samples in enumerate(map(read, paths)):
        np.save(folder / f"{number}.npy", bands(samples).clamp_min(1e-8).log())


def smile(paths: Sequence[str], name: str, rolling: bool) -> None:
    include = Path(affect.features.__file__).with_name("rolling.conf.inc")
    options = {"frameModeFunctionalsConf": str(include)} if rolling else None
    extractor = opensmile.Smile(opensmile.FeatureSet[name], options=options)
    if rolling:  # its file loop refuses more than one row of functionals
        for path in paths:
            extractor(read(path).numpy(), 16000)
    else:
        extractor.process_files(paths)


@torch.inference_mode()
def wav2vec2(paths: Sequence[str], model: torch.nn.Module) -> None:
    for samples in map(read, paths):
        inputs = torch.layer_norm(samples, samples.shape)[None].to(model.dtype)
        model(inputs, output_hidden_states=True)


def kernel_ridge(plan: Plan) -> None:
    """With the penalty chosen on held-out speakers."""
    rows, manifest = plan.split.folds[0].train, plan.manifest
    inputs = StandardScaler().fit_transform(plan.clips.frames[plan.clips.offsets[rows]])
    search = GridSearchCV(KernelRidge(kernel="rbf"), {"alpha": PENALTIES}, cv=GroupKFold(5))
    targets = np.eye(len(manifest.classes))[manifest.targets()[rows]]
    search.fit(inputs, targets, groups=manifest.column("speaker")[rows])


def interval(*runs: Path) -> None:
    """One run's UAR, or the gap between two, with 2,000 resamples."""
    tables = [pd.read_csv(run / "predictions.csv") for run in runs]
    labels = pd.Categorical(tables[0]["label"])
    guesses = [pd.Categorical(t["prediction"], labels.categories).codes for t in tables]

    def score(rows: np.ndarray) -> float:
        first, *rest = (balanced_accuracy_score(labels.codes[rows], g[rows]) for g in guesses)
        return first - sum(rest)

    bootstrap([np.arange(len(labels))], score, n_resamples=2000, method="percentile")
