"""Whole processes, from start to exit, against one that only imports JAX."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import located
from benchmarks.measure import Row, clock

REPEATS = 3


def _seconds(folder: str, *arguments: str, repeats: int = REPEATS) -> float:
    """The median time of `python ARGUMENTS`. Bytecode is kept, as it is after `pip install`."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE_DIR")
    } | {"HOME": folder, "XDG_CACHE_HOME": folder}

    def run() -> None:
        command = [sys.executable, *arguments]
        subprocess.run(command, env=environment, check=True, capture_output=True)

    return statistics.median(clock(run)[1] for _ in range(repeats))


def cold_start(data: Path | None) -> Iterator[Row]:
    """Imports and commands on concrete. The first fit finds the cache of programs empty."""
    table = pd.DataFrame(np.loadtxt(located(data, "uci/concrete.txt"))).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        file, model = str(Path(folder, "concrete.csv")), str(Path(folder, "model.jnn"))
        table.to_csv(file, index=False)
        fit = ("-m", "jnn.cli", "fit", file, "--target", table.columns[-1], "--out", model)
        _seconds(folder, "-c", "import jnn.cli.fit, jnn.cli.predict; from jnn import *", repeats=1)
        for system, arguments, repeats in (
            ("import jax", ("-c", "import jax"), REPEATS),
            ("import jnn", ("-c", "import jnn"), REPEATS),
            ("from jnn import grow", ("-c", "from jnn import grow"), REPEATS),
            ("jnn --help", ("-m", "jnn.cli", "--help"), REPEATS),
            ("jnn fit, the first time", fit, 1),
            ("jnn fit, again", fit, REPEATS),
            ("jnn predict", ("-m", "jnn.cli", "predict", model, file), REPEATS),
        ):
            yield Row("A whole process", system, "", _seconds(folder, *arguments, repeats=repeats))


BENCHMARKS = [cold_start]
