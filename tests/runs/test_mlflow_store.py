"""Where runs are logged: a folder that moves, a real server, and stores that take no writes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from mlflow.utils.validation import _validate_metric_name

import affect
from affect.runs.mlflow.metric_names import part_keys
from affect.runs.mlflow.store import Store

QUICK = ["split.folds=2", "trainer.max_epochs=1"]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def logged_runs():
    store = Store()
    return store.client.search_runs([store.experiment("iemocap")])


def test_a_copied_or_moved_project_keeps_everything_to_itself(iemocap, tmp_path, monkeypatch):
    original, copy, moved = (tmp_path / name for name in ("My%20Project", "a copy?", "José #2"))
    original.mkdir()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir(original)
    affect.train("lstm", iemocap, "run", QUICK)
    assert list(tmp_path.iterdir()) == [original]
    before = files_in(original)

    monkeypatch.chdir(shutil.copytree(original, copy))
    for report in list(copy.rglob("report.html")):
        report.unlink()
    affect.train("lstm", iemocap, "run", QUICK)
    assert len(list(copy.rglob("report.html"))) == 2, "in the run's folder and in its artifacts"
    assert files_in(original) == before

    monkeypatch.chdir(copy.rename(moved))
    Store().log_files("iemocap", "table", [moved / "run/metrics.json"], "key", {}, {})
    assert set(tmp_path.iterdir()) == {original, moved}
    runs = logged_runs()
    assert len(runs) == 5
    assert {run.data.tags.get("run_folder") for run in runs} == {None, str(moved / "run")}
    for run in runs:
        assert run.info.artifact_uri.startswith(moved.as_uri())
        assert any((moved / "mlruns/artifacts" / run.info.run_id / "artifacts").iterdir())


def test_a_database_that_moves_alone_still_finds_its_files(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/old/mlflow.db")
    Store().log_files("iemocap", "table", [Path(__file__)], "key", {}, {})
    shutil.copy(tmp_path / "old/mlflow.db", tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = logged_runs()
    assert run.info.artifact_uri.startswith((tmp_path / "old").as_uri())


def test_runs_on_one_data_set_have_different_names():
    store, names = Store(), ["it's 100%", "it's 100%", "it_s 100_", "it's 100%", "a\\b", "a\\b"]
    for key, name in enumerate(names):
        store.log_files("names", name, [], str(key), {}, {})
    assert {run.info.run_name for run in store.client.search_runs([store.experiment("names")])} == {
        *["it's 100%", "it's 100% (2)", "it's 100% (3)", "it_s 100_", "a\\b", "a\\b (2)"]
    }


@given(st.lists(st.text("aA+=/. é²😀\n") | st.just("long" * 99), unique=True))
def test_any_classes_get_keys_of_their_own_that_mlflow_takes(classes):
    keys = part_keys("class", classes, "recall")
    assert len({key.casefold() for key in keys}) == len(classes)
    for key in keys:
        _validate_metric_name(key)
        assert len(key) <= 250


@pytest.fixture
def refusal(iemocap, tmp_path, monkeypatch, run_cli):
    """The one line with which `affect train` stops, before any feature is extracted."""
    monkeypatch.setenv("AFFECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "boto3", None)

    def train(uri):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        status, out, err = run_cli("train", "lstm", "--data", iemocap, "--out", tmp_path / "run")
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert "MLFLOW_TRACKING_URI" in err
        assert not (tmp_path / "cache").exists()
        assert not (tmp_path / "run").exists()
        return err

    return train


def test_a_store_that_cannot_be_written_stops_the_run_at_once(refusal, tmp_path):
    (tmp_path / "artifacts").write_text("a plain file, and no database either")
    assert "Not a directory" in refusal(f"sqlite:///{tmp_path}/artifacts/below/mlflow.db")
    assert "not a database" in refusal(f"sqlite:///{tmp_path}/artifacts")
    assert f"root {tmp_path.as_uri()}/artifacts" in refusal(f"sqlite:///{tmp_path}/mlflow.db")
    MlflowClient().create_experiment("iemocap", "s3://bucket/runs")
    assert "boto3" in refusal(f"sqlite:///{tmp_path}/mlflow.db")


def test_a_server_that_is_down_stops_the_run_at_once(refusal):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in refusal(f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address of a real `mlflow server`, and the folder where it keeps artifacts."""
    folder = tmp_path_factory.mktemp("server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--backend-store-uri", "sqlite:///mlflow.db", "--artifacts-destination", "files"]
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **pipes) as process:
        try:
            assert any("Uvicorn running" in line for line in process.stderr)
            yield f"http://127.0.0.1:{port}", folder / "files"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def server_client(server, monkeypatch):
    """Each test has the data set's experiment to itself."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server[0])
    client = MlflowClient()
    yield client
    found = client.get_experiment_by_name("iemocap").experiment_id
    client.rename_experiment(found, f"earlier {found}")


def test_a_server_takes_a_whole_run(server, server_client, iemocap, tmp_path):
    result = affect.train("lstm", iemocap, tmp_path, QUICK)
    runs = {run.info.run_name: run for run in logged_runs()}
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 4
    assert runs["lstm"].data.metrics["uar"] == result.uar
    stored = server[1] / runs["lstm"].info.experiment_id
    assert {path.name for path in stored.iterdir()} == {run.info.run_id for run in runs.values()}
    for name in ("report.html", "model/weights.safetensors"):
        uploaded = stored / runs["lstm"].info.run_id / "artifacts" / name
        assert uploaded.read_bytes() == (tmp_path / name).read_bytes()


def test_a_server_that_cannot_write_artifacts_stops_the_run_at_once(server, server_client, refusal):
    address, files = server
    files.mkdir(exist_ok=True)
    (files / server_client.create_experiment("iemocap")).write_text("a plain file")
    assert "MLFLOW_ARTIFACTS_DESTINATION" in refusal(address)


def test_a_server_whose_artifacts_need_boto3_stops_the_run_at_once(server, server_client, refusal):
    server_client.create_experiment("iemocap", "s3://bucket/runs")
    assert "boto3" in refusal(server[0])
