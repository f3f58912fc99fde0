import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType
from waiting import wait_until

from affect import AffectError
from affect.config import BATCHES, shipped
from affect.runs.folder import RunFolder
from affect.training.estimators import GradientDescent
from affect.workflows.batch_file import load_batch

BATCH = """\
experiments: [lstm]
grid: {model.cells: [8, 16]}
seeds: [0, 1]
set: {split.folds: 2, trainer.max_epochs: 2}
fuse: {both: [lstm cells=8, lstm cells=16]}
"""
# The command line, with worker processes for however little work.
IN_WORKERS = """
import sys
from affect.cli import main
from affect.workflows.jobs import local

local._FRAMES_WORTH_WORKERS *= 0
main(sys.argv[1:])
"""


@pytest.fixture
def batch(tmp_path, iemocap):
    (tmp_path / "batch.yaml").write_text(BATCH)
    return ["batch", tmp_path / "batch.yaml", "--data", iemocap, "--out", tmp_path / "out"]


def fit_times(out):
    return {path: path.stat().st_mtime_ns for path in out.rglob("fit.json")}


def mlflow_runs(out):
    client = MlflowClient()
    experiment = client.get_experiment_by_name("iemocap").experiment_id
    return client.search_runs([experiment], f"tags.run_folder LIKE '{out}/%'", ViewType.ALL)


@pytest.mark.parametrize("name", shipped(BATCHES))
def test_every_shipped_batch_loads(name):
    counts = {
        "precision": 4,
        "compare-table2": 11,
        "compare-search": 36,
        "iemocap-table1": 7,
        "iemocap-windows": 25,
    }
    assert len(load_batch(name).variants) == counts.get(name, 1)


def test_overrides_pin_or_replace_parts_of_a_batch():
    batch = load_batch(
        "iemocap-windows", "here", ["windows.size=200", "grid.windows.step=[10%,7]", "seed=3"]
    )
    assert [(v.experiment.windows.size, v.experiment.windows.step) for v in batch.variants] == [
        (200, 20),
        (200, 7),
    ]
    assert (batch.seeds, batch.variants[0].experiment.split.only) == ([3], "5")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiment: [lstm]", "Did you mean 'experiments'"),
        ("seeds: [1]", "'experiments' must be a list"),
        ("experiments: lstm\nseeds: [a]", "whole numbers"),
        ("experiments: lstm\ngrid: {model.cell: [1]}", "Did you mean 'model.cells'"),
        ("experiments: lstm\nfuse: {x: [lstm, lsmt]}", "cannot fuse 'lsmt'"),
        ("experiments: lstm\nslurm: {minute: 3}", "Did you mean 'slurm.minutes'"),
        ("experiments: lstm\nseeds: [1]\nset: {seed: 2}", "both 'set' and 'seeds'"),
        ("experiments: lstm\ngrid: {model.cells: [1]}\nset: {model.cells: 2}", "'set' and 'grid'"),
        ("experiments: lstm\nfolds: [1]\nsplit_seeds: [0, 1]", "drop 'folds' or 'split_seeds'"),
        (f"experiments: lstm\nseeds: {list(range(5001))}", "at most 5000"),
    ],
    ids=range(10),
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "batch.yaml").write_text(text)
    with pytest.raises(AffectError, match=message):
        load_batch(tmp_path / "batch.yaml")


def test_a_batch_does_only_what_is_missing(batch, run_cli, tmp_path):
    out = tmp_path / "out"
    assert run_cli(*batch)[0] == 0
    summary = pd.read_csv(out / "summary.csv").set_index("experiment")
    seeds = [RunFolder.load(out / "lstm-cells=8" / f"seed-{seed}") for seed in (0, 1)]
    scores = [100 * result.uar for result in seeds]
    assert summary["UAR"]["lstm cells=8"] == pytest.approx(np.mean(scores), abs=0.01)
    assert summary["seed s.d."]["lstm cells=8"] == pytest.approx(np.std(scores, ddof=1), abs=0.06)

    other, fused = (RunFolder.load(out / name / "seed-0") for name in ("lstm-cells=16", "both"))
    members = [result.probabilities(result.predictions) for result in (seeds[0], other)]
    np.testing.assert_allclose(fused.probabilities(fused.predictions), np.mean(members, axis=0))

    before = fit_times(out)
    assert run_cli(*batch, "seeds=0,1,2")[0] == 0
    assert before.items() < fit_times(out).items()
    assert (len(before), len(fit_times(out)), len(mlflow_runs(out))) == (8, 12, 18)

    # Other settings are other jobs, and leave the finished ones as they are.
    assert run_cli(*batch, "seeds=0", "trainer.max_epochs=1")[0] == 0
    assert before.items() < fit_times(out).items()
    assert len(RunFolder.load(out / "lstm-cells=8-2/seed-0").metrics["folds"][0]["epochs"]) == 1


def test_a_batch_loses_no_setting(tmp_path):
    overrides = ["windows.size=200", "grid.windows.size=100,300", "split.only=2"]
    for order in (overrides, overrides[::-1]):
        experiments = [v.experiment for v in load_batch("iemocap-windows", None, order).variants]
        assert {(e.windows.size, e.split.only) for e in experiments} == {(200, "2")}
    (tmp_path / "mine.yaml").write_text("include: lstm\nseed: 7\nsplit: {seed: 3}")
    (tmp_path / "batch.yaml").write_text("experiments: [mine.yaml]")
    batch = load_batch(tmp_path / "batch.yaml")
    assert (batch.seeds, batch.variants[0].split_seeds) == ([7], [3])


def test_repeated_cross_validation_reports_only_what_moves(run_cli, rows, write_table, tmp_path):
    (tmp_path / "batch.yaml").write_text(
        "experiments: [egemaps]\ngrid: {model.landmarks: [4096, 6]}\nset: {split.folds: 2}\n"
        "fuse: {both: [egemaps landmarks=4096, egemaps landmarks=6]}"
    )
    out = tmp_path / "out"
    batch = "batch", tmp_path / "batch.yaml", "--data", write_table(rows), "--out", out
    status, printed, _ = run_cli(*batch, "seeds=0,1", "split_seeds=0,1")
    assert status == 0
    assert "The seed moved nothing in egemaps landmarks=4096." in printed
    summary = pd.read_csv(out / "summary.csv").set_index("experiment")
    whole, drawn = out / "egemaps-landmarks=4096", out / "egemaps-landmarks=6"
    scores = np.array(
        [
            [100 * RunFolder.load(drawn / f"seed-{seed}{split}").uar for seed in (0, 1)]
            for split in ("", "-split-1")
        ]
    )
    expected = (
        scores.mean(),
        scores.var(axis=1, ddof=1).mean() ** 0.5,
        scores.mean(axis=1).std(ddof=1),
    )
    found = summary.loc["egemaps landmarks=6", ["UAR", "seed s.d.", "split s.d."]]
    assert tuple(found) == pytest.approx(expected, abs=0.06)
    assert summary["seed s.d."].isna().tolist() == [True, False, False]

    assert "of 2 splits" in run_cli("compare", out)[1]
    printed = run_cli("compare", whole / "seed-0", whole / "seed-1")[1]
    assert ("luckier seed" in printed, "split_seeds" in printed) == (False, True)
    printed = run_cli("compare", whole, drawn / "seed-0-split-1")[1]
    assert ("luckier seed" in printed, "left out 1 split" in printed) == (True, True)

    # Five sessions in five folds can be dealt in only one way.
    sessions = write_table([row | {"group": row["speaker"][:-1]} for row in rows], "groups.csv")
    fixed = "--data", sessions, "split.folds=5", "model.landmarks=6", "split_seeds=0,1"
    status, printed, _ = run_cli("batch", tmp_path / "batch.yaml", "--out", tmp_path / "b", *fixed)
    assert (status, "leave-one-group-out" in printed, "s.d." in printed) == (0, True, False)


def test_a_failed_job_stops_no_other(batch, run_cli, tmp_path, monkeypatch):
    fit = GradientDescent.fit

    def fail_once(estimator, data, folder):
        if (data.experiment.model.cells, data.fold.name) == (8, "1"):
            raise MemoryError("too large")
        return fit(estimator, data, folder)

    with monkeypatch.context() as patch:
        patch.setattr(GradientDescent, "fit", fail_once)
        status, printed, errors = run_cli(*batch, "seeds=0")
    assert (status, len(fit_times(tmp_path))) == (1, 3)
    assert "lstm cells=16" in printed
    assert "lstm-cells=8/seed-0: MemoryError('too large')" in errors
    assert Counter(run.info.status for run in mlflow_runs(tmp_path)) == {"FINISHED": 4, "FAILED": 2}
    assert run_cli(*batch, "seeds=0")[0] == 0
    assert [run.info.status for run in mlflow_runs(tmp_path)] == ["FINISHED"] * 6


def test_killed_halfway_it_repeats_no_job_and_no_mlflow_run(batch, run_cli, tmp_path):
    command = [*batch, "seeds=0,1,2,3"]
    process = subprocess.Popen([sys.executable, "-c", IN_WORKERS, *map(str, command)])
    wait_until(lambda: len(fit_times(tmp_path)) >= 6)
    process.kill()
    process.wait()
    before = fit_times(tmp_path)
    assert len(before) < 16

    assert run_cli(*command)[0] == 0
    assert before.items() < fit_times(tmp_path).items()
    runs = mlflow_runs(tmp_path)
    assert [run.info.status for run in runs] == ["FINISHED"] * (8 + 16)
    for run in runs:
        curve = MlflowClient().get_metric_history(run.info.run_id, "train_loss")
        assert [point.step for point in curve] == [1, 2]


def test_slurm_gives_the_local_scores(batch, run_cli, tmp_path, slurm):
    assert run_cli(*batch, "seeds=0")[0] == 0
    shutil.move(tmp_path / "out", tmp_path / "local")
    status, _, errors = run_cli(*batch, "seeds=0", "--slurm", "slurm.partition=nowhere")
    assert status == 1
    assert "Slurm refused" in errors

    assert run_cli(*batch, "seeds=0", "--slurm", "slurm.memory_gb=1")[0] == 0
    assert len(list((tmp_path / "out/slurm").glob("*_log.out"))) == 4
    for name in ("summary.csv", "lstm-cells=8/seed-0/predictions.csv"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "local" / name).read_text()


def test_more_folds_reuse_those_that_are_done(batch, run_cli, tmp_path, monkeypatch):
    fit, fitted = GradientDescent.fit, []

    def record(estimator, data, folder):
        fitted.append(data.fold.name)
        return fit(estimator, data, folder)

    monkeypatch.setattr(GradientDescent, "fit", record)
    assert run_cli(*batch, "seeds=0", "folds=2")[0] == run_cli(*batch, "seeds=0")[0] == 0
    assert fitted == ["2", "2", "1", "1"]
    assert run_cli("compare", tmp_path / "out")[1].count("-2 ") >= 3

    run = tmp_path / "out/lstm-cells=8-2/seed-0"
    assert run_cli("train", run / "config.yaml", "--out", run)[0] == 0
    assert fitted[4:] == ["final"]
    assert (run / "model/model.json").is_file()


def test_a_users_own_summary_is_not_overwritten(batch, run_cli, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.csv").write_text("mine")
    assert "another --out" in run_cli(*batch)[2]
    assert (tmp_path / "out/summary.csv").read_text() == "mine"


def test_fewer_experiments_drop_their_fusion():
    assert load_batch("compare-table2").fusions
    assert not load_batch("compare-table2", None, ["experiments=compare/lstm1"]).fusions
