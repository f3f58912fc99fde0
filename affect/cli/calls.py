"""The command that goes through many calls."""

import argparse
import os
import re

import affect
from affect.cli.arguments import (
    MODEL,
    Commands,
    add_command,
    add_device_option,
    add_party_options,
    add_priors_option,
)
from affect.errors import AffectError

_SETTING = re.compile(r"\w+\.\w+=.*")
# Those that `affect.analyse` takes under the same name.
_OPTIONS = (
    *("parties", "only", "negative", "words", "words_model", "language"),
    *("copy_audio", "priors", "device", "slurm"),
)


def add_commands(commands: Commands) -> None:
    analyse = add_command(commands, _analyse, "rank many calls, with tables and pages to review")
    add = analyse.add_argument
    add("items", nargs="+", metavar="AUDIO", help="files and folders, or one table of recordings")
    add("--out", metavar="DIR", required=True, help="a new folder, or that of an earlier analysis")
    add("--model", metavar="DIR", help=f"{MODEL}, which is the default")
    add_party_options(analyse)
    add("--negative", metavar="CLASS,CLASS", help="the classes to rank by, such as anger,disgust")
    add(
        "--words",
        nargs="?",
        const="moments",
        choices=["moments", "all"],
        help="transcribe each call's strongest moments, or all its speech",
    )
    add("--words-model", metavar="WHISPER", help="a folder or Hub name: openai/whisper-small")
    add("--language", metavar="CODE", help="of the words, such as en; default: detected per call")
    add("--copy-audio", action="store_true", help="make the folder work without the recordings")
    add_priors_option(analyse)
    add_device_option(analyse)
    add("--slurm", action="store_true", help="run on a cluster, with any slurm.KEY=VALUE settings")


def _analyse(arguments: argparse.Namespace) -> int:
    """Some unreadable files are to be expected among many, so they alone are no failure."""
    if arguments.words_model and not arguments.words:
        raise AffectError("--words-model goes with --words")
    items = arguments.items
    overrides = [item for item in items if _SETTING.fullmatch(item) and not os.path.exists(item)]
    audio = [item for item in items if item not in overrides]
    options = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    analysis = affect.analyse(arguments.model, audio, arguments.out, overrides=overrides, **options)
    print(analysis)
    statuses = {call["status"] for call in analysis.calls}
    return int("failed" in statuses or statuses == {"unreadable"})
