"""What the commands' parsers share."""

import argparse
from collections.abc import Callable
from typing import Any

DATA = "a corpus, class subfolders or a table"
MODEL = "a run or model folder, or 'shipped'"

# What `ArgumentParser.add_subparsers` returns.
Commands = Any


def add_command(
    commands: Commands, run: Callable[[argparse.Namespace], int | None], text: str
) -> argparse.ArgumentParser:
    """The command is named after `run`, which may return an exit status."""
    added = commands.add_parser(run.__name__.strip("_"), help=text, description=text)
    added.set_defaults(run=run)
    return added
