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


def add_device_option(command: argparse.ArgumentParser) -> None:
    text = "of a pretrained encoder; auto takes a GPU if one works"
    command.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help=text)


def add_priors_option(command: argparse.ArgumentParser) -> None:
    text = "how common each class is: equal, or shares such as neutral=0.8,anger=0.1"
    command.add_argument("--priors", metavar="SHARES", help=text)


def add_party_options(command: argparse.ArgumentParser) -> None:
    """`--parties` and `--only`, whose text `Predictor.timeline` takes as it is."""
    command.add_argument(
        "--parties",
        metavar="auto|N|NAME,NAME",
        default="auto",
        help="who speaks: a number, or names for the channels in order (in mono, by who speaks "
        "first). Also FILE.rttm, or 'channels' to take each channel as one party",
    )
    command.add_argument(
        "--only", metavar="PARTY", help="label only this party, or several with commas"
    )
