"""MLflow's own pages, on localhost."""

import os
import sys

from affect.config import require
from affect.training.store import SQLITE, Store

# MLflow's home page leads to its GenAI views, which show no runs.
_RUNS_PAGE = "#/experiments/{}/runs?workflowType=machine_learning"


def serve(port: int) -> None:
    client = Store().client
    uri = client.tracking_uri
    require(uri.startswith(SQLITE), "MLFLOW_TRACKING_URI names a server: open that in a browser")
    for experiment in client.search_experiments(filter_string="name != 'Default'"):
        page = _RUNS_PAGE.format(experiment.experiment_id)
        print(f"{experiment.name}: http://127.0.0.1:{port}/{page}", flush=True)
    # Otherwise it starts ten idle processes for features that are not used here.
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    where = ["--host", "127.0.0.1", "--port", str(port), "--backend-store-uri", uri]
    options = ["--workers", "1", "--no-serve-artifacts"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *where, *options])
