"""The commands and their options. Nothing heavy is imported, so that --help is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

CELLS = ("lstm", "gru", "simple", "peephole", "coupled")
SOLVERS = ("lm", "br", "scg", "rprop", "quickprop", "adam", "gd", "gdm", "gdx")
EXPORTS = {".py": "numpy", ".xlsx": "workbook", ".stablehlo": "stablehlo"}
MAX_HIDDEN = 10_000

_TABLE = "delimited text, an Excel workbook, Parquet, or a FANN or PROBEN1 file"
_MODEL = "a model file"


def build_parser() -> ArgumentParser:
    """The whole command line."""
    parser = ArgumentParser(
        prog="jnn",
        description="Neural networks that size themselves.",
        epilog="Start with: jnn fit data.csv --target strength --out model.jnn",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _seed(_command(commands, "demo", "grow networks on two spirals, then on a real table"))
    for add in (_fit, _predict, _evaluate, _forecast, _inspect, _export, _text):
        add(commands)
    return parser


def _fit(commands: Any) -> None:
    fit = _command(commands, "fit", "fit a model to a table, and compare it with a linear one")
    fit.add_argument("file", type=Path, metavar="FILE", help=_TABLE)
    _columns(fit, "--target", "the column to predict; repeat it for several")
    _out(fit, "MODEL", "the file to write", required=True)
    fit.add_argument(
        "--task",
        choices=("regression", "classification"),
        help="default: classification if the target holds labels, otherwise regression",
    )
    _flag(fit, "--log-target", "fit the target's logarithm, for values that span decades")
    fit.add_argument(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="keep the progress in this file, and resume from it if it exists",
    )
    _seed(fit)
    _reports(fit)
    split = fit.add_argument_group("holding rows out")
    split.add_argument("--group", metavar="COLUMN", help="hold out whole groups, such as wells")
    _share(split, "--validation", "of rows that stop the fitting; default: 0.2, or 0.15 for MLPs")
    _share(split, "--test", "of rows kept out of the fitting altogether; default: 0")
    model = fit.add_argument_group("the model")
    model.add_argument(
        "--model",
        choices=("cascade", "mlp", "sweep"),
        default="cascade",
        help="a committee of cascades (the default), one MLP, or the best of many MLPs",
    )
    model.add_argument(
        "--recipe",
        action="append",
        choices=("classic", "pruned", "genetic", "recurrent"),
        help="a variant of the cascade; repeat it to combine them",
    )
    model.add_argument(
        "--sequence", metavar="COLUMN", help="for --recipe recurrent: names each row's sequence"
    )
    _count(model, "--members", "networks in a committee; default: 10")
    _count(model, "--max-units", "the most hidden units in a cascade; default: 100", low=0)
    model.add_argument(
        "--hidden",
        type=_sizes,
        metavar="SIZES",
        help="an MLP's layers, such as 10 (the default) or 10,6; a sweep's sizes, such as 2-20",
    )
    model.add_argument("--solver", choices=SOLVERS, help="for MLPs; default: chosen by size")
    _count(model, "--epochs", "the most passes over the rows, for MLPs; default: 1000")
    _count(model, "--restarts", "networks of each size in a sweep; default: 5")
    _reading(fit)


def _predict(commands: Any) -> None:
    predict = _command(commands, "predict", "write a prediction for each row of a table, as CSV")
    predict.add_argument("model", type=Path, metavar="MODEL", help=_MODEL)
    predict.add_argument("file", type=Path, metavar="FILE", help=_TABLE)
    _interval(predict)
    _flag(predict, "--probabilities", "add each class's probability")
    _columns(predict, "--keep", "copy a column, such as an identifier, to the output")
    _out(predict, "FILE", "write to a file, and not to standard output")
    _json(predict)
    _reading(predict)


def _evaluate(commands: Any) -> None:
    evaluate = _command(commands, "evaluate", "measure a model's error on a table with answers")
    evaluate.add_argument("model", type=Path, metavar="MODEL", help=_MODEL)
    evaluate.add_argument("file", type=Path, metavar="FILE", help=_TABLE)
    _columns(evaluate, "--target", "the answers; default: the column that the model was fitted to")
    _reports(evaluate)
    _reading(evaluate)


def _forecast(commands: Any) -> None:
    forecast = _command(commands, "forecast", "write the next values of a series, as CSV")
    forecast.add_argument("file", type=Path, metavar="FILE", help=_TABLE)
    _columns(forecast, "--target", "the series; default: the only column of numbers")
    forecast.add_argument(
        "--time", metavar="COLUMN", help="orders the rows; default: the only column of times"
    )
    _count(forecast, "--horizon", "steps to forecast; default: 12")
    _interval(forecast)
    forecast.add_argument(
        "--cell", choices=(*CELLS, "cascade", "none"), help="the network; default: lstm"
    )
    _count(forecast, "--hidden", "the network's units; default: 32", high=MAX_HIDDEN)
    _count(forecast, "--window", "past steps to read; default: 32, or three seasons", low=2)
    _count(forecast, "--seed", "default: 0", low=0)
    _out(forecast, "MODEL", "also save the forecaster")
    forecast.add_argument("--model", type=Path, metavar="MODEL", help="use a saved forecaster")
    _reports(forecast)
    _reading(forecast)


def _inspect(commands: Any) -> None:
    inspect = _command(commands, "inspect", "describe a model, or show how a table is read")
    inspect.add_argument("file", type=Path, metavar="FILE", help=f"{_MODEL}, or {_TABLE}")
    _reports(inspect)
    _reading(inspect)


def _export(commands: Any) -> None:
    export = _command(commands, "export", "write a model in a form that runs without jnn")
    export.add_argument("model", type=Path, metavar="MODEL", help=_MODEL)
    _out(export, "FILE", f"the file to write: {', '.join(EXPORTS)}", required=True)
    export.add_argument("--format", choices=EXPORTS.values(), help="default: by the file's ending")
    _json(export)


def _text(commands: Any) -> None:
    text = _command(commands, "text", "learn to predict the next word or character")
    actions = text.add_subparsers(dest="action", required=True, metavar="ACTION")
    learn = _command(actions, "learn", "train a model on a text")
    sample = _command(actions, "sample", "continue a prompt")
    likeliest = _command(actions, "next", "list the likeliest next words")
    score = _command(actions, "score", "measure the perplexity of a text")
    for action in (sample, likeliest, score):
        action.add_argument("model", type=Path, metavar="MODEL", help=_MODEL)
    for action in (learn, score):
        action.add_argument("file", type=Path, metavar="FILE", help="a text file")
        _encoding(action)
    for action in (sample, likeliest):
        action.add_argument("--prompt", default="", metavar="TEXT", help="the text so far")
    _out(learn, "MODEL", "the file to write", required=True)
    learn.add_argument("--level", choices=("word", "character"), help="default: word")
    learn.add_argument("--cell", choices=CELLS, help="default: lstm")
    _count(learn, "--hidden", "units in a layer; default: 128", high=MAX_HIDDEN)
    _count(learn, "--layers", "default: 1", high=100)
    _count(learn, "--epochs", "the most passes over the text; default: 100")
    _count(learn, "--min-count", "rarer words count as unknown; default: 2")
    _count(sample, "--length", "words or characters to draw; default: 100")
    sample.add_argument(
        "--temperature", type=float, metavar="T", help="0 takes the likeliest; default: 1"
    )
    _count(likeliest, "--count", "default: 5")
    for action in (learn, sample):
        _seed(action)
    for action in (learn, sample, likeliest, score):
        _json(action)


def _reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table")
    _encoding(group)
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    group.add_argument("--dates", choices=("day-first", "month-first"), help="for 01/02/2024")
    group.add_argument(
        "--missing", action="append", metavar="WORD", help="a word or number that marks a gap"
    )
    _flag(group, "--keep-codes", "take -999, -999.25 and -9999 for numbers, however far out")
    _columns(group, "--ignore", "leave a column out")
    _columns(group, "--categories", "read a column as labels, exactly as typed")
    group.add_argument("--separator", metavar="CHARACTER", help="a character, tab or space")
    _count(group, "--header", "the line that has the names, or 0 if none has", low=0)
    group.add_argument("--sheet", metavar="NAME", help="default: the first that holds a table")


def _command(commands: Any, name: str, summary: str) -> ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}."
    return commands.add_parser(name, help=summary, description=description, allow_abbrev=False)


def _flag(parser: Any, option: str, summary: str) -> None:
    parser.add_argument(option, action="store_true", default=None, help=summary)


def _columns(parser: Any, option: str, summary: str) -> None:
    parser.add_argument(option, action="append", metavar="COLUMN", help=summary)


def _out(parser: Any, what: str, summary: str, required: bool = False) -> None:
    parser.add_argument("--out", type=Path, required=required, metavar=what, help=summary)


def _encoding(parser: Any) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="such as cp1252; default: UTF-8")


def _seed(parser: Any) -> None:
    parser.add_argument("--seed", type=_whole(0), default=0, metavar="N", help="default: 0")


def _json(parser: Any) -> None:
    _flag(parser, "--json", "write the result as JSON")


def _reports(parser: Any) -> None:
    parser.add_argument("--plots", type=Path, metavar="DIR", help="draw pictures into this folder")
    _json(parser)


def _interval(parser: Any) -> None:
    parser.add_argument(
        "--interval",
        type=_fraction,
        nargs="?",
        const=0.9,
        metavar="LEVEL",
        help="add bounds that hold the truth this often; default: 0.9",
    )


def _count(parser: Any, option: str, summary: str, low: int = 1, high: int = 2**31 - 1) -> None:
    parser.add_argument(option, type=_whole(low, high), metavar="N", help=summary)


def _share(parser: Any, option: str, summary: str) -> None:
    parser.add_argument(option, type=_fraction, metavar="SHARE", help=summary)


def _whole(low: int, high: int = 2**31 - 1) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.strip().isdecimal() or not low <= int(text) <= high:
            raise ArgumentTypeError(f"needs a whole number from {low} to {high:,}, not {text!r}")
        return int(text)

    return number


def _fraction(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) >= 1:
        raise ArgumentTypeError(f"needs a share below 1, such as 0.2 or 0.9, not {text!r}")
    return float(text)


def _sizes(text: str) -> list[range]:
    """Such as 10,6 or 2-20."""
    ends = [list(map(_whole(1, MAX_HIDDEN), part.split("-", 1))) for part in text.split(",")]
    sizes = [range(pair[0], pair[-1] + 1) for pair in ends]
    if not all(sizes):
        raise ArgumentTypeError(f"a range runs upwards, as 2-20 does, and {text!r} does not")
    return sizes
