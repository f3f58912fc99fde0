import os
import signal
import socket
import subprocess
import sys

from playwright.sync_api import expect

import affect


def test_the_dashboard_compares_folds_and_curves(page, iemocap, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir(tmp_path)
    for name in ("lstm", "transformer"):
        affect.train(name, iemocap, overrides=["split.folds=2", "trainer.max_epochs=3"])
    assert (tmp_path / "mlruns/mlflow.db").is_file()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "affect", "dashboard", "--port", str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as server:
        try:
            link = next(line for line in server.stdout if line.startswith("iemocap: ")).split()[1]
            next(line for line in server.stdout if "Uvicorn running" in line)
            page.route(lambda url: f"//127.0.0.1:{port}/" not in url, lambda route: route.abort())
            page.set_viewport_size({"width": 1900, "height": 2400})
            page.goto(link + "&compareRunsMode=CHART")
            for curve in ("train_loss", "fold_uar"):
                for name in ("lstm", "transformer"):
                    expect(page.get_by_text(f"{name} ({curve})")).to_be_visible(timeout=60_000)
        finally:
            os.killpg(server.pid, signal.SIGTERM)
