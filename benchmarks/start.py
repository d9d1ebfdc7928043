"""Whole processes, from start to exit, against one that only imports JAX."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import located
from benchmarks.measure import Row, in_turns, process_seconds


def _with_empty_cache(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return process_seconds(folder, *arguments)


def cold_start(data: Path | None) -> Iterator[Row]:
    """Imports and commands on concrete. The first fit finds the cache of programs empty."""
    table = pd.DataFrame(np.loadtxt(located(data, "uci/concrete.txt"))).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        file, model = str(Path(folder, "concrete.csv")), str(Path(folder, "model.jnn"))
        table.to_csv(file, index=False)
        fit = ("-m", "jnn.cli", "fit", file, "--target", table.columns[-1], "--out", model)
        run = partial(partial, process_seconds, folder)
        calls = {
            "import jax": run("-c", "import jax"),
            "import jnn": run("-c", "import jnn"),
            "from jnn import grow": run("-c", "from jnn import grow"),
            "jnn --help": run("-m", "jnn.cli", "--help"),
            "jnn fit, the first time": partial(_with_empty_cache, *fit),
            "jnn fit, again": run(*fit),
            "jnn predict": run("-m", "jnn.cli", "predict", model, file),
        }
        for system, seconds in zip(calls, in_turns(list(calls.values()), 90), strict=True):
            yield Row("A whole process", system, "", seconds)


BENCHMARKS = [cold_start]
