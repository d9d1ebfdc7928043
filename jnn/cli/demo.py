"""`jnn demo`."""

import time
from argparse import Namespace

import numpy as np

import jnn


def run(arguments: Namespace) -> int:
    """Solve two spirals, then fit the diabetes table that ships with scikit-learn."""
    _spirals(arguments.seed)
    _diabetes(arguments.seed)
    return 0


def _spirals(seed: int) -> None:
    x, labels = jnn.datasets.two_spirals()
    print("Two spirals: 194 points that no straight line separates.", flush=True)

    def grown() -> tuple[jnn.Fit, float]:
        start = time.perf_counter()
        fit = jnn.grow(x, labels, key=seed, task="classification", members=1, validation=None)
        return fit, time.perf_counter() - start

    (_, cold), (fit, warm) = grown(), grown()
    across, down = np.meshgrid(np.linspace(-7, 7, 64), np.linspace(7, -7, 29))
    picture = fit.predict(np.stack([across.ravel(), down.ravel()], axis=1)).reshape(across.shape)
    print(*("".join(np.where(row, "#", ".")) for row in picture), sep="\n")
    print(
        f"{fit.n_units} hidden units get {(fit.predict(x) == labels).sum()} of {len(x)} right. "
        f"Growing took {1000 * warm:.1f} ms, after {cold:.1f} s to compile.\n"
    )


def _diabetes(seed: int) -> None:
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import LinearRegression

    x, y = map(np.asarray, load_diabetes(return_X_y=True, scaled=False))
    test, train = np.split(np.random.default_rng(seed).permutation(len(x)), [len(x) // 5])
    print(f"Diabetes (Efron et al. 2004): progression in {len(x)} patients.", flush=True)
    fit = jnn.grow(x[train], y[train], key=seed)
    print(f"Each of {len(fit.members)} networks kept {fit.members[0].n_units} hidden units.")
    print(f"RMSE on {len(test)} unseen rows:")
    for name, predicted in {
        "jnn": fit.predict(x[test]),
        "linear regression": LinearRegression().fit(x[train], y[train]).predict(x[test]),
        "the mean": y[train].mean(),
    }.items():
        print(f"  {name:<18}{np.sqrt(np.mean((predicted - y[test]) ** 2)):.1f}")
