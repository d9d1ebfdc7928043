"""`jnn predict`."""

import sys
from argparse import Namespace

import jnn
from jnn.cli.csv_file import read_csv, write_column


def run(arguments: Namespace) -> int:
    """Write a prediction for each row. Columns are matched by name, and others are ignored."""
    fit = jnn.load(arguments.model)
    if fit.encoding.output is not None or fit.encoding.targets.shape not in ((), (1,)):
        raise ValueError(
            f"{arguments.model} predicts sequences or several columns. Use it from Python."
        )
    predictions = fit.predict(read_csv(arguments.file))
    write_column(sys.stdout, "prediction", predictions.ravel().tolist())
    return 0
