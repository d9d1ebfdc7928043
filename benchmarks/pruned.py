"""Pruned cascade-correlation against its base recipe."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jnn
from benchmarks.data import Problem, prechelt, proben1, uci
from benchmarks.measure import Row, timed

SEEDS = range(10)
NOISY = ("cancer1", "card1", "diabetes1", "heart1", "horse1", "flare1", "hearta1")


def compared(task: str, problem: Problem, **settings: object) -> Iterator[Row]:
    """The default recipe and its pruned form, over the seeds."""
    settings["task"] = problem.task
    # Pruning works a unit at a time, so its base is the default recipe without teams and ramps.
    base, plain = None, jnn.cascade.default().replace(variety=None)
    for system, recipe in {"its base": plain, "pruned()": jnn.cascade.pruned(plain)}.items():
        runs = timed(
            lambda seed, r=recipe: jnn.grow(problem.x, problem.y, key=seed, recipe=r, **settings),
            SEEDS,
        )
        error, weights = np.mean([(problem.proben1_error(f), f.n_weights) for f in runs.results], 0)
        quality = f"error {error:.3g}, {weights:.0f} weights"
        if base is not None:
            quality += f" ({error / base[0] - 1:+.1%} and {weights / base[1] - 1:+.0%})"
        base = error, weights
        yield Row(task, system, quality, runs.warm, runs.compile)


def pruning(directory: Path | None) -> Iterator[Row]:
    """The default committee with and without pruning, on noisy real sets."""
    for name in NOISY:
        yield from compared(name, proben1(directory, name)[0])
        yield prechelt(name)
    yield from compared("wine", uci(directory, "wine")[0])


def noise_columns(directory: Path | None) -> Iterator[Row]:
    """The share of connections that pruning removes, with 8 columns of pure noise added."""
    sets = {name: uci(directory, name)[0] for name in ("concrete", "wine")}
    for name, (x, y, _, _) in (sets | {"hearta1": proben1(directory, "hearta1")[0]}).items():
        for criterion in ("held_out", "sbc"):
            shares = []
            for seed in SEEDS:
                noisy = np.c_[x, np.random.default_rng(seed).normal(size=(len(x), 8))]
                recipe = jnn.cascade.pruned(criterion=criterion)
                table = jnn.grow(noisy, y, key=seed, members=1, recipe=recipe).connections
                columns = range(x.shape[1]), range(x.shape[1], noisy.shape[1])
                shares.append([table.removed[table.source.isin(c)].mean() for c in columns])
            real, noise = np.mean(shares, axis=0)
            quality = f"removed {noise:.0%} from noise, {real:.0%} from real columns"
            yield Row(name, f"pruned, {criterion}", quality)


BENCHMARKS = [pruning, noise_columns]
