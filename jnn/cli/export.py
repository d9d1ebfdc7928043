"""`jnn export`."""

from argparse import Namespace

import jnn
from jnn.cli.model_file import load_model
from jnn.cli.options import check_outputs
from jnn.cli.output import answer, say
from jnn.cli.parser import EXPORTS


def run(arguments: Namespace) -> int:
    """Write a NumPy file, a workbook or StableHLO."""
    check_outputs(arguments)
    form = arguments.format or EXPORTS.get(arguments.out.suffix.lower())
    if form is None:
        raise ValueError(f"End --out with one of {', '.join(EXPORTS)}, or pass --format.")
    fit, _ = load_model(arguments.model, jnn.Fit)
    getattr(jnn.export, f"to_{form}")(fit, arguments.out)
    say(f"Wrote {arguments.out}. Give it gaps as empty values: it takes -999 for a number.")
    answer(arguments, {"file": arguments.out, "format": form})
    return 0
