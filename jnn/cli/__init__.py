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
    "fewer members": "fewer --members",
    "a smaller network, or adam with a small batch_size": "a smaller --hidden, or --solver scg",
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
        with _own_process() if argv is None else contextlib.nullcontext():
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
def _own_process() -> Iterator[None]:
    """Load a command, with settings that a caller's process would not want."""
    # The collector would spend about half a second on searching the libraries' objects.
    gc.disable()
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # They only serve profilers.
    import_module("jnn.cli.cache").keep_compiled_programs()
    yield
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    atexit.register(gc.freeze)


def _in_words(error: Exception) -> str:
    # NumPy's own kind speaks of arrays that the user never saw, and Python's says nothing.
    if isinstance(error, MemoryError) and (type(error) is not MemoryError or not error.args):
        return "There is not enough memory for this."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    message = str(error)
    for keyword, option in _SPELLINGS.items():
        message = message.replace(keyword, option)
    return message
