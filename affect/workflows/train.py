"""What `affect train` does."""

from pathlib import Path
from typing import cast

from affect.report.page import write_report
from affect.runs.folder import Result
from affect.runs.mlflow.store import check_store
from affect.storage import exclusive
from affect.training.experiment import Experiment
from affect.training.hardware import choose_hardware
from affect.workflows.jobs.cross_validation import cross_validate
from affect.workflows.jobs.run import Planner, Run, default_folder, refuse_foreign_folder


def train_once(experiment: Experiment, out: Path | None) -> Result:
    # These can refuse, and should do so before the features are extracted.
    choose_hardware(experiment)
    if out:
        refuse_foreign_folder(out)
    check_store(experiment.data)
    plan = Planner().plan(experiment)
    folder = out or default_folder(f"{experiment.name}-{plan.manifest.name}", plan.key)
    with exclusive(folder):
        run = Run(plan, folder)
        return cast(Result, cross_validate([run], write_report)[run])
