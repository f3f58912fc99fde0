"""Changes to a SQLite store that MLflow has no call for. Each does nothing the second time."""

import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import urlparse
from urllib.request import url2pathname

from affect.runs.mlflow.metric_names import part_keys

ARTIFACTS = "artifacts"
KIND_TAG = ("mlflow.experimentKind", "custom_model_development")
# Earlier releases logged these with a step for each class or fold.
_SERIES = ("class_precision", "class_recall", "fold_uar", "fold_wa")


def bring_up_to_date(database: Path) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        _follow_move(connection, database.parent / ARTIFACTS)
        _name_series(connection)


def _follow_move(connection: sqlite3.Connection, root: Path) -> None:
    """MLflow stores absolute addresses, which a moved or copied folder has to leave behind."""
    moved = connection.execute(
        "SELECT experiment_id, artifact_location FROM experiments"
        " JOIN experiment_tags USING (experiment_id)"
        " WHERE key = ? AND value = ? AND artifact_location LIKE ? AND artifact_location != ?",
        (*KIND_TAG, f"file:%/{ARTIFACTS}", root.as_uri()),
    ).fetchall()
    for experiment, old_root in moved:
        connection.execute(
            "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
            (root.as_uri(), experiment),
        )
        runs = connection.execute(
            "SELECT run_uuid, artifact_uri FROM runs WHERE experiment_id = ?", (experiment,)
        ).fetchall()
        for run, old_uri in runs:
            new = root / run / "artifacts"
            # A database that was moved alone has left its files where they were.
            if new.exists() or not _path(old_uri).exists():
                connection.execute(
                    "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", (new.as_uri(), run)
                )
        _follow_run_folders(connection, _path(old_root).parent.parent, root.parent.parent)


def _follow_run_folders(connection: sqlite3.Connection, old_project: Path, project: Path) -> None:
    tags = connection.execute("SELECT DISTINCT value FROM tags WHERE key = 'run_folder'")
    for (folder,) in tags.fetchall():
        if PurePath(folder).is_relative_to(old_project):
            moved = project / PurePath(folder).relative_to(old_project)
            if moved.is_dir():
                connection.execute(
                    "UPDATE tags SET value = ? WHERE key = 'run_folder' AND value = ?",
                    (str(moved), folder),
                )


def _path(file_uri: str) -> Path:
    return Path(url2pathname(urlparse(file_uri).path))


def _name_series(connection: sqlite3.Connection) -> None:
    """Each step gets a key of its own. The series keeps its history, but leaves the tables."""
    listed = connection.execute(
        "SELECT run_uuid, key, step FROM latest_metrics WHERE key IN (?, ?, ?, ?) AND run_uuid IN"
        " (SELECT run_uuid FROM tags WHERE key = 'part' AND value = 'all')",
        _SERIES,
    ).fetchall()
    for run, series, steps in listed:
        kind, score = series.split("_")
        names = _class_names(connection, run) if kind == "class" else _fold_names(connection, run)
        if len(names) != steps:  # as when a class has a comma in its name
            names = [f"number {step}" for step in range(1, steps + 1)]
        for step, key in enumerate(part_keys(kind, names, score), start=1):
            for table in ("metrics", "latest_metrics"):
                connection.execute(
                    f"INSERT OR IGNORE INTO {table} (key, value, timestamp, step, is_nan, run_uuid)"
                    " SELECT ?, value, timestamp, 0, is_nan, run_uuid FROM metrics"
                    " WHERE run_uuid = ? AND key = ? AND step = ?",
                    (key, run, series, step),
                )
        connection.execute(
            "DELETE FROM latest_metrics WHERE run_uuid = ? AND key = ?", (run, series)
        )


def _class_names(connection: sqlite3.Connection, run: str) -> list[str]:
    rows = connection.execute(
        "SELECT value FROM params WHERE run_uuid = ? AND key = 'classes'", (run,)
    )
    return [name for (classes,) in rows for name in classes.split(", ")]


def _fold_names(connection: sqlite3.Connection, run: str) -> list[str]:
    children = connection.execute(
        "SELECT name FROM runs JOIN tags part USING (run_uuid) JOIN tags parent USING (run_uuid)"
        " WHERE parent.key = 'mlflow.parentRunId' AND parent.value = ?"
        " AND part.key = 'part' AND part.value != 'final' ORDER BY CAST(part.value AS INTEGER)",
        (run,),
    )
    return [name.rpartition(" fold ")[2] for (name,) in children]
