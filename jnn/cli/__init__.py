"""The command line. Results go to standard output; progress and messages to standard error."""

import atexit
import contextlib
import gc
import io
import os
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module

from jnn.cli.parser import build_parser

# The library's advice, as it is typed here.
_SPELLINGS = {
    'task="regression"': "--task regression",
    'encoding="cp1252"': "--encoding cp1252",
    "Pass validation=None": "Add more, or pass --validation 0",
    "differs in x.": "differs in the input columns.",
    "differs in y.": "differs in the target.",
    "differs in key.": "differs in --seed.",
    "differs in function.": "differs in --model.",
    "that run's call": "that run's command",
    "log_target": "--log-target",
    "max_units": "--max-units",
    "min_count=": "--min-count ",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit code."""
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are read back as UTF-8, in any locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with _never_collected() if argv is None else contextlib.nullcontext():
            import_module("jnn.cli.cache").keep_compiled_programs()
            command = import_module(f"jnn.cli.{arguments.command}")
        code = command.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (MemoryError, OSError, ValueError) as error:
        print(f"jnn {arguments.command}: {_in_words(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return code


@contextlib.contextmanager
def _never_collected() -> Iterator[None]:
    """Hide what is made here, and what is left at exit, from the garbage collector.

    It would otherwise spend about half a second on searching the libraries' objects.
    """
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _in_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    message = str(error)
    for keyword, option in _SPELLINGS.items():
        message = message.replace(keyword, option)
    return message
