"""Kills, full disks and neighbours: nothing is lost, and nothing stale is served."""

import multiprocessing
import os
import random
import resource
import signal
import time

import pytest
from mlflow import MlflowClient

import affect
from affect.cli import main
from affect.training.lightning.module import EmotionModule

RUN = ["split.folds=2", "split.validation=0.3", "trainer.max_epochs=6", "trainer.batch_size=8"]
# Only a CPU repeats a result to the last bit.
RUN += ["trainer.accelerator=cpu"]
# Forked from a server that has done the imports, so that a kill lands in the work.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "affect.workflows.train",
        "affect.training.lightning.fit",
        "affect.training.lightning.checkpoints",
        "affect.scoring.metrics",
        "affect.cli",
        "torch._dynamo",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
)


def command(folder, arguments, largest_file):
    os.environ.update(
        AFFECT_CACHE=f"{folder}/cache", MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db"
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    folder.mkdir(exist_ok=True)
    os.dup2(os.open(folder / "stderr", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    if largest_file:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    raise SystemExit(main(arguments))


@pytest.fixture(scope="module")
def start(iemocap):
    def start(folder, out="run", largest_file=None):
        arguments = ["train", "lstm", "--data", str(iemocap), "--out", str(folder / out), *RUN]
        process = PROCESSES.Process(target=command, args=(folder, arguments, largest_file))
        process.start()
        return process

    return start


def status(process):
    process.join(300)
    return process.exitcode


def results(run):
    return [(run / name).read_bytes() for name in ("predictions.csv", "model/weights.safetensors")]


def logged(folder):
    """Each MLflow run's name, status and loss curve."""
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("iemocap").experiment_id])
    curves = (client.get_metric_history(run.info.run_id, "train_loss") for run in runs)
    return sorted(
        (run.info.run_name, run.info.status, sorted((point.step, point.value) for point in curve))
        for run, curve in zip(runs, curves, strict=True)
    )


@pytest.fixture(scope="module")
def undisturbed(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    process, began = start(folder), time.monotonic()
    assert status(process) == 0
    return results(folder / "run"), logged(folder), time.monotonic() - began


def test_twenty_kills_at_random_moments_lose_nothing(start, undisturbed, tmp_path):
    expected, expected_log, seconds = undisturbed
    moments, kills, attempt = random.Random(0), 0, 0
    while kills < 20:
        folder, attempt = tmp_path / str(attempt), attempt + 1
        for _ in range(3):
            process = start(folder)
            process.join(moments.uniform(0, 0.8 * seconds))
            process.kill()
            assert status(process) in (0, -signal.SIGKILL)
            kills += process.exitcode != 0
        assert status(start(folder)) == 0
        assert results(folder / "run") == expected
        assert logged(folder) == expected_log


@pytest.mark.parametrize("experiment", ["lstm", "transformer"])
def test_a_fit_goes_on_from_its_last_epoch(experiment, iemocap, tmp_path, monkeypatch):
    affect.train(experiment, iemocap, tmp_path / "whole", RUN)
    step, epochs = EmotionModule.training_step, []

    def stop_in_the_fifth_epoch(module, batch, index):
        if index == 1:
            epochs.append(module.current_epoch)
            if len(epochs) == 5:
                raise KeyboardInterrupt
        return step(module, batch, index)

    monkeypatch.setattr(EmotionModule, "training_step", stop_in_the_fifth_epoch)
    with pytest.raises(KeyboardInterrupt):
        affect.train(experiment, iemocap, tmp_path / "stopped", RUN)
    affect.train(experiment, iemocap, tmp_path / "stopped", RUN)
    assert epochs[:8] == [0, 1, 2, 3, 4, 4, 5, 0]
    assert results(tmp_path / "stopped") == results(tmp_path / "whole")
    assert not list(tmp_path.rglob(".checkpoint"))


def test_ctrl_c_marks_its_runs_as_killed(start, tmp_path):
    process = start(tmp_path)
    while process.is_alive() and not (tmp_path / "run/folds/2/epochs.jsonl").exists():
        time.sleep(0.005)
    os.kill(process.pid, signal.SIGINT)
    assert status(process) == 130
    states = {name: state for name, state, _ in logged(tmp_path)}
    assert states["lstm"] == "KILLED"
    assert "RUNNING" not in states.values()


@pytest.mark.parametrize("largest_file", [100_000, 1_500_000])
def test_a_full_disk_is_one_message_and_the_run_goes_on_later(
    start, undisturbed, tmp_path, largest_file
):
    """The first limit is met by the cache, and the second by a checkpoint."""
    assert status(start(tmp_path, largest_file=largest_file)) == 1
    assert "Traceback" not in (tmp_path / "stderr").read_text()
    assert status(start(tmp_path)) == 0
    assert results(tmp_path / "run") == undisturbed[0]


def test_a_full_disk_under_the_mlflow_store_is_one_message_too(start, undisturbed, tmp_path):
    for limit in (None, 200_000):  # the first run only fills the cache
        (tmp_path / "mlflow.db").unlink(missing_ok=True)
        assert status(start(tmp_path, str(limit), limit)) == bool(limit)
    assert "cannot use MLflow" in (tmp_path / "stderr").read_text()
    assert "Traceback" not in (tmp_path / "stderr").read_text()
    assert status(start(tmp_path, "200000")) == 0
    assert results(tmp_path / "200000") == undisturbed[0]


def test_two_runs_share_an_empty_cache_and_store(start, undisturbed, tmp_path):
    assert [status(process) for process in [start(tmp_path, out) for out in "ab"]] == [0, 0]
    assert results(tmp_path / "a") == results(tmp_path / "b") == undisturbed[0]
    # The later run's name is numbered, unless both chose theirs at the same moment.
    unnumbered = [(name.replace(" (2)", ""), *rest) for name, *rest in logged(tmp_path)]
    assert sorted(unnumbered) == sorted(undisturbed[1] * 2)
