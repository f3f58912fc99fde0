"""The commands that train, or check data for training."""

import argparse
from pathlib import Path

import affect
from affect.cli.arguments import DATA, Commands, add_command


def add_commands(commands: Commands) -> None:
    yaml_or_name = "a YAML file or a shipped name, such as"
    train = add_command(commands, _train, "cross-validate, then fit a final model")
    train.add_argument("experiment", help=f"{yaml_or_name} whisper, whisper-fast, lstm")
    batch = add_command(commands, _batch, "many experiments x seeds x folds")
    batch.add_argument("batch", help=f"{yaml_or_name} iemocap-table1")
    paper = add_command(commands, _paper, "a table or figure of the two papers")
    paper.add_argument("study", help="a shipped name, such as compare-table2, iemocap-table1")

    several = f"{DATA}; repeat it to join several"
    train.add_argument("--data", metavar="PATH", action="append", help=several)
    for command in (batch, paper):
        command.add_argument("--data", metavar="PATH", help=DATA)
        command.add_argument("--slurm", action="store_true", help="run the jobs on a cluster")
    for command in (train, batch, paper):
        command.add_argument("items", nargs="*", metavar="key=value", help="such as split.folds=10")
        command.add_argument("--out", metavar="DIR", help="default: a folder under runs/")

    check = add_command(commands, _check, "describe a data set and its problems")
    check.add_argument("path", help=DATA)
    check.add_argument("items", nargs="*", metavar="key=value", help="data.* and split.* settings")


def _train(arguments: argparse.Namespace) -> None:
    from affect.report.summary import describe_result

    result = affect.train(arguments.experiment, arguments.data, arguments.out, arguments.items)
    print(describe_result(result))


def _batch(arguments: argparse.Namespace) -> None:
    from affect.workflows.batch import run_batch
    from affect.workflows.batch_file import load_batch

    batch = load_batch(arguments.batch, arguments.data, arguments.items)
    done = run_batch(batch, _folder(arguments.out), arguments.slurm)
    if done.finished:
        print(f"{done.table().text()}\nSaved in {done.folder}")
    done.raise_failures()


def _paper(arguments: argparse.Namespace) -> None:
    from affect.papers.studies import run_study

    products, folder = run_study(
        arguments.study, arguments.data, _folder(arguments.out), arguments.items, arguments.slurm
    )
    print(*(table.text() for table in products.tables.values()), f"Saved in {folder}", sep="\n\n")


def _check(arguments: argparse.Namespace) -> int:
    from affect.data.loading import data_settings
    from affect.report.data_summary import describe_data

    settings = data_settings([arguments.path], arguments.items, ["data", "split"])
    text, can_train = describe_data(*settings)
    print(text)
    return int(not can_train)


def _folder(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None
