"""Run the benchmarks, and print each as a Markdown table."""

import argparse
import dataclasses
import json
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path

import jax

from benchmarks import (
    boosting,
    cascade,
    classic,
    forecasts,
    genetic,
    mlp_accuracy,
    mlp_speed,
    pruned,
    recurrent,
    rnn_speed,
    rnn_tasks,
    tables,
    text,
)
from benchmarks.measure import MissingError, Row, markdown

BENCHMARKS = {
    run.__name__: run
    for module in (
        cascade,
        pruned,
        recurrent,
        genetic,
        mlp_speed,
        mlp_accuracy,
        classic,
        rnn_speed,
        rnn_tasks,
        forecasts,
        text,
        boosting,
        tables,
    )
    for run in module.BENCHMARKS
}


def rows_of(run: Callable[..., Iterator[Row]], data: Path | None, kept: list[Row]) -> Iterator[Row]:
    """A benchmark's rows as they come, also added to `kept`."""
    try:
        for row in run(data):
            kept.append(row)
            yield row
    except MissingError as error:
        yield Row(run.__name__, "", f"missing: {error}")


def main() -> None:
    """Run those named on the command line, or all."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--data", type=Path, help="the data directory; see docs/benchmarks.md")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    device = jax.devices()[0].device_kind
    print(f"JAX {jax.__version__} on {device}, {os.cpu_count()} {platform.machine()} cores")
    rows: list[Row] = []
    for name in arguments.names or BENCHMARKS:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}\n")
        for line in markdown(rows_of(BENCHMARKS[name], arguments.data, rows)):
            print(line, flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(row) for row in rows], indent=1))


if __name__ == "__main__":
    main()
