from types import SimpleNamespace

import numpy as np
import pytest
import torch

from affect import AffectError
from affect.data.manifest import build_manifest
from affect.data.segments import SegmentTable
from affect.data.splits import Fold, Split
from affect.features.cache import CachedClips
from affect.training.batches import Batch, ResidentBatches, WindowNumbers
from affect.training.experiment import load_experiment
from affect.training.fold import FoldData
from affect.training.lightning.data import FoldDataModule
from affect.training.lightning.module import EmotionModule
from affect.training.plan import Plan

# Label, frames, and the value of each frame's first coefficient.
TRAIN = [("sad", 4, 9), ("neutral", 2, 1), ("neutral", 2, 3), *[("angry", 8, 5)] * 3]
HELD_OUT = [("neutral", 4, 1000), ("sad", 50, -1000)]
GENERIC = "data.module=generic"
PAPERS_OWN = ["compare/functionals", "compare/lstm1-balanced"]


@pytest.fixture
def data_module(tmp_path):
    labels, lengths, values = map(np.array, zip(*TRAIN, *HELD_OUT, strict=True))
    frames = np.stack([values.repeat(lengths), np.full(lengths.sum(), 0.1)], axis=1)
    frames.astype("f4").tofile(tmp_path / "frames")
    clips = CachedClips(tmp_path / "frames", 2, [], lengths.cumsum() - lengths, lengths)
    votes = {f"votes_{label}": 1 for label in labels}
    rows = [{"file": "f", "label": str(label), **votes} for label in labels]
    manifest = build_manifest("m", "compare", tmp_path, rows)
    fold = Fold("1", np.arange(6), np.array([6]), np.array([7]))

    inspection = SimpleNamespace(manifest=manifest)
    segments = SegmentTable.of(manifest, np.ones(len(manifest)), {})

    def build(*overrides, name="compare/lstm1"):
        sizes = ["features=mel-8k", "features.bands=2", "windows.size=4", "windows.step=2"]
        experiment = load_experiment(name, [*sizes, *overrides])
        plan = Plan(experiment, inspection, Split("", [fold], None), segments, clips)
        return FoldDataModule(FoldData(plan, fold))

    return build


def statistics(data):
    classifier = EmotionModule(data).classifier
    return classifier.mean.tolist(), classifier.deviation.tolist()


def training_loss(data, probabilities, targets, weights):
    """Of one step, for a network that answers with these probabilities."""
    module = EmotionModule(data)
    module.classifier.network.forward = lambda frames, lengths: torch.tensor(probabilities).log()
    module.on_train_start()
    count = len(weights)
    frames, lengths = torch.zeros(count, 4, 2), torch.full((count,), 4)
    batch = Batch(frames, lengths, targets, torch.tensor(weights), torch.arange(count))
    return module.training_step(batch, 0).item()


def epoch(loader):
    """Windows per class, and each class's loss weight: angry, neutral, sad."""
    labels = np.concatenate([batch.targets.argmax(dim=1) for batch in loader])
    weights = np.concatenate([batch.weights for batch in loader])
    return np.bincount(labels).tolist(), [weights[labels == n][0] for n in range(3)]


@pytest.mark.parametrize("oversample", [False, True])
@pytest.mark.parametrize("weights", [False, True])
def test_compare_doubles_the_rarest_class_on_each_switch(data_module, oversample, weights):
    switches = f"balance.oversample={oversample}", f"balance.loss_weights={weights}"
    data = data_module(*switches)
    assert epoch(data.train_dataloader()) == ([9, 2, 1 + oversample], [1, 1, 1 + weights])
    assert [len(batch.windows) for batch in data.val_dataloader()] == [1]


def test_iemocap_weights_come_from_window_counts(data_module):
    data = data_module(GENERIC, "balance.loss_weights=true")
    assert epoch(data.train_dataloader())[1] == pytest.approx([12 / 3 / 9, 12 / 3 / 2, 12 / 3 / 1])
    data = data_module(GENERIC, "balance.oversample=true")
    assert epoch(data.train_dataloader())[0] == [9, 4, 3]


def test_statistics_come_from_the_training_part_before_oversampling(data_module):
    mean, deviation = statistics(data_module("balance.oversample=true"))
    # 4 nines, 2 ones, 2 threes and 24 fives. The constant column is left unscaled.
    assert mean == pytest.approx([164 / 32, 0.1])
    assert deviation == pytest.approx([(944 / 32 - (164 / 32) ** 2) ** 0.5, 1])


def test_neutral_normalisation_equation_3(data_module):
    neutral = "features.normalisation=neutral"
    mean, deviation = statistics(data_module(GENERIC, neutral))
    assert (mean[0], deviation[0]) == (2, 1)
    with pytest.raises(AffectError, match=r"data\.neutral_label"):
        statistics(data_module(GENERIC, neutral, "data.neutral_label=calm"))


def test_batches_gathered_on_the_device_differ_only_in_their_padding(data_module):
    data = data_module(GENERIC, "balance.loss_weights=true", "windows.size=16")
    batches = data.data.batches(np.array([7, 2, 1, 3]))
    resident = ResidentBatches(batches, torch.device("cpu"))
    for chosen, padded in [([0, 5, 18], 16), ([19, 18], 4), ([20, 19], 8)]:
        expected = batches[np.array(chosen)]
        found = resident.gather(*WindowNumbers(batches.windows)[np.array(chosen)])
        assert found.frames.shape[1] == padded
        unpadded = found._replace(frames=found.frames[:, : expected.lengths.max()])
        torch.testing.assert_close(unpadded, expected)


@pytest.mark.parametrize("data", [[], ["data=compare"]])
@pytest.mark.parametrize("name", ["egemaps", "lstm", "transformer", "functionals", *PAPERS_OWN])
def test_only_the_papers_experiments_get_its_balance(data_module, name, data):
    def fold(oversample):
        switches = f"balance.oversample={oversample}", "balance.loss_weights=true"
        return data_module(*data, *switches, name=name)

    # There are 3, 2 and 1 clips, which make 9, 2 and 1 windows.
    repeats, weights = ([1, 1, 2], [1, 1, 2]) if name in PAPERS_OWN else ([1, 2, 3], [4 / 9, 2, 4])
    assert (np.array(epoch(fold(True).train_dataloader())[0]) / [9, 2, 1]).tolist() == repeats
    assert epoch(fold(False).train_dataloader())[1] == pytest.approx(weights)


def test_cross_entropy_equations_4_and_5(data_module):
    probabilities, targets = [[0.5, 0.25, 0.25], [0.1, 0.8, 0.1]], torch.eye(3)[[0, 1]]
    plain = training_loss(data_module(), probabilities, targets, [1.0, 1.0])
    weighted = training_loss(data_module(), probabilities, targets, [2.0, 1.0])
    assert plain == pytest.approx((0.6931 + 0.2231) / 2, abs=1e-4)
    assert weighted == pytest.approx((2 * 0.6931 + 0.2231) / 2, abs=1e-4)


def test_regression_is_squared_error_to_the_vote_shares(data_module):
    data, shares = data_module("loss.objective=regression"), torch.tensor([[0.25, 0.5, 0, 0]])
    loss = training_loss(data, [[0.1, 0.6, 0.2, 0.1]], shares, [2.0])
    assert loss == pytest.approx(2 * (0.0225 + 0.01 + 0.04 + 0.01))
