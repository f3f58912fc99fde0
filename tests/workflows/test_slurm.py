"""The Slurm executor on a real one-node cluster, with jobs that train nothing."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

from waiting import wait_until

from affect.workflows.jobs import slurm as executor


def test_jobs_inherit_nothing_from_an_allocation(slurm, tmp_path, monkeypatch):
    allocate = ["srun", "--mem-per-cpu=100", "--ntasks=2", "--overcommit", "env"]
    lines = subprocess.check_output(allocate, text=True).splitlines()
    for line in lines:
        if line.startswith("SLURM"):
            monkeypatch.setenv(*line.split("=", 1))
    monkeypatch.setenv("SBATCH_JOB_NAME", "from-my-profile")
    before, seen = dict(os.environ), tmp_path / "environment.json"

    # Local, so that it is pickled whole and the node imports no torch.
    class Job:
        done = property(lambda job: seen.exists())

        def run(self, threads):
            seen.with_suffix(".draft").write_text(json.dumps(dict(os.environ)))
            seen.with_suffix(".draft").rename(seen)

    monkeypatch.setattr(executor, "_QUEUE_POLL_SECONDS", 1)
    run = executor.SlurmExecutor(executor.SlurmConfig(memory_gb=1), tmp_path / "logs")
    assert [error for _, error in run([Job()], 1)] == [None]
    inside = json.loads(seen.read_text())
    assert "SLURM_MEM_PER_CPU" not in inside
    assert (inside["SLURM_NTASKS"], inside["SLURM_JOB_NAME"]) == ("1", "from-my-profile")
    assert dict(os.environ) == before


def test_a_job_that_squeue_omits_is_still_waited_for(slurm, tmp_path, monkeypatch):
    # Slurm hides nothing from root, so the job and the queries are an ordinary user's.
    as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    Path(os.environ["SLURM_CONF"]).parent.chmod(0o755)
    (tmp_path / "squeue").write_text(f'#!/bin/sh\nexec {as_nobody} {shutil.which("squeue")} "$@"')
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    subprocess.check_call(["scontrol", "create", "PartitionName=own", "Nodes=ALL", "Hidden=YES"])
    submit = f"{as_nobody} sbatch --parsable --partition=own --chdir=/ --output=/dev/null"
    number = subprocess.check_output([*submit.split(), "--wrap=sleep 60"], text=True).strip()
    tasks = {"job": SimpleNamespace(job_id=number)}
    try:
        assert subprocess.getoutput("squeue --me --noheader") == ""
        assert executor._left_the_queue(tasks) == set()
        monkeypatch.setenv("SQUEUE_PARTITION", "local")
        assert executor._left_the_queue(tasks) == set()
    finally:
        subprocess.check_call(["scancel", number])
    wait_until(lambda: executor._left_the_queue(tasks) == {"job"}, 60)
