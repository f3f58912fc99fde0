"""Parse, call, print. Each command imports what it needs, so that --help is instant."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import affect
from affect.errors import AffectError


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    # argparse takes only one stretch of positionals, but users put them on both sides of options.
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "items") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.items += rest
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logger = logging.getLogger("affect")
    logger.addHandler(handler)
    try:
        return int(arguments.run(arguments) or 0)
    except BrokenPipeError:
        return 141
    except (AffectError, OSError) as error:
        _complain(error)
        return 1
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="affect", description="Recognise emotion in speech.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="cross-validate, then fit a final model")
    train.add_argument("experiment", help="a YAML file, or a shipped name: lstm, transformer, ...")
    train.add_argument("items", nargs="*", metavar="key=value", help="such as split.folds=10")
    train.add_argument("--data", metavar="PATH", help="a corpus, class subfolders or a table")
    train.add_argument("--out", metavar="DIR", help="default: runs/EXPERIMENT-DATA")
    train.set_defaults(run=_train)

    predict = commands.add_parser("predict", help="run a saved model on recordings")
    predict.add_argument("items", nargs="+", metavar="AUDIO", help="files, or folders of them")
    predict.add_argument("--model", metavar="DIR", required=True, help="a run or model folder")
    predict.add_argument("--format", choices=["table", "csv", "json"], default="table")
    predict.set_defaults(run=_predict)

    download = commands.add_parser("download", help="get a public corpus, checksummed")
    download.add_argument("name", choices=["emodb", "ravdess", "crema-d"])
    download.set_defaults(run=_download)
    return parser


def _complain(error: BaseException) -> None:
    print(f"error: {error}", file=sys.stderr)


def _train(arguments: argparse.Namespace) -> None:
    from affect.summary import describe_result

    result = affect.train(arguments.experiment, arguments.data, arguments.out, arguments.items)
    print(describe_result(result))


def _predict(arguments: argparse.Namespace) -> int:
    from affect.audio_files import audio_files
    from affect.csv_output import write_csv
    from affect.text_table import align

    predictor, files, records, failed = affect.load(arguments.model), [], [], False
    for item in arguments.items:
        inside = [str(item / file) for file in audio_files(Path(item))]
        files += inside or [item]
    for outcome in predictor.predict_files(files):
        if isinstance(outcome, AffectError):
            _complain(outcome)
            failed = True
        else:
            records.append(outcome.record())
    columns = ["file", "prediction", *(f"p_{name}" for name in predictor.classes)]
    if arguments.format == "json":
        print(json.dumps(records, indent=2))
    elif arguments.format == "csv":
        write_csv(sys.stdout, columns, records)
    elif records:
        rows = [
            [f"{v:.2f}" if isinstance(v, float) else v or "" for v in r.values()] for r in records
        ]
        print(align([columns, *rows], text_columns=2))
    return int(failed)


def _download(arguments: argparse.Namespace) -> None:
    from affect.corpora.download import download

    print(download(arguments.name))
