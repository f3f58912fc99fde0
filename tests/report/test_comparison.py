import numpy as np
import pytest

import affect
from affect.runs.folder import RunFolder
from affect.text.columns import percent

FOLDS = "split.folds=2"


@pytest.fixture(scope="module")
def runs(iemocap, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    affect.train("lstm", iemocap, folder / "good", [FOLDS, "trainer.max_epochs=25"])
    untrained = ["trainer.max_epochs=1", "trainer.learning_rate=1e-9"]
    affect.train("lstm", iemocap, folder / "bad", [FOLDS, *untrained])
    affect.train(
        "lstm", iemocap, folder / "bad too", [FOLDS, *untrained, "trainer.learning_rate=1e-6"]
    )
    affect.train("lstm", iemocap, folder / "other folds", ["split.folds=3", *untrained])
    affect.train("lstm", iemocap, folder / "other data", [FOLDS, *untrained, "data.excited=merge"])
    return folder


def test_runs_are_ranked_with_a_verdict(run_cli, runs):
    status, printed, _ = run_cli("compare", runs / "bad", runs / "good", runs / "bad too")
    assert status == 0
    assert printed.splitlines()[2].startswith(f"{runs / 'good'} ")
    assert f"{percent(RunFolder.load(runs / 'good').uar)} [" in printed.splitlines()[2]
    assert printed.count("good is better than") == 2
    assert "within noise" in run_cli("compare", runs / "bad", runs / "bad too")[1]


@pytest.mark.parametrize("command", [["compare"], ["fuse", "--out", "fused"]])
@pytest.mark.parametrize("other", ["folds", "data"])
def test_other_data_or_folds_are_refused(run_cli, runs, command, other):
    status, printed, errors = run_cli(*command, runs / "good", runs / f"other {other}")
    assert (status, printed) == (1, "")
    assert f"different {other}" in errors


def test_the_order_of_a_tables_rows_does_not_matter(run_cli, rows, write_table, tmp_path):
    for name, table in (("a", rows), ("b", rows[::-1])):
        affect.train(
            "functionals", write_table(table), tmp_path / name, [FOLDS, "trainer.max_epochs=5"]
        )
    assert run_cli("compare", tmp_path / "a", tmp_path / "b")[0] == 0
    assert run_cli("fuse", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "c")[0] == 0
    a, b, fused = (RunFolder.load(tmp_path / name).predictions.set_index("file") for name in "abc")
    expected = ((a["p_anger"] + b["p_anger"]) / 2)[fused.index]
    assert fused["p_anger"].tolist() == pytest.approx(expected.tolist())


def test_an_optimistic_score_keeps_its_label(run_cli, compare, tmp_path):
    for module in ("generic", "compare"):
        affect.train(
            "lstm", compare, tmp_path / module, [f"data.module={module}", "trainer.max_epochs=1"]
        )
    for order in (["generic", "compare"], ["compare", "generic"]):
        assert "optimistic" in run_cli("compare", *(tmp_path / name for name in order))[1]


def test_one_score_is_always_shown_alike():
    assert {percent(71 / 80 + error) for error in (-2e-8, -1e-16, 0, 1e-16)} == {"88.8"}


def test_an_evaluation_that_respelt_the_labels_goes_with_a_trained_run(
    run_cli, runs, rows, write_table, tmp_path
):
    table = write_table([row | {"label": row["label"].replace("anger", "Wrath")} for row in rows])
    affect.train("functionals", table, tmp_path / "other", [FOLDS, "trainer.max_epochs=1"])
    table = write_table([row | {"label": row["label"].replace("anger", "Angry")} for row in rows])
    trained = affect.train("functionals", table, tmp_path / "a", [FOLDS, "trainer.max_epochs=1"])
    scored = affect.evaluate(runs / "good", table, tmp_path / "b")
    assert ("Angry" in trained.classes, "anger" in scored.classes) == (True, True)
    assert run_cli("compare", trained.folder, scored.folder)[0] == 0
    assert "different data" in run_cli("compare", tmp_path / "other", scored.folder)[2]

    assert run_cli("fuse", scored.folder, trained.folder, "--out", tmp_path / "c")[0] == 0
    fused = RunFolder.load(tmp_path / "c").predictions
    expected = (trained.predictions["p_Angry"] + scored.predictions["p_anger"]) / 2
    np.testing.assert_allclose(fused["p_Angry"], expected)
    assert fused["fold"].tolist() == trained.predictions["fold"].tolist()
