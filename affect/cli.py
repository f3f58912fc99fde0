"""Parse, call, print. Each command imports what it needs, so that --help is instant."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Sequence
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

    def command(
        run: Callable[[argparse.Namespace], int | None], text: str
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(run.__name__.strip("_"), help=text, description=text)
        added.set_defaults(run=run)
        return added

    for run, text, subject, choices in (
        (_train, "cross-validate, then fit a final model", "experiment", "lstm, transformer"),
        (_batch, "many experiments x seeds x folds", "batch", "iemocap-table1"),
        (_paper, "a table or figure of the two papers", "study", "compare-table2, iemocap-table1"),
    ):
        trains = command(run, text)
        either = "a" if run is _paper else "a YAML file or a"
        trains.add_argument(subject, help=f"{either} shipped name, such as {choices}")
        trains.add_argument("items", nargs="*", metavar="key=value", help="such as split.folds=10")
        trains.add_argument("--data", metavar="PATH", help="a corpus, class subfolders or a table")
        trains.add_argument("--out", metavar="DIR", help="default: a folder under runs/")
        if run is not _train:
            trains.add_argument("--slurm", action="store_true", help="run the jobs on a cluster")

    check = command(_check, "describe a data set and its problems")
    check.add_argument("path", help="a corpus, class subfolders or a table")
    check.add_argument("items", nargs="*", metavar="key=value", help="data.* and split.* settings")

    compare = command(_compare, "which run is better, and how sure")
    compare.add_argument("items", nargs="+", metavar="DIR", help="runs, or a batch's folders")

    fuse = command(_fuse, "average the probabilities of finished runs")
    fuse.add_argument("items", nargs="+", metavar="DIR", help="runs on the same data and folds")
    fuse.add_argument("--out", metavar="DIR", required=True)

    predict = command(_predict, "run a saved model on recordings")
    predict.add_argument("items", nargs="+", metavar="AUDIO", help="files, or folders of them")
    predict.add_argument("--model", metavar="DIR", required=True, help="a run or model folder")
    predict.add_argument("--format", choices=["table", "csv", "json"], default="table")

    dashboard = command(_dashboard, "serve MLflow on localhost")
    dashboard.add_argument("--port", type=int, default=5000)

    download = command(_download, "get a public corpus, checksummed")
    download.add_argument("name", choices=["emodb", "ravdess", "crema-d"])
    return parser


def _complain(error: BaseException) -> None:
    print(f"error: {error}", file=sys.stderr)


def _train(arguments: argparse.Namespace) -> None:
    from affect.summary import describe_result

    result = affect.train(arguments.experiment, arguments.data, arguments.out, arguments.items)
    print(describe_result(result))


def _batch(arguments: argparse.Namespace) -> None:
    from affect.batch.description import load_batch
    from affect.batch.runner import run_batch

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
    from affect.corpora import read_corpus
    from affect.data_summary import describe_data
    from affect.training.experiment import load_experiment

    settings = load_experiment("lstm", arguments.items).with_data(arguments.path)
    text, can_train = describe_data(read_corpus(settings.data), settings.split)
    print(text)
    return int(not can_train)


def _compare(arguments: argparse.Namespace) -> None:
    from affect.comparison import compare, find_runs

    print(compare([runs for folder in arguments.items for runs in find_runs(Path(folder))]))


def _fuse(arguments: argparse.Namespace) -> None:
    from affect.batch.fusion import fuse
    from affect.results import Result
    from affect.summary import describe_result

    results = [Result.load(Path(folder)) for folder in arguments.items]
    print(describe_result(fuse(results, Path(arguments.out).expanduser())))


def _folder(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None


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


def _dashboard(arguments: argparse.Namespace) -> None:
    from affect.training.dashboard import serve

    serve(arguments.port)


def _download(arguments: argparse.Namespace) -> None:
    from affect.corpora.download import download

    print(download(arguments.name))
