import re
import signal
import socket
import subprocess
import sys
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

import affect
from affect.runs.mlflow.dashboard_view import differing_settings
from affect.runs.mlflow.store import Store

PATIENCE_MS = 60_000


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "My%20Project é?#"
    folder.mkdir()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir(folder)
    return folder


def heed_ctrl_c():
    """A shell's background job ignores SIGINT, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_from_the_link_to_the_scores_to_compare_and_back(page, iemocap, project):
    results = {
        name: affect.train("lstm", iemocap, overrides=["split.folds=2", f"trainer.max_epochs={n}"])
        for name, n in (("lstm", 1), ("lstm (2)", 3))
    }
    best_first = sorted(results, key=lambda name: results[name].uar, reverse=True)

    def column(name):
        return page.locator(f'.ag-cell[col-id="{name}"]')

    def expect_the_runs():
        expect(column("metrics.`uar`")).to_have_count(2, timeout=PATIENCE_MS)
        for row, name in enumerate(best_first):
            cells = page.locator(f'.ag-row[row-index="{row}"] .ag-cell')
            expect(cells.get_by_role("link", name=name, exact=True)).to_be_in_viewport()
            metrics = results[name].metrics
            scores = (metrics["uar"], *metrics["uar_interval"], metrics["wa"])
            for key, score in zip(("uar", "uar_low", "uar_high", "wa"), scores, strict=True):
                cell = cells.and_(column(f"metrics.`{key}`"))
                expect(cell).to_be_in_viewport()
                assert float(cell.inner_text()) == pytest.approx(score)
        settings = page.locator('.ag-header-cell[col-id^="params."]')
        expect(settings).to_have_text(["trainer.max_epochs"])

    command = [sys.executable, "-m", "affect", "dashboard", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, preexec_fn=heed_ctrl_c, **pipes) as server:
        try:
            data, link = server.stdout.readline().split()
            assert (data, urlopen(link).status) == ("iemocap:", 200)
            host = link.split("/")[2]
            page.route(lambda url: f"//{host}/" not in url, lambda route: route.abort())
            page.set_default_timeout(PATIENCE_MS)
            page.goto(link)
            expect_the_runs()

            page.locator(".ag-header-select-all:visible").click()
            page.get_by_role("button", name="Compare").click()
            # The table of metrics has no rows in its markup, so go by position.
            top = page.get_by_role("link", name="uar", exact=True).bounding_box()["y"]
            numbers = page.get_by_text(re.compile(r"^\d(\.\d+)?$")).evaluate_all(
                "all => all.map(cell => [cell.getBoundingClientRect().y, cell.textContent])"
            )
            shown = sorted(float(text) for y, text in numbers if abs(y - top) < 20)
            assert shown == pytest.approx(sorted(r.uar for r in results.values()), abs=1e-3)
            assert "class_recall" not in page.inner_text("main")

            page.locator("main").get_by_role("link", name="iemocap").click()
            expect_the_runs()

            page.get_by_role("link", name="lstm", exact=True).click()
            expect(page.get_by_role("link", name="lstm fold 2")).to_be_visible(timeout=PATIENCE_MS)
            page.get_by_role("tab", name="Artifacts").click()
            expect(page.get_by_text("report.html")).to_be_visible(timeout=PATIENCE_MS)

            page.goto(f"{link}?compareRunsMode=CHART")
            expect(page.get_by_text("lstm (2) (train_loss)")).to_be_attached(timeout=PATIENCE_MS)
        finally:
            server.send_signal(signal.SIGINT)
        assert server.stdout.read().split() == ["Ctrl-C", "stops", "the", "dashboard.", "Stopped."]


@pytest.mark.parametrize("port", [99999, -1])
def test_a_port_that_does_not_exist(port, run_cli):
    message = f"error: --port is from 0 to 65535, not {port}\n"
    assert run_cli("dashboard", "--port", port) == (1, "", message)


def test_no_link_is_printed_without_runs_or_for_a_port_in_use(project, run_cli):
    def refusal():
        status, out, err = run_cli("dashboard", "--port", port)
        assert (status, out) == (1, "")
        return err

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"no runs in {project}" in refusal()
        assert not list(project.iterdir())
        Store().experiment("calls")
        assert f"no runs in {project}" in refusal()
        Store().log_files("calls", "a run", [], "key", {"uar": 0.5}, {})
        assert f"port {port} is in use" in refusal()


def test_a_setting_that_only_some_runs_have_is_shown_if_those_differ():
    lstm = {
        "name": "a",
        "seed": "0",
        "model.kind": "lstm",
        "model.cells": "64",
        "augment.gain": "0",
    }
    ridge = {"name": "b", "seed": "0", "model.kind": "ridge", "augment.gain": "1"}
    assert differing_settings([lstm, ridge]) == ["model.kind", "augment.gain"]
    assert "model.cells" in differing_settings([lstm, ridge, lstm | {"model.cells": "128"}])
