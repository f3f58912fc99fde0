import numpy as np
import pytest
import torch

from affect import AffectError
from affect.data.manifest import build_manifest
from affect.data.splits import Fold
from affect.features.cache import CachedClips
from affect.training.batches import ResidentBatches, WindowNumbers
from affect.training.experiment import load_experiment
from affect.training.lightning.data import CompareDataModule, SpeechDataModule, data_module_for

# Label, frames, and the value of each frame's first coefficient.
TRAIN = [("sad", 4, 9), ("neutral", 2, 1), ("neutral", 2, 3), *[("angry", 8, 5)] * 3]
HELD_OUT = [("neutral", 4, 1000), ("sad", 50, -1000)]
PAPERS_OWN = ["compare/functionals", "compare/lstm1-balanced"]


@pytest.fixture
def data_module(tmp_path):
    labels, lengths, values = map(np.array, zip(*TRAIN, *HELD_OUT, strict=True))
    frames = np.stack([values.repeat(lengths), np.full(lengths.sum(), 0.1)], axis=1)
    frames.astype("f4").tofile(tmp_path / "frames")
    clips = CachedClips(tmp_path / "frames", 2, [], lengths.cumsum() - lengths, lengths)
    manifest = build_manifest(
        "m", "compare", tmp_path, [{"file": "f", "label": str(x)} for x in labels]
    )
    fold = Fold("1", np.arange(6), np.array([6]), np.array([7]))

    def build(module, *overrides):
        experiment = load_experiment(
            "compare/lstm1", ["windows.size=4", "windows.step=2", *overrides]
        )
        return module(experiment, manifest, clips, fold)

    return build


def epoch(loader):
    """Windows per class, and each class's loss weight: angry, neutral, sad."""
    labels = np.concatenate([batch.targets.argmax(dim=1) for batch in loader])
    weights = np.concatenate([batch.weights for batch in loader])
    return np.bincount(labels).tolist(), [weights[labels == n][0] for n in range(3)]


@pytest.mark.parametrize("oversample", [False, True])
@pytest.mark.parametrize("weights", [False, True])
def test_compare_doubles_the_rarest_class_on_each_switch(data_module, oversample, weights):
    switches = f"balance.oversample={oversample}", f"balance.loss_weights={weights}"
    data = data_module(CompareDataModule, *switches)
    assert epoch(data.train_dataloader()) == ([9, 2, 1 + oversample], [1, 1, 1 + weights])
    assert len(data.validation_batches.windows) == 1


def test_iemocap_weights_come_from_window_counts(data_module):
    data = data_module(SpeechDataModule, "balance.loss_weights=true")
    assert epoch(data.train_dataloader())[1] == pytest.approx([12 / 3 / 9, 12 / 3 / 2, 12 / 3 / 1])
    data = data_module(SpeechDataModule, "balance.oversample=true")
    assert epoch(data.train_dataloader())[0] == [9, 4, 3]


def test_statistics_come_from_the_training_part_before_oversampling(data_module):
    mean, deviation = data_module(CompareDataModule, "balance.oversample=true").statistics()
    # 4 nines, 2 ones, 2 threes and 24 fives. The constant column is left unscaled.
    assert mean == pytest.approx([164 / 32, 0.1])
    assert deviation == pytest.approx([(944 / 32 - (164 / 32) ** 2) ** 0.5, 1])


def test_neutral_normalisation_equation_3(data_module):
    neutral = "features.normalisation=neutral"
    mean, deviation = data_module(SpeechDataModule, neutral).statistics()
    assert (mean[0], deviation[0]) == (2, 1)
    with pytest.raises(AffectError, match=r"data\.neutral_label"):
        data_module(SpeechDataModule, neutral, "data.neutral_label=calm").statistics()


def test_batches_gathered_on_the_device_differ_only_in_their_padding(data_module):
    data = data_module(SpeechDataModule, "balance.loss_weights=true", "windows.size=16")
    batches = data.batches(np.array([7, 2, 1, 3]))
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
    fold = data_module(SpeechDataModule)
    experiment = load_experiment(name, data)
    module = data_module(data_module_for(experiment, fold.manifest))
    # There are 3, 2 and 1 clips, which make 9, 2 and 1 windows.
    repeats, weights = ([1, 1, 2], [1, 1, 2]) if name in PAPERS_OWN else ([1, 2, 3], [4 / 9, 2, 4])
    assert module.repeats().tolist() == repeats
    assert module.class_weights() == pytest.approx(weights)
