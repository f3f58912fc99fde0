"""Parse, call, print. Each command imports what it needs, so that --help is instant."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from affect.cli import calls, models, results, training, upkeep
from affect.errors import AffectError
from affect.processes import collect_garbage_less


def main(argv: Sequence[str] | None = None) -> int:
    collect_garbage_less()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logger = logging.getLogger("affect")
    logger.addHandler(handler)
    try:
        with _flushed_output():
            arguments = _parse(argv)
            return int(arguments.run(arguments) or 0)
    except BrokenPipeError:
        return 141
    except (AffectError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        # torch reports a lack of memory as a RuntimeError, on any device.
        if isinstance(error, RuntimeError) and not re.search("allocate|out of memory", str(error)):
            raise
        advice = "Lower trainer.batch_size or the model's size."
        print(f"error: out of memory. {advice}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)


@contextmanager
def _flushed_output() -> Iterator[None]:
    """A closed pipe or a full disk fails here, and not with a traceback as Python exits."""
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError:
            # What could not be written would be tried again at exit.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())
            raise


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    # argparse takes only one run of positionals, but users put them on both sides of options.
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "items") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.items += rest
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="affect", description="Recognise emotion in speech.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for family in (training, results, models, calls, upkeep):
        family.add_commands(commands)
    return parser
