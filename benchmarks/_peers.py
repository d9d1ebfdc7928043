"""The grid's peers, each a function of x and y that imports only what it needs, and never JAX.

`python -m benchmarks._peers NAME FILE` is the script that a user of that peer would run in place of
a `jnn` command: it reads a table with pandas, calls the function, and writes what comes back.
"""

import functools
import itertools
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray as Array  # noqa: N812

from benchmarks import classic_loops, numpy_recurrent

UNITS, STEPS, EPOCHS, RATE = 8, 10, 10, 1e-3
SWEPT, RESTARTS = range(2, 7), 2
TEXT_UNITS, TEXT_EPOCHS = 32, 3


def sequences(table: Array) -> Array:
    """Consecutive rows as the steps of sequences."""
    return table.reshape(len(table) // STEPS, STEPS, -1)


def boosting(x: Array, y: Array) -> Any:
    """HistGradientBoosting"""
    from sklearn import ensemble

    kind = "Classifier" if y.dtype.kind == "i" else "Regressor"
    return getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0).fit(x, y)


def catboost(x: Array, y: Array) -> Any:
    """CatBoost"""
    import catboost

    kind = "Classifier" if y.dtype.kind == "i" else "Regressor"
    return getattr(catboost, f"CatBoost{kind}")(verbose=0, allow_writing_files=False).fit(x, y)


def recurrent_cascade(x: Array, y: Array) -> Any:
    """NumPy"""
    network = numpy_recurrent.Network(*map(sequences, (x, y)), sequences(y)[..., 0] >= 0, 0)
    network.grow(UNITS)
    return network.output


def _mlp(x: Array, y: Array, units: int, **settings: Any) -> Any:
    from sklearn.neural_network import MLPRegressor

    with warnings.catch_warnings(action="ignore"):  # That it has not converged.
        return MLPRegressor(hidden_layer_sizes=units, activation="tanh", **settings).fit(x, y)


def lbfgs(x: Array, y: Array) -> Any:
    """scikit-learn, L-BFGS"""
    return _mlp(x, y, 10, solver="lbfgs", random_state=0)


def adam(x: Array, y: Array) -> Any:
    """scikit-learn"""
    return _mlp(x, y, 64, batch_size=32, max_iter=EPOCHS, alpha=0, random_state=0)


def sweep(x: Array, y: Array) -> Any:
    """scikit-learn, L-BFGS"""
    cut = len(x) * 85 // 100
    models = [
        _mlp(x[:cut], y[:cut], units, solver="lbfgs", random_state=seed)
        for units, seed in itertools.product(SWEPT, range(RESTARTS))
    ]
    return max(models, key=lambda model: model.score(x[cut:], y[cut:]))


def lstm(x: Array, y: Array) -> Any:
    """PyTorch"""
    from benchmarks._torch import trainer

    inputs, targets = sequences(x), sequences(y)
    return trainer("lstm", 32, inputs, targets, 10)(EPOCHS * len(inputs) // 10)


def autoregression(x: Array, y: Array) -> Any:
    """statsmodels AutoReg"""
    from statsmodels.tsa.ar_model import ar_select_order

    return (
        ar_select_order(y.astype(float), min(32, len(y) // 10), ic="aic").model.fit().forecast(12)
    )


def language_model(x: Array, y: Array) -> Any:
    """PyTorch"""
    from benchmarks._torch import learn_tokens

    return learn_tokens(np.unique(y, return_inverse=True)[1], TEXT_UNITS, TEXT_EPOCHS)


@functools.cache
def _fitted() -> Any:
    return pickle.loads(Path("peer.pickle").read_bytes())


def predict(x: Array, y: Array) -> Any:
    """HistGradientBoosting"""
    return _fitted().predict(x)


def evaluate(x: Array, y: Array) -> Any:
    """HistGradientBoosting"""
    from sklearn import metrics

    guess = _fitted().predict(x)
    scores = (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    return [score(y, guess) for score in scores]


def importance(x: Array, y: Array) -> Any:
    """HistGradientBoosting, permutation_importance"""
    from sklearn.inspection import permutation_importance

    return permutation_importance(_fitted(), x, y, n_repeats=2)


def cross_validate(x: Array, y: Array) -> Any:
    """HistGradientBoosting"""
    from sklearn.model_selection import cross_val_score

    return cross_val_score(_fitted(), x, y, cv=5)


def scatter(x: Array, y: Array) -> None:
    """HistGradientBoosting and Matplotlib"""
    from matplotlib.figure import Figure

    figure = Figure((5, 5))
    figure.subplots().scatter(y, _fitted().predict(x))
    figure.savefig("peer.png")


def read(x: Array, y: Array) -> Any:
    """pandas.read_csv"""
    import pandas as pd

    return pd.read_csv("rows.csv")


def reload(x: Array, y: Array) -> Any:
    """HistGradientBoosting, pickle"""
    Path("copy.pickle").write_bytes(pickle.dumps(_fitted()))
    return pickle.loads(Path("copy.pickle").read_bytes())


def perceptron(x: Array, y: Array) -> Any:
    """scikit-learn"""
    from sklearn.linear_model import Perceptron

    return Perceptron(max_iter=EPOCHS, tol=None, shuffle=False).fit(x, y)


def lms(x: Array, y: Array) -> Any:
    """scikit-learn, SGDRegressor"""
    from sklearn.linear_model import SGDRegressor

    rule = {"penalty": None, "learning_rate": "constant", "eta0": 2 * RATE}
    return SGDRegressor(max_iter=EPOCHS, tol=None, shuffle=False, **rule).fit(x, y)


def hebb(x: Array, y: Array) -> Any:
    """NumPy loop"""
    return classic_loops.hebb(x, x[:UNITS], RATE, 0.01, EPOCHS)


def oja(x: Array, y: Array) -> Any:
    """NumPy loop"""
    return classic_loops.oja(x, x[0], RATE, EPOCHS)


def competitive(x: Array, y: Array) -> Any:
    """NumPy loop"""
    return classic_loops.competitive(x, x[:UNITS], RATE, 1, EPOCHS)


def hopfield(x: Array, y: Array) -> Any:
    """NumPy loop"""
    return classic_loops.hopfield(y.T @ y - len(y) * np.eye(y.shape[1]), x)


def hamming(x: Array, y: Array) -> Any:
    """NumPy, a product and argmax"""
    return (x @ y.T).argmax(axis=1)


def neighbours(x: Array, y: Array) -> Any:
    """scikit-learn, brute force"""
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(5, algorithm="brute").fit(x, y).predict(x[::10])


def _script(name: str, file: str) -> None:
    import pandas as pd

    frame = pd.read_csv(file)
    x, y = frame.filter(regex="^x").to_numpy(np.float32), frame["y"].to_numpy()
    y = y.astype(np.float32) if y.dtype.kind == "f" else y
    if name == "predict":
        pd.DataFrame({"prediction": predict(x, y)}).to_csv(sys.stdout, index=False)
    elif name == "read":
        print(frame.describe())
    else:
        Path("out.pickle").write_bytes(pickle.dumps(globals()[name](x, y)))


if __name__ == "__main__":
    _script(*sys.argv[1:])
