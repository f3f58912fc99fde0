"""MLflow's own pages on localhost, set to open on a comparison of the runs."""

import errno
import logging
import os
import socket
import sys
import warnings
from pathlib import Path
from typing import Any

import uvicorn
from mlflow.entities import Experiment

from affect.config import require
from affect.errors import AffectError
from affect.runs.mlflow.dashboard_view import view_script, whole_runs
from affect.runs.mlflow.store import Store, local_database, store_errors

_HOST = "127.0.0.1"
_LAST_PORT = 65535


def serve(port: int) -> None:
    """Until interrupted. Port 0 is any free one."""
    require(0 <= port <= _LAST_PORT, f"--port is from 0 to {_LAST_PORT}, not {port}")
    store, experiments = _store_with_runs()
    with _listen(port) as listener:
        address = f"http://{_HOST}:{listener.getsockname()[1]}"
        links = [f"{e.name}: {address}/#/experiments/{e.experiment_id}/runs" for e in experiments]
        config = uvicorn.Config(_application(store), log_level="error", lifespan="off", ws="none")
        _Server(config, links).run([listener])


def _store_with_runs() -> tuple[Store, list[Experiment]]:
    database = local_database()
    if database is None:
        raise AffectError(
            "MLFLOW_TRACKING_URI names no SQLite file. If it is a server, open it in a browser."
        )
    no_runs = (
        f"there are no runs in {database}. Start the dashboard in the folder where you ran "
        "'affect train', or set MLFLOW_TRACKING_URI."
    )
    require(os.path.isfile(database), no_runs)
    store = Store()
    with store_errors():
        stored = store.client.search_experiments()
        experiments = [found for found in stored if whole_runs(store, found, most=1)]
    require(bool(experiments), no_runs)
    return store, experiments


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        state = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error})"
        raise AffectError(
            f"port {port} {state}. Choose another with --port, or any free one with --port 0."
        ) from None


def _application(store: Store) -> Any:
    """What `mlflow server` runs, with a script in its page that sets the view."""
    with warnings.catch_warnings(action="ignore"):  # of what MLflow's server uses
        from mlflow.server import app, constants
        from mlflow.server.fastapi_app import create_fastapi_app

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = store.client.tracking_uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = str(store.artifact_root)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    # The pages ask for features that are off here, and show the errors that matter themselves.
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)
    index = Path(str(app.static_folder), "index.html").read_text(encoding="utf-8")

    def page() -> str:
        return index.replace("</head>", f"<script>{view_script(store)}</script></head>")

    app.view_functions["serve"] = page
    return create_fastapi_app(app)


class _Server(uvicorn.Server):
    """Prints the links once they answer."""

    def __init__(self, config: uvicorn.Config, links: list[str]) -> None:
        super().__init__(config)
        self._links = links

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            print(*self._links, sep="\n", flush=True)
            print("Ctrl-C stops the dashboard.", file=sys.stderr)
