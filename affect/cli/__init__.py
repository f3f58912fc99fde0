"""Parse, call, print. Each command imports what it needs, so that --help is instant."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import affect
from affect.errors import AffectError
from affect.processes import collect_garbage_less

_DATA = "a corpus, class subfolders or a table"
_MODEL = "a run or model folder, or 'shipped'"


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
        print(
            "error: out of memory. Lower trainer.batch_size or the model's size.", file=sys.stderr
        )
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
    # argparse takes only one stretch of positionals, but users put them on both sides of options.
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "items") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.items += rest
    return arguments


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
        (
            _train,
            "cross-validate, then fit a final model",
            "experiment",
            "whisper, whisper-fast, lstm",
        ),
        (_batch, "many experiments x seeds x folds", "batch", "iemocap-table1"),
        (_paper, "a table or figure of the two papers", "study", "compare-table2, iemocap-table1"),
    ):
        trains = command(run, text)
        either = "a" if run is _paper else "a YAML file or a"
        trains.add_argument(subject, help=f"{either} shipped name, such as {choices}")
        trains.add_argument("items", nargs="*", metavar="key=value", help="such as split.folds=10")
        trains.add_argument(
            "--data",
            metavar="PATH",
            action="append" if run is _train else "store",
            help=_DATA + ("; repeat it to join several" if run is _train else ""),
        )
        trains.add_argument("--out", metavar="DIR", help="default: a folder under runs/")
        if run is not _train:
            trains.add_argument("--slurm", action="store_true", help="run the jobs on a cluster")

    check = command(_check, "describe a data set and its problems")
    check.add_argument("path", help=_DATA)
    check.add_argument("items", nargs="*", metavar="key=value", help="data.* and split.* settings")

    compare = command(_compare, "which run is better, and how sure")
    compare.add_argument("items", nargs="+", metavar="DIR", help="runs, or a batch's folders")

    fuse = command(_fuse, "average the probabilities of finished runs")
    fuse.add_argument("items", nargs="+", metavar="DIR", help="runs on the same data and folds")
    fuse.add_argument("--out", metavar="DIR", required=True)

    predict = command(_predict, "run a saved model on recordings")
    predict.add_argument("items", nargs="+", metavar="AUDIO", help="files, folders, or - for stdin")
    predict.add_argument("--model", metavar="DIR", help=f"{_MODEL}, which is the default")
    predict.add_argument("--timeline", action="store_true", help="a row per stretch of speech")
    predict.add_argument("--format", choices=["table", "csv", "json"], default="table")
    predict.add_argument(
        "--html", metavar="FILE", help="write the timeline as a page with a player"
    )
    predict.add_argument("--labels", metavar="FILE", help="write it as Audacity labels")
    predict.add_argument("--textgrid", metavar="FILE", help="write it for Praat")
    predict.add_argument(
        "--force", action="store_true", help="replace a file that is not affect's unedited output"
    )
    predict.add_argument(
        "--speaker",
        metavar="[CHANNEL=]DIR",
        action="append",
        default=[],
        help="a party's recordings, for a model that subtracts their mean",
    )
    predict.add_argument("--precision", help="of a pretrained encoder: auto, 32 or bf16")

    evaluate = command(_evaluate, "score a saved model on other labelled data")
    evaluate.add_argument("model", help=_MODEL)
    evaluate.add_argument("items", nargs="*", metavar="key=value", help="data.* settings")
    evaluate.add_argument("--data", metavar="PATH", required=True, action="append", help=_DATA)
    evaluate.add_argument("--out", metavar="DIR", help="default: a folder under runs/")
    evaluate.add_argument("--telephone", action="store_true", help="hear it as 8 kHz mu-law")

    for runs_a_model in (predict, evaluate):
        runs_a_model.add_argument(
            "--device",
            choices=["auto", "cpu", "cuda"],
            default="auto",
            help="of a pretrained encoder; auto takes a GPU if one works",
        )

    export = command(_export, "write a saved model as ONNX, from waveform to probabilities")
    export.add_argument("model", help=_MODEL)
    export.add_argument("file", metavar="FILE.onnx")

    cache = command(_cache, "list or clear the feature cache")
    cache.add_argument("action", nargs="?", choices=["list", "clear"], default="list")

    dashboard = command(_dashboard, "serve MLflow on localhost")
    dashboard.add_argument("--port", type=int, default=5000)

    download = command(_download, "get a public corpus, checksummed")
    download.add_argument("name", choices=["emodb", "ravdess", "crema-d"])
    return parser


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
    from affect.data.loading import read_corpus
    from affect.report.data_summary import describe_data
    from affect.training.experiment import data_settings

    settings = data_settings(arguments.items, ["data", "split"]).with_data(arguments.path)
    text, can_train = describe_data(read_corpus(settings.data), settings.split)
    print(text)
    return int(not can_train)


def _compare(arguments: argparse.Namespace) -> None:
    from affect.report.comparison import compare, find_runs

    print(compare([runs for folder in arguments.items for runs in find_runs(Path(folder))]))


def _fuse(arguments: argparse.Namespace) -> None:
    from affect.report.summary import describe_result
    from affect.runs.folder import Result
    from affect.workflows.fuse import fuse

    results = [Result.load(Path(folder)) for folder in arguments.items]
    print(describe_result(fuse(results, Path(arguments.out).expanduser())))


def _folder(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None


def _predict(arguments: argparse.Namespace) -> int:
    from affect.cli.printing import check_request, expand, print_predictions, print_timelines

    named = {".html": arguments.html, ".txt": arguments.labels, ".textgrid": arguments.textgrid}
    outputs = {kind: Path(path).expanduser() for kind, path in named.items() if path}
    files, timeline = expand(arguments.items), arguments.timeline or bool(outputs)
    check_request(files, timeline, outputs, arguments.force)
    predictor = affect.load(arguments.model, arguments.precision, device=arguments.device)
    for speaker in arguments.speaker:
        party = None if Path(speaker).exists() else re.fullmatch(r"(\d+)=(.+)", speaker)
        folder, channel = (party[2], int(party[1])) if party else (speaker, None)
        predictor = predictor.for_speaker(expand([folder]), channel)
    if timeline:
        return int(
            not print_timelines(predictor, files, arguments.format, outputs, arguments.force)
        )
    return int(not print_predictions(predictor, files, arguments.format))


def _evaluate(arguments: argparse.Namespace) -> None:
    from affect.report.summary import describe_result

    given = (arguments.model, arguments.data, arguments.out, arguments.items, arguments.telephone)
    print(describe_result(affect.evaluate(*given, device=arguments.device)))


def _export(arguments: argparse.Namespace) -> None:
    affect.export(arguments.model, arguments.file)
    print(f"Saved {arguments.file}")


def _cache(arguments: argparse.Namespace) -> None:
    from affect.storage.cache_folders import clear_cache, describe_cache

    print(clear_cache() if arguments.action == "clear" else describe_cache())


def _dashboard(arguments: argparse.Namespace) -> None:
    from affect.runs.mlflow.dashboard import serve

    serve(arguments.port)


def _download(arguments: argparse.Namespace) -> None:
    from affect.data.corpora.download import download

    print(download(arguments.name))
