"""The commands that use a saved model."""

import argparse
import re
from pathlib import Path

import affect
from affect.cli.arguments import (
    DATA,
    MODEL,
    Commands,
    add_command,
    add_device_option,
    add_party_options,
    add_priors_option,
)


def add_commands(commands: Commands) -> None:
    predict = add_command(commands, _predict, "run a saved model on recordings")
    predict.add_argument("items", nargs="+", metavar="AUDIO", help="files, folders, or - for stdin")
    predict.add_argument("--model", metavar="DIR", help=f"{MODEL}, which is the default")
    predict.add_argument("--timeline", action="store_true", help="a row per segment of speech")
    add_party_options(predict)
    predict.add_argument("--format", choices=["table", "csv", "json"], default="table")
    predict.add_argument(
        "--html", metavar="FILE", help="write the timeline as a page with a player"
    )
    predict.add_argument("--labels", metavar="FILE", help="write it as Audacity labels")
    predict.add_argument("--textgrid", metavar="FILE", help="write it for Praat")
    predict.add_argument("--rttm", metavar="FILE", help="write who speaks when, as RTTM")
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

    evaluate = add_command(commands, _evaluate, "score a saved model on other labelled data")
    evaluate.add_argument("model", help=MODEL)
    evaluate.add_argument("items", nargs="*", metavar="key=value", help="data.* settings")
    evaluate.add_argument("--data", metavar="PATH", required=True, action="append", help=DATA)
    evaluate.add_argument("--out", metavar="DIR", help="default: a folder under runs/")
    evaluate.add_argument("--telephone", action="store_true", help="score it as 8 kHz mu-law")
    evaluate.add_argument(
        "--conversations",
        metavar="PATH",
        action="append",
        default=[],
        help="an ordinary, unlabelled recording or a folder of them, to count false alarms on",
    )

    adapt = add_command(commands, _adapt, "centre a saved model on your own line, with no labels")
    adapt.add_argument("items", nargs="+", metavar="AUDIO", help="ordinary recordings, or folders")
    adapt.add_argument("--model", metavar="DIR", help=f"{MODEL}, which is the default")
    adapt.add_argument("--out", metavar="DIR", required=True, help="a new folder for the model")
    adapt.add_argument("--neutral", metavar="CLASS", default="neutral", help="the ordinary class")
    adapt.add_argument("--force", action="store_true", help="even if most speech sounds angry")

    embed = add_command(commands, _embed, "save a vector for each recording")
    embed.add_argument("items", nargs="+", metavar="AUDIO", help="files, folders, or one table")
    embed.add_argument("--model", metavar="DIR", help=f"{MODEL}, which is the default")
    embed.add_argument("--out", metavar="FILE.npz", required=True)

    for command in (predict, evaluate, adapt, embed):
        add_device_option(command)

    export = add_command(
        commands, _export, "write a saved model as ONNX, from waveform to probabilities"
    )
    export.add_argument("model", help=MODEL)
    export.add_argument("file", metavar="FILE.onnx")

    for command in (predict, evaluate, adapt, export):
        add_priors_option(command)


def _predict(arguments: argparse.Namespace) -> int:
    from affect.audio.files import expand_folders
    from affect.cli.printing import check_request, print_predictions, print_timelines
    from affect.inference.parties.request import Parties

    named = {".html": arguments.html, ".txt": arguments.labels, ".textgrid": arguments.textgrid}
    named[".rttm"] = arguments.rttm
    outputs = {kind: Path(path).expanduser() for kind, path in named.items() if path}
    who = {"parties": arguments.parties, "only": arguments.only}
    parties, files = Parties.parse(**who), expand_folders(arguments.items)
    if parties.rttm:
        parties.rttm.require_told_apart(files)
    timeline = arguments.timeline or parties != Parties() or bool(outputs)
    check_request(files, timeline, outputs, arguments.force)
    predictor = affect.load(
        arguments.model, arguments.precision, device=arguments.device, priors=arguments.priors
    )
    for speaker in arguments.speaker:
        party = None if Path(speaker).exists() else re.fullmatch(r"(\d+)=(.+)", speaker)
        folder, channel = (party[2], int(party[1])) if party else (speaker, None)
        predictor = predictor.for_speaker(expand_folders([folder]), channel)
    if timeline:
        return print_timelines(predictor, files, arguments.format, outputs, arguments.force, who)
    return print_predictions(predictor, files, arguments.format)


def _evaluate(arguments: argparse.Namespace) -> None:
    from affect.report.summary import describe_result

    given = (arguments.model, arguments.data, arguments.out, arguments.items, arguments.telephone)
    options = {name: getattr(arguments, name) for name in ("device", "priors", "conversations")}
    result = affect.evaluate(*given, **options)
    print(describe_result(result))


def _adapt(arguments: argparse.Namespace) -> None:
    given = (arguments.model, arguments.items, arguments.out, arguments.neutral, arguments.device)
    print(affect.adapt(*given, arguments.priors, arguments.force))


def _embed(arguments: argparse.Namespace) -> None:
    from affect.audio.files import expand_folders
    from affect.workflows.embed import write_embeddings

    predictor, out = affect.load(arguments.model, device=arguments.device), Path(arguments.out)
    rows, size = write_embeddings(predictor, expand_folders(arguments.items), out.expanduser())
    print(f"Saved {rows} embedding(s) of {size} values in {out}")


def _export(arguments: argparse.Namespace) -> None:
    affect.export(arguments.model, arguments.file, arguments.priors)
    print(f"Saved {arguments.file}")
