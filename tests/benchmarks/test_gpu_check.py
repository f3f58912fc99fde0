import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_short_form_runs_whole_on_the_cpu(program, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    variables = [f"GPU_PYTHON={sys.executable}", f"OUT={tmp_path}", "ARGS=--short"]
    done = subprocess.run(
        [program("make"), "-C", ROOT, "gpu-check", *variables], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" in (tmp_path / "tests.txt").read_text()
    for step, rows in {"precision": 4, "epoch": 1, "encoder": 1, "workers": 2}.items():
        lines = (tmp_path / f"{step}.txt").read_text().splitlines()
        assert sum(line.startswith("|") for line in lines) == 1 + rows


def test_a_failure_or_a_hang_stops_no_other_step(tmp_path):
    run_stage = runpy.run_path(str(ROOT / "benchmarks/gpu_check.py"))["run_stage"]
    steps = {
        "hangs": ["-c", "import signal; print('so far'); signal.pause()"],
        "fails": ["-c", "1 / 0"],
        "passes": ["-c", "pass"],
    }
    assert run_stage(steps, tmp_path, limit=3) == ["timed out", "failed", "ok"]
    assert (tmp_path / "hangs.txt").read_text() == "so far\n"
