"""Keys that are equal for runs, or for jobs, that would give the same result."""

import torch

from affect.data.splits import Fold
from affect.plugins.outside_code import describe_code, is_outside
from affect.runs.provenance import code_version
from affect.storage.checksums import digest
from affect.training.plan import Plan


def run_key(plan: Plan, **changes: object) -> str:
    # The cache's folder is named for all that decides the frames: decoder and device too.
    sources = [plan.inspection.table_digest, plan.clips.file.parent.name]
    if plan.start:
        sources.append(plan.start.classifier.digest())
    code = [code_version(), str(torch.__version__), _outside_network(plan)]
    return digest([plan.experiment.settings() | changes, sources, code])


def job_key(plan: Plan, fold: Fold) -> str:
    """The same whichever other folds are run."""
    return run_key(plan, **{"split.only": [fold.name, fold is plan.split.final]})


def _outside_network(plan: Plan) -> list[str]:
    """The code of a network that is the user's own."""
    config, features = plan.experiment.model, plan.experiment.features
    if not is_outside(type(config)):
        return []
    with torch.random.fork_rng(devices=[]):
        built = config.build(features.width, len(plan.target.columns), features.kind == "raw")
    return describe_code(type(config), *dict.fromkeys(map(type, built.modules())))
