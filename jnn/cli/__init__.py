"""The command line. Results go to standard output; progress and messages to standard error."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path


def build_parser() -> argparse.ArgumentParser:
    """The commands and their options. Nothing heavy is imported, so that --help is instant."""
    parser = argparse.ArgumentParser(
        prog="jnn", description="Neural networks that size themselves."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    demo = command("demo", "grow networks on two spirals, then on a real table")
    demo.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")

    fit = command("fit", "grow a committee of networks on a table")
    fit.add_argument("file", type=Path, metavar="FILE", help="a CSV file with a header row")
    fit.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    fit.add_argument("--out", required=True, type=Path, metavar="MODEL", help="the file to write")
    fit.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    fit.add_argument(
        "--task",
        choices=("regression", "classification"),
        help="default: classification if the target holds text, otherwise regression",
    )
    fit.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out"
    )

    predict = command("predict", "write a prediction for each row of a table, as CSV")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a file from `jnn fit`")
    predict.add_argument("file", type=Path, metavar="FILE", help="a CSV file with a header row")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit code."""
    arguments = build_parser().parse_args(argv)
    try:
        import_module("jnn.cli.cache").keep_compiled_programs()
        return import_module(f"jnn.cli.{arguments.command}").run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OSError, ValueError) as error:
        print(f"jnn {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
