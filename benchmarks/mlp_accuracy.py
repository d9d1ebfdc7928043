"""How well MLPs do on PROBEN1 and on real rock."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

import jnn
from benchmarks.data import PRECHELT, prechelt, proben1, volve
from benchmarks.measure import Row


def proben1_mlps(directory: Path | None) -> Iterator[Row]:
    """A sweep of 4, 8 and 16 units with 3 restarts, on Prechelt's own split."""
    for name in PRECHELT:
        problem, training = proben1(directory, name)
        split = jnn.Split(np.arange(training, len(problem.x)))
        fit = jnn.sweep(
            problem.x, problem.y, hidden=(4, 8, 16), restarts=3, task=problem.task, validation=split
        )
        committee, best = (problem.proben1_error(model) for model in (fit, fit.best))
        yield Row(name, "jnn.sweep", f"error {committee:.3g}; its best network {best:.3g}")
        yield prechelt(name)


def permeability(directory: Path | None) -> Iterator[Row]:
    """RMSE of log10 permeability in Volve well 15/9-19, from five logs."""
    x, y, cores = volve(directory)
    network = jnn.MLP((x.shape[1], 10, 1), key=0)
    for task, settings in {
        "Leaving one core out": {"folds": LeaveOneGroupOut(), "groups": cores},
        "Random folds": {"folds": 7},
    }.items():
        for system, fitter in {
            "jnn.train, 10 units": partial(jnn.train, network),
            "the same, br()": partial(jnn.train, network, solver=jnn.optim.br()),
            "jnn.sweep": jnn.sweep,
            "jnn.grow": jnn.grow,
        }.items():
            pooled = jnn.cross_validate(fitter, x, y, **settings).iloc[-1]
            yield Row(task, system, f"RMSE {pooled.rmse:.3f}")
        yield Row(task, "linear regression", f"RMSE {pooled.linear_rmse:.3f}")


BENCHMARKS = [proben1_mlps, permeability]
