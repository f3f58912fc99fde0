"""Every make target for a table or figure, on the generated corpora, in reduced form."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.metrics import balanced_accuracy_score

from affect.config import EXPERIMENTS, shipped
from affect.papers.studies import STUDIES
from affect.runs.folder import RunFolder

ROOT = Path(__file__).parents[2]


def recipe(target, **variables):
    """What make would run for a target, with this interpreter's environment as its own."""
    given = [f"{name}={value}" for name, value in variables.items()]
    command = ["make", "-s", "--dry-run", "INSTALLED=", f"VENV={sys.prefix}", target, *given]
    return subprocess.check_output(command, cwd=ROOT, text=True)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture
def make(run_cli, out):
    def run(target, data, *settings, tables, figures, folder=None):
        command = recipe(
            target, DATA=data, OUT=out, ARGS=" ".join(["trainer.max_epochs=1", *settings])
        )
        status, _, errors = run_cli(*shlex.split(command)[1:])
        assert status == 0, errors
        folder = out / (folder or target)
        expected = {f"{name}.{kind}" for name in tables for kind in ("md", "csv", "tex")}
        expected |= {f"{name}.{kind}" for name in figures for kind in ("png", "pdf")}
        assert expected <= {path.name for path in folder.iterdir()}
        client = MlflowClient()
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        # The newest comes first. A repeated name is numbered.
        logged = client.search_runs(experiments, f"run_name LIKE '{target}%'")[0]
        assert expected <= {item.path for item in client.list_artifacts(logged.info.run_id)}
        return [pd.read_csv(folder / f"{name}.csv", index_col=0) for name in tables]

    return run


def test_compare_table2(make, compare, out, tmp_path):
    figures = ["figure2", "figure3"]
    (table,) = make(
        "compare-table2", compare, "seeds=0", tables=["table2-development"], figures=figures
    )
    assert table["UAR"].notna().sum() == 12, "ten variants, the baseline and the fusion"
    assert table["published UAR"]["lstm1-attention2-balanced"] == 63.1
    blind = (out / "compare-table2/blind-compare-lstm1-seed-0.arff").read_text().splitlines()
    assert len(blind) == 7 + 18
    assert blind[7].startswith("'test_0001.wav',")

    labelled = shutil.copytree(compare, tmp_path / "with test labels")
    labels = [f"test_{n:04d}.wav\t{'lmh'[n % 3]}" for n in range(1, 19)]
    confidential = labelled / "lab/ComParE2018_SelfAssessedAffect.confidential.tsv"
    confidential.write_text("\n".join(["file_name\tValence", *labels]))
    tables = ["table2-development", "table2-test"]
    development, test = make(
        "compare-table2",
        labelled,
        "seeds=0",
        tables=tables,
        figures=figures,
        folder="compare-table2-2",
    )
    pd.testing.assert_frame_equal(development, table)
    assert test["UAR"]["lstm2"] == pytest.approx(
        100 * RunFolder.load(out / "compare-lstm2-2/seed-0").uar, abs=0.01
    )


def test_compare_search(make, compare):
    pinned = "model.keep_probability=0.7", "grid.model.dense_units=20,50"
    (table,) = make("compare-search", compare, *pinned, tables=["search"], figures=["search"])
    assert len(table) == 8
    assert table["development UAR"].is_monotonic_decreasing


def test_iemocap_tables_1_to_3_share_their_runs(make, iemocap, out):
    def table(number):
        names = [f"table{number}"]
        return make(f"iemocap-table{number}", iemocap, "folds=1,2", tables=names, figures=names)[0]

    methods = table(1)
    assert methods["UAR"].notna().sum() == 8
    assert methods["published WA"]["Ramet et al. (2018)"] == 62.5
    fits = set(out.rglob("fit.json"))
    slices, levels = table(2), table(3)
    assert set(out.rglob("fit.json")) == fits

    saved = RunFolder.load(out / "iemocap-is09-classification/seed-0").predictions
    women = saved[saved["speaker"].str.endswith("F")]
    expected = 100 * balanced_accuracy_score(women["label"], women["prediction"])
    assert slices["UAR"]["female"] == pytest.approx(expected, abs=0.01)
    assert slices["utterances"][["male", "scripted", "improvised"]].tolist() == [16] * 3
    assert levels["utterances"].sum() == len(saved)


def test_iemocap_table4(make, iemocap, out):
    make("iemocap-table4", iemocap, "folds=1", tables=["table4"], figures=["table4"])
    classes = RunFolder.load(out / "iemocap-is09-excited/seed-0").classes
    assert classes == ["anger", "excitement", "neutral", "sadness"]


def test_iemocap_windows(make, iemocap, out):
    reduced = "grid.windows.size=30,60", "grid.windows.step=50%,100%", "seeds=0,1"
    (table,) = make("iemocap-windows", iemocap, *reduced, tables=["figure4"], figures=["figure4"])
    runs = [RunFolder.load(path) for path in out.glob("*size=30-step=50*/seed-*")]
    assert set(runs[0].predictions["session"]) == {"5"}
    assert table["loss"].iloc[0] == pytest.approx(
        sum(r.metrics["loss"] for r in runs) / 2, abs=1e-3
    )
    assert len(table) == 4


def test_iemocap_labels(make, iemocap):
    names = ["figure2", "figure3"]
    sizes, votes = make("iemocap-labels", iemocap, tables=names, figures=names)
    assert sizes["all"].tolist() == [20] * 4
    assert votes.sum(axis=1).tolist() == pytest.approx([100] * 4, abs=0.3)
    assert (votes.idxmax(axis=1) == votes.index).all()


def test_without_the_corpus_the_message_names_the_stand_in(run_cli):
    for study in STUDIES:
        status, _, errors = run_cli("paper", study)
        assert status == 1
        assert "affect download crema-d" in errors


def test_make_lists_and_knows_every_target():
    listed = subprocess.check_output(["make", "-s", "help"], cwd=ROOT, text=True).split()
    assert {*STUDIES, *shipped(EXPERIMENTS), "batch"} <= set(listed)
    assert 'train iemocap/raw-regression --data "a b" seed=1' in " ".join(
        recipe("iemocap/raw-regression", DATA="a b", ARGS="seed=1").split()
    )
    assert 'affect batch "mine.yaml"' in recipe("batch", BATCH="mine.yaml")


@pytest.mark.parametrize(
    ("study", "message"), [("compare-search", "devel part"), ("iemocap-table3", "agreement")]
)
def test_unsuitable_data_is_refused_before_training(
    run_cli, rows, write_table, tmp_path, study, message
):
    status, _, errors = run_cli(
        "paper", study, "--data", write_table(rows), "--out", tmp_path / "o"
    )
    assert status == 1
    assert message in errors
    assert not (tmp_path / "o").exists()
