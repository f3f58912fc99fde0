"""The commands on finished runs."""

import argparse
from pathlib import Path

from affect.cli.arguments import Commands, add_command


def add_commands(commands: Commands) -> None:
    compare = add_command(commands, _compare, "which run is better, and how sure")
    compare.add_argument("items", nargs="+", metavar="DIR", help="runs, or a batch's folders")

    fuse = add_command(commands, _fuse, "average the probabilities of finished runs")
    fuse.add_argument("items", nargs="+", metavar="DIR", help="runs on the same data and folds")
    fuse.add_argument("--out", metavar="DIR", required=True)

    dashboard = add_command(commands, _dashboard, "serve MLflow on localhost")
    dashboard.add_argument("--port", type=int, default=5000)


def _compare(arguments: argparse.Namespace) -> None:
    from affect.report.comparison import compare, find_runs

    print(compare([runs for folder in arguments.items for runs in find_runs(Path(folder))]))


def _fuse(arguments: argparse.Namespace) -> None:
    from affect.report.summary import describe_result
    from affect.runs.folder import RunFolder
    from affect.workflows.fuse import fuse

    results = [RunFolder.load(Path(folder)) for folder in arguments.items]
    print(describe_result(fuse(results, Path(arguments.out).expanduser())))


def _dashboard(arguments: argparse.Namespace) -> None:
    from affect.runs.mlflow.dashboard import serve

    serve(arguments.port)
