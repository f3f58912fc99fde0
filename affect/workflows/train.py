"""What `affect train` does."""

from typing import cast

from affect.runs.folder import RunFolder
from affect.runs.keys import run_key
from affect.runs.mlflow.store import check_store
from affect.training.estimators import estimator_for
from affect.training.experiment import Experiment
from affect.training.plan import Planner
from affect.workflows.jobs.cross_validation import cross_validate
from affect.workflows.jobs.run import Run


def train_once(experiment: Experiment, out: RunFolder | None) -> RunFolder:
    # These can refuse, and should do so before the features are extracted.
    estimator_for(experiment).hardware()
    if out:
        out.refuse_if_foreign()
    check_store(experiment.data)
    plan = Planner().plan(experiment)
    out = out or RunFolder.default(f"{experiment.name}-{plan.manifest.name}", run_key(plan))
    with out.lock():
        run = Run(plan, out)
        return cast(RunFolder, cross_validate([run])[run])
