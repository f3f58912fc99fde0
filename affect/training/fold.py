"""One fold of a plan, as windows with their targets and weights. Any estimator fits on this."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affect.config import require
from affect.data.splits import Fold
from affect.data.windows import Indices, Windows, cut_windows
from affect.models import NetworkConfig
from affect.models.classifier import Classifier, ModelSpec
from affect.models.fingerprints import write_fingerprints
from affect.models.folder import save_model
from affect.training import balance
from affect.training.batches import WindowBatches
from affect.training.plan import Plan
from affect.training.statistics import mean_and_deviation, neutral_class


class FoldData:
    """Balancing and statistics see the training part alone.

    Rows here are those of the plan's segments. An augmented copy's row is its segment's, plus the
    number of segments for each set of copies.
    """

    def __init__(self, plan: Plan, fold: Fold) -> None:
        self.plan, self.fold = plan, fold
        self.experiment, self.clips, self.manifest = (
            plan.experiment,
            plan.clips,
            plan.segments.manifest,
        )
        self.train, self.validation = map(plan.segments.rows, (fold.train, fold.validation))
        self._sets = len(self.clips.offsets) // len(self.manifest)
        self.labels = np.tile(self.manifest.targets(), self._sets)
        self._clip_counts = np.bincount(self.labels[self.train], minlength=len(plan.target.classes))

        rows = self.train
        if self.experiment.balance.oversample:
            rule = balance.rarest_doubled if self.experiment.data.compare_rules else balance.repeats
            rows = rows.repeat(rule(self._clip_counts)[self.labels[rows]])
        self.train_rows = self.with_copies(rows)
        self.train_windows = self.cut(self.train_rows)

    def with_copies(self, rows: Indices) -> Indices:
        return np.add.outer(np.arange(self._sets) * len(self.manifest), rows).ravel()

    def batches(self, rows: Indices) -> WindowBatches:
        windows = self.cut(rows)
        rows = rows[windows.clip]
        targets = self.plan.target.encode(self.manifest)[rows % len(self.manifest)]
        return WindowBatches(self.clips, windows, targets, self._weights[rows].astype("f4"))

    def new_classifier(self, network: NetworkConfig) -> Classifier:
        """Untrained, but with the normalisation of this fold's training part."""
        features, classes = self.experiment.features, self.manifest.classes
        spec = ModelSpec(classes, features, self.experiment.windows, network)
        calibration, priors = self.experiment.calibration, self._training_priors()
        classifier = Classifier(replace(spec, calibration=calibration, training_priors=priors))
        rows = self.with_copies(self.train)
        if features.normalisation == "neutral":
            rows = rows[self.labels[rows] == neutral_class(self.experiment.data, self.manifest)]
            require(len(rows) > 0, f"fold {self.fold.name} has no neutral clip to normalise by")
        if features.normalisation != "signal":
            mean, deviation = mean_and_deviation(self.clips, rows)
            classifier.mean.copy_(mean)
            classifier.deviation.copy_(deviation)
        return classifier

    def save(self, classifier: Classifier, folder: Path) -> None:
        """As a model folder that says what it was trained on."""
        inspection, seen = self.plan.inspection, np.append(self.fold.train, self.fold.validation)
        start, name = self.plan.start, self.manifest.name
        trained_on = f"{start.trained_on}+{name}" if start else name
        classifier.spec = replace(
            classifier.spec, trained_on=trained_on, needs_speech=inspection.is_speech
        )
        save_model(classifier, folder)
        fingerprints = [inspection.fingerprints[row] for row in seen]
        write_fingerprints(folder, fingerprints, start.folder if start else None)

    def cut(self, rows: Indices) -> Windows:
        offsets, lengths = self.clips.offsets[rows], self.clips.lengths[rows]
        return cut_windows(offsets, lengths, self.experiment.windows)

    def _training_priors(self) -> tuple[float, ...]:
        """Each class's share of the loss's weight."""
        rows = self.train_rows[self.train_windows.clip]
        by_segment = np.bincount(rows % len(self.manifest), self._weights[rows], len(self.manifest))
        totals = by_segment[self.train] @ self.plan.target.encode(self.manifest)[self.train]
        return tuple((totals / totals.sum()).round(6).tolist())

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        """Each row's weight in the loss."""
        if not self.experiment.balance.loss_weights:
            return np.ones(len(self.labels))
        corpus = np.zeros_like(self.labels)
        if self.manifest.layout == "combined":
            numbers = np.unique(self.manifest.column("corpus"), return_inverse=True)[1]
            corpus = np.tile(numbers, self._sets)
        trained = self.train_rows[self.train_windows.clip]
        windows = np.zeros((len(self._clip_counts), corpus.max() + 1), np.int64)
        np.add.at(windows, (self.labels[trained], corpus[trained]), 1)
        by_class = (
            balance.rarest_doubled(self._clip_counts)
            if self.experiment.data.compare_rules
            else balance.inverse_frequency(windows.sum(axis=1))
        )
        speakers = self.manifest.column("speaker")[self.train]
        counts = [len(set(speakers[corpus[self.train] == n])) for n in range(windows.shape[1])]
        shares = np.minimum(counts, self.experiment.balance.corpus_speakers, dtype=float)
        return by_class[self.labels] * balance.even_corpora(windows, shares)[self.labels, corpus]
