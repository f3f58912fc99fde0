"""The view that MLflow's table of runs opens on: whole runs, their scores, and what differs.

MLflow keeps its view in the browser's storage. A link can carry one too, but the first click away
loses it, so the dashboard's page writes to the storage.
"""

from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from mlflow.entities import Experiment, Run

from affect.runs.mlflow.store import WHOLE_RUNS, Store

_SCORES = ("uar", "uar_low", "uar_high", "wa")
# The page takes a search without a comparison for part of a run's name.
_SEARCH = f"{WHOLE_RUNS} and attributes.created > 0"
_RUNS_COMPARED = 200
_SCORE_WIDTH, _MARGIN, _CHARACTER_WIDTH = 100, 48, 8  # in pixels

# The first two lines keep MLflow's GenAI pages and its chat panel out of the way.
# What a user changes in a view lasts until the runs call for another one.
_SCRIPT = """
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
for (const [experiment, view] of Object.entries(VIEWS)) {
  const key = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
  const offered = JSON.stringify(view);
  if (localStorage[`affect-${key}`] !== offered) {
    localStorage[key] = JSON.stringify({ ...JSON.parse(localStorage[key] ?? "{}"), ...view });
    localStorage[`affect-${key}`] = offered;
  }
}
"""


def view_script(store: Store) -> str:
    """JavaScript to run before MLflow's own."""
    views = {
        found.experiment_id: _view(whole_runs(store, found, _RUNS_COMPARED))
        for found in store.client.search_experiments()
    }
    return _SCRIPT.replace("VIEWS", htmlsafe_json_dumps(views))


def whole_runs(store: Store, experiment: Experiment, most: int) -> list[Run]:
    """The latest ones."""
    return store.client.search_runs([experiment.experiment_id], WHOLE_RUNS, max_results=most)


def differing_settings(settings: list[dict[str, str]]) -> list[str]:
    """Those that take more than one value, with the kinds of features and model first."""
    keys = {key for run in settings for key in run} - {"name"}  # which the run's name gives
    differing = [key for key in keys if len({run[key] for run in settings if key in run}) > 1]
    return sorted(differing, key=lambda key: (not key.endswith(".kind"), key))


def _view(runs: list[Run]) -> dict[str, Any]:
    scores = [f"metrics.`{score}`" for score in _SCORES]
    differing = differing_settings([run.data.params for run in runs])
    widths = dict.fromkeys(scores, _SCORE_WIDTH)
    for key in differing:
        widths[f"params.`{key}`"] = _MARGIN + _CHARACTER_WIDTH * len(key)
    return {
        "searchFilter": _SEARCH,
        "orderByKey": scores[0],
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
