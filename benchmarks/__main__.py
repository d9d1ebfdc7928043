"""Run the benchmarks, and print each as a Markdown table."""

import argparse
import fnmatch
import os
import pkgutil
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import benchmarks
from benchmarks import results
from benchmarks.measure import MissingError, Row, markdown

Benchmark = Callable[[Path | None], Iterator[Row]]


def discover() -> dict[str, Benchmark]:
    """The functions in each module's `BENCHMARKS`. Private modules may need a peer to import."""
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    modules = [import_module(f"benchmarks.{name}") for name in names if not name.startswith("_")]
    return {run.__name__: run for module in modules for run in getattr(module, "BENCHMARKS", ())}


def rows_of(run: Benchmark, data: Path | None, kept: list[Row]) -> Iterator[Row]:
    """A benchmark's rows as they come, also added to `kept`."""
    try:
        for row in run(data):
            kept.append(row)
            yield row
    except (MissingError, ModuleNotFoundError) as error:
        kept.append(Row(run.__name__, "", f"missing: {error}"))
        yield kept[-1]


def main() -> None:
    """Run those named on the command line, or all."""
    # JAX would otherwise take most of a GPU's memory from PyTorch and from subprocesses.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    known = discover()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"such as 'grid_*'; from: {', '.join(known)}")
    parser.add_argument("--data", type=Path, help="the data directory; see docs/benchmarks.md")
    parser.add_argument("--json", type=Path, help="also merge the results into this file, by name")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if not fnmatch.filter(known, name)]:
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    hardware, versions = results.hardware(), results.versions()
    print(f"JAX {versions['jax']} on {hardware}")
    for name in (n for p in arguments.names or ["*"] for n in fnmatch.filter(known, p)):
        print(f"\n{name}: {known[name].__doc__}\n")
        rows: list[Row] = []
        for line in markdown(rows_of(known[name], arguments.data, rows)):
            print(line, flush=True)
        if arguments.json:
            results.merge(arguments.json, {name: results.Result(hardware, versions, rows)})


if __name__ == "__main__":
    main()
