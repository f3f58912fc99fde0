from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affect import AffectError
from affect.config import EXPERIMENTS, shipped
from affect.training.estimators import GradientDescent, RidgeSolver, estimator_for
from affect.training.experiment import load_experiment


@pytest.mark.parametrize("name", shipped(EXPERIMENTS))
def test_every_shipped_experiment_loads_and_survives_being_saved(name, tmp_path):
    experiment = load_experiment(name)
    (tmp_path / "config.yaml").write_text(experiment.to_yaml())
    assert load_experiment(tmp_path / "config.yaml") == experiment
    assert experiment.name == name


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainer.max_epoch=3", "Did you mean 'trainer.max_epochs'"),
        ("trianer.max_epochs=3", "Did you mean 'trainer.max_epochs'"),
        ("epochs=3", "Did you mean 'trainer.max_epochs'"),
        ("model.cell=3", "Did you mean 'model.cells'"),
        ("sead=1", "Did you mean 'seed'"),
        ("model.kind=lsmt", "Did you mean 'lstm'"),
        ("features=is9", "Did you mean 'is09'"),
        ("split.folds=many", "split.folds.*many"),
        ("split.kind=rand", "split.kind.*random"),
        ("split.folds=1", "at least 2"),
        ("windows=3", "is a section"),
        ("windows.step=900", "skipped"),
        ("trainer.precision=8", "bf16-mixed"),
        ("features.bands=400", "band empty"),
        ("seed", "key=value"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(AffectError, match=message):
        load_experiment("lstm", [override])


def test_overrides_are_typed_and_can_swap_a_fragment():
    overrides = ["trainer.learning_rate=5e-4", "features=egemaps", "model.kind=transformer"]
    experiment = load_experiment("lstm", [*overrides, "trainer.patience=null", "seed=010"])
    assert (experiment.trainer.learning_rate, experiment.trainer.patience) == (0.0005, None)
    assert (experiment.features.width, experiment.model.heads, experiment.seed) == (88, 4, 10)


@given(st.lists(st.sampled_from(["${", "}", "\\", "oc.env:HOME", "[a]", "$", " "]), min_size=1))
def test_text_is_never_interpolated(pieces):
    text = "".join(pieces)
    assert load_experiment("lstm", [f"data.speaker_pattern={text}"]).data.speaker_pattern == text


def test_a_users_file_builds_on_a_shipped_one(tmp_path):
    (tmp_path / "calls.csv").touch()
    (tmp_path / "mine.yaml").write_text(
        "include: lstm\nmodel: {layers: 2}\ndata: {path: calls.csv}"
    )
    mine, base = load_experiment(tmp_path / "mine.yaml"), load_experiment("lstm")
    assert (mine.name, mine.model.layers, mine.trainer) == ("mine", 2, base.trainer)
    assert mine.data.path == str(tmp_path / "calls.csv")
    for text, message in [("include: mine.yaml", "includes itself"), ("a: [", "not valid YAML")]:
        (tmp_path / "mine.yaml").write_text(text)
        with pytest.raises(AffectError, match=message):
            load_experiment(tmp_path / "mine.yaml")


def test_a_fragment_never_undoes_a_setting_that_was_typed():
    loaded = load_experiment("lstm", ["trainer.batch_size=8", "model.penalty=2", "model=ridge"])
    assert (loaded.trainer.batch_size, loaded.model.penalty, loaded.model.kind) == (8, 2, "ridge")
    assert isinstance(estimator_for(loaded), RidgeSolver)
    network = load_experiment("whisper", ["model=attention-lstm"])
    assert (type(estimator_for(network)), network.trainer.max_epochs) == (GradientDescent, 50)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["model.layers=6", "model.kind=transformer"], {"model.layers": 6}),
        (["features.level=clip", "features.kind=is09"], {"features.level": "clip"}),
        (
            ["model=ridge", "features=egemaps", "trainer=compare", "model.penalty=2"],
            {"model.penalty": 2, "features.kind": "egemaps", "trainer.learning_rate": 0.0005},
        ),
    ],
)
def test_no_order_of_overrides_loses_one(overrides, expected):
    for order in permutations(overrides):
        assert expected.items() <= load_experiment("lstm", order).flat().items()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=self-attention", "model.kind=lstm"], "would undo model=self-attention"),
        (["model.cells=8", "model.kind=transformer"], "unknown setting 'model.cells'"),
        (["windows=3", "windows.size=300"], "is a section"),
    ],
)
def test_overrides_that_clash_are_refused_in_any_order(overrides, message):
    for order in permutations(overrides):
        with pytest.raises(AffectError, match=message):
            load_experiment("lstm", order)
