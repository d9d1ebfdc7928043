"""What the grid measures: each feature's data, its call through each interface, and its peers."""

import functools
import pickle
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
import pandas as pd
from matplotlib.figure import Figure
from numpy import ndarray as Array  # noqa: N812
from scipy.signal import lfilter
from sklearn.model_selection import cross_val_score

import jnn
from benchmarks import _peers as peers
from benchmarks import fann
from benchmarks._peers import EPOCHS, RATE, RESTARTS, SWEPT, UNITS, sequences
from jnn import cascade, classic, training
from jnn.estimators import CascadeClassifier, CascadeRegressor, MLPRegressor

Call = Callable[[Array, Array], Any]
INPUTS = 8


class Feature(NamedTuple):
    """A row of the grid. `data(rows, seed)` draws x and y, which also go to `rows.csv`."""

    name: str
    data: Callable[[int, int], tuple[Array, Array]]
    calls: Mapping[str, Call]  # By interface.
    peers: tuple[Call, ...] = ()  # Named by their docstrings. The first is also run as a script.
    command: str = ""  # The arguments of `jnn`.
    scored: bool = False  # Whether each call returns a model, to be tested on new rows.
    sized: bool = True  # Whether the number of rows matters.


def values(rows: int, seed: int) -> tuple[Array, Array]:
    """A smooth, noisy regression, about standardised. Every seed draws from the same function."""
    random, mixing = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(INPUTS, 4))
    x = random.normal(size=(rows, INPUTS))
    y = np.sin(x @ mixing / INPUTS**0.5).sum(1) + x[:, 0] * x[:, 1] + 0.3 * random.normal(size=rows)
    return x.astype("f"), (y / 1.6).astype("f")


def _classes(rows: int, seed: int) -> tuple[Array, Array]:
    x, y = values(rows, seed)
    return x, (y > 0).astype(int)


def _delayed(data: Callable[..., tuple[Array, Array]], rows: int, seed: int) -> tuple[Array, Array]:
    x, y = data(rows, seed)
    return x, np.roll(y, 1)


def _series(rows: int, seed: int) -> tuple[Array, Array]:
    shocks = np.random.default_rng(seed).normal(size=rows)
    return np.empty((rows, 0)), lfilter([1], [1, -1.3, 0.6], shocks) + np.sin(np.arange(rows))


def _words(rows: int, seed: int) -> tuple[Array, Array]:
    words = np.array([a + b for a in "bdfgklms" for b in "aeiou"])
    walk = np.random.default_rng(seed).integers(1, 4, rows).cumsum()
    return np.empty((rows, 0)), words[walk % len(words)]


def _probes(rows: int, seed: int) -> tuple[Array, Array]:
    """Noisy copies of five patterns, and the patterns."""
    random = np.random.default_rng(seed)
    patterns = random.choice(np.float32([-1, 1]), (5, 64))
    noise = random.choice(np.float32([-1, 1]), (rows, 64), p=[0.1, 0.9])
    return np.resize(patterns, noise.shape) * noise, patterns


def _split(x: Array, y: Array, share: float) -> tuple[jnn.Data, jnn.Data]:
    cut = round(share * len(x))
    return jnn.Data(x[cut:], y[cut:, None]), jnn.Data(x[:cut], y[:cut, None])


def _fann(x: Array, y: Array) -> Any:
    """FANN"""
    return fann.regress(fann.training_data(x, y), INPUTS, 0, UNITS)


def _committee(name: str, data: Any, task: str, estimator: Any) -> Feature:
    calls = {"host": partial(jnn.grow, task=task), "estimator": lambda x, y: estimator().fit(x, y)}
    command = f"fit rows.csv --target y --out out.jnn --task {task}"
    return Feature(name, data, calls, (peers.boosting, peers.catboost), command, scored=True)


def _one_cascade(name: str) -> Feature:
    recipe, empty = getattr(cascade, name)(), jnn.Cascade.empty(INPUTS, 1, UNITS)
    settings = {"recipe": recipe, "members": 1, "max_units": UNITS}

    @jax.jit
    def kernel(x: Array, y: Array) -> jnn.Cascade:
        data, held_out = _split(x, y, 0.2)
        return cascade.grow(empty, data, recipe, jax.random.key(0), validation=held_out).network

    calls = {
        "kernel": kernel,
        "host": partial(jnn.grow, **settings),
        "estimator": lambda x, y: CascadeRegressor(**settings).fit(x, y),
    }
    command = f"fit rows.csv --target y --out out.jnn --members 1 --max-units {UNITS}"
    command += "" if name == "default" else f" --recipe {name}"
    title = f"{name}(), up to {UNITS} units"
    return Feature(title, values, calls, (peers.boosting, _fann), command, scored=True)


def _recurrent_cascade() -> Feature:
    recipe = cascade.recurrent(cascade.classic())
    empty = jnn.Cascade.empty(INPUTS, 1, UNITS, "sigmoid")
    settings = {"members": 1, "max_units": UNITS, "validation": None, "task": "classification"}

    @jax.jit
    def kernel(x: Array, y: Array) -> jnn.Cascade:
        data = jnn.Data(sequences(x), sequences(1.0 * y))
        return cascade.grow(empty, data, recipe, jax.random.key(0)).network

    def host(x: Array, y: Array) -> jnn.Fit:
        return jnn.grow(sequences(x), sequences(y)[..., 0], recipe=recipe, **settings)

    return Feature(
        f"recurrent(classic()), {UNITS} units",
        partial(_delayed, _classes),
        {"kernel": kernel, "host": host},
        (peers.recurrent_cascade,),
        "fit rows.csv --target y --out out.jnn --task classification --sequence run --validation 0 "
        f"--recipe classic --recipe recurrent --members 1 --max-units {UNITS}",
    )


def growing() -> list[Feature]:
    """Cascades."""
    return [
        _committee("Committee", values, "regression", CascadeRegressor),
        _committee("Committee for classes", _classes, "classification", CascadeClassifier),
        *map(_one_cascade, ("default", "classic", "pruned", "genetic")),
        _recurrent_cascade(),
    ]


def _mlp_calls(units: int, solver: Any, share: float, **settings: Any) -> dict[str, Call]:
    network = jnn.MLP((INPUTS, units, 1), key=0)
    plan = training.Plan(solver, batch_size=settings.get("batch_size"))
    stopping = training.Stopping(settings.get("epochs", 1000))
    settings |= {"solver": solver, "validation": share or None}

    @jax.jit
    def kernel(x: Array, y: Array) -> jnn.MLP:
        data, held_out = _split(x, y, share)
        rest = (jax.random.key(0), stopping, held_out if share else None)
        return training.train(network, data, plan, *rest)[0].network

    return {
        "kernel": kernel,
        "host": partial(jnn.train, network, **settings),
        "estimator": lambda x, y: MLPRegressor(units, **settings).fit(x, y),
    }


def _lstm() -> Feature:
    network, adam = jnn.RNN("lstm", INPUTS, 32, 1, key=0), optax.adam(1e-3)
    plan, stopping = training.Plan(adam, batch_size=10), training.Stopping(EPOCHS)
    settings = {"solver": adam, "batch_size": 10, "epochs": EPOCHS, "validation": None}

    @jax.jit
    def kernel(x: Array, y: Array) -> jnn.RNN:
        data = jnn.Data(sequences(x), sequences(y))
        return training.train(network, data, plan, jax.random.key(0), stopping)[0].network

    def host(x: Array, y: Array) -> jnn.Fit:
        return jnn.train(network, sequences(x), sequences(y), **settings)

    calls = {"kernel": kernel, "host": host}
    return Feature(f"LSTM, {EPOCHS} epochs", partial(_delayed, values), calls, (peers.lstm,))


def _forecast(name: str, cell: str | None) -> Feature:
    calls = {"host": lambda x, y: jnn.forecast(y, cell=cell).predict(y, 12)}
    command = f"forecast rows.csv --cell {str(cell).lower()}"
    return Feature(name, _series, calls, () if cell else (peers.autoregression,), command)


def fixed_networks() -> list[Feature]:
    """MLPs, recurrent networks, forecasts and text."""
    fit = "fit rows.csv --target y --out out.jnn --model"
    lm = _mlp_calls(10, jnn.optim.lm(), 0.15)
    adam = _mlp_calls(64, jnn.optim.adam(), 0, batch_size=32, epochs=EPOCHS)
    sweep = {"host": partial(jnn.sweep, hidden=SWEPT, restarts=RESTARTS)}
    swept = f"{fit} sweep --hidden {SWEPT[0]}-{SWEPT[-1]} --restarts {RESTARTS}"
    text = {"hidden": peers.TEXT_UNITS, "epochs": peers.TEXT_EPOCHS}
    return [
        Feature("MLP, 10 units, LM", values, lm, (peers.lbfgs,), f"{fit} mlp --solver lm", True),
        Feature(f"MLP, 64 units, {EPOCHS} epochs of Adam", values, adam, (peers.adam,), "", True),
        Feature("Sweep of 10 MLPs", values, sweep, (peers.sweep,), swept, True),
        _lstm(),
        _forecast("Linear forecast", None),
        _forecast("Forecast with an LSTM", "lstm"),
        Feature(
            f"Next word, {peers.TEXT_EPOCHS} epochs",
            _words,
            {"host": lambda x, y: jnn.learn_text(text=" ".join(y), **text)},
            (peers.language_model,),
            "text learn rows.csv --out out.jnn --hidden {hidden} --epochs {epochs}".format(**text),
        ),
    ]


def as_frame(x: Array) -> pd.DataFrame:
    """The columns, under the names that they have in `rows.csv`."""
    return pd.DataFrame(x).add_prefix("x")


def fitted_models() -> list[Feature]:
    """Using a default committee that was fitted to 1,000 rows. This writes the model files."""
    x, y = values(1000, 100)
    estimator = CascadeRegressor().fit(as_frame(x), pd.Series(y, name="y"))
    fit, one = estimator.fit_, {"members": 1, "max_units": UNITS}
    jnn.save("model.jnn", fit)
    Path("peer.pickle").write_bytes(pickle.dumps(peers.boosting(x, y)))
    model, batch = jax.device_put(fit.model), eqx.filter_jit(jnn.Committee.batch)

    def plot(x: Array, y: Array) -> None:
        figure = Figure((5, 5))
        jnn.plot.predictions(fit, x, y, ax=figure.subplots())
        figure.savefig("out.png")

    def reload(x: Array, y: Array) -> jnn.Fit:
        jnn.save("copy.jnn", fit)
        return jnn.load("copy.jnn")

    def export(kind: str, file: str) -> Feature:
        calls = {"host": lambda x, y: getattr(jnn.export, f"to_{kind}")(fit, file)}
        command = f"export model.jnn --out {file}"
        return Feature(f"Export, {kind}", values, calls, (), command, sized=False)

    predict = {
        "kernel": lambda x, y: batch(model, x),
        "host": lambda x, y: fit.predict(x),
        "estimator": lambda x, y: estimator.predict(x),
    }
    intervals = {
        "host": lambda x, y: fit.predict_interval(x),
        "estimator": lambda x, y: estimator.predict_interval(x),
    }
    folds = {
        "host": partial(jnn.cross_validate, partial(jnn.grow, **one)),
        "estimator": lambda x, y: cross_val_score(CascadeRegressor(**one), x, y, cv=5),
    }
    on_rows, read = "model.jnn rows.csv", {"host": lambda x, y: jnn.tables.read("rows.csv")}
    evaluate, sensitivity = partial(jnn.evaluate, fit), lambda x, y: jnn.sensitivity(fit, x)
    return [
        Feature("Predict", values, predict, (peers.predict,), f"predict {on_rows}"),
        Feature("Intervals", values, intervals, (), f"predict {on_rows} --interval"),
        Feature(
            "Evaluate",
            values,
            {"host": evaluate},
            (peers.evaluate,),
            f"evaluate {on_rows} --target y",
        ),
        Feature("Sensitivity", values, {"host": sensitivity}, (peers.importance,)),
        Feature(f"Five folds, {UNITS} units", values, folds, (peers.cross_validate,)),
        Feature("Plot predictions", values, {"host": plot}, (peers.scatter,)),
        Feature("Read a table", values, read, (peers.read,), "inspect rows.csv"),
        Feature("Save and load", values, {"host": reload}, (peers.reload,), sized=False),
        export("numpy", "out.py"),
        export("workbook", "out.xlsx"),
        export("stablehlo", "out.stablehlo"),
    ]


def rules() -> list[Feature]:
    """The textbook rules."""
    layer, epochs, rate = classic.Layer, {"epochs": EPOCHS}, {"rate": RATE, "epochs": EPOCHS}
    blank = functools.cache(lambda transfer: layer(np.zeros(INPUTS), 0.0, transfer))

    def perceptron(x: Array, y: Array) -> Any:
        with warnings.catch_warnings(action="ignore", category=classic.NotSettledWarning):
            return classic.perceptron(x, y, **epochs)

    @jax.jit
    def hopfield(x: Array, y: Array) -> Any:
        memory, order = layer(y.T @ y - len(y) * np.eye(64), None, "hardlims"), np.arange(64)
        return jax.vmap(lambda probe: classic.hopfield_run(memory, probe, order))(x)

    @jax.jit
    def hamming(x: Array, y: Array) -> Any:
        first = layer(y, np.full(len(y), 64.0))
        return jax.vmap(lambda probe: classic.hamming_run(first, probe, 0.2))(x)

    @jax.jit
    def neighbours(x: Array, y: Array) -> Array:
        nearest = jax.vmap(lambda query: classic.most_similar(x, query, 5)[1])(x[::10])
        return y[nearest].sum(axis=1) > 2

    def hebbian(x: Array) -> classic.Layer:
        return layer(x[:UNITS], None, "hardlim")

    table: dict[str, tuple[Any, Call, Call, Call]] = {
        "Perceptron": (
            _classes,
            lambda x, y: classic.perceptron_run(blank("hardlim"), x, y, **epochs),
            perceptron,
            peers.perceptron,
        ),
        "LMS": (
            values,
            lambda x, y: classic.lms_run(blank("linear"), x, y, **rate),
            partial(classic.lms, **rate),
            peers.lms,
        ),
        "Hebb with decay": (
            values,
            lambda x, y: classic.hebb_run(hebbian(x), x, decay=0.01, **rate),
            lambda x, y: classic.unsupervised_hebb(x, hebbian(x), decay=0.01, **rate),
            peers.hebb,
        ),
        "Oja": (
            values,
            lambda x, y: classic.oja_run(layer(x[0]), x - x.mean(0), **rate),
            lambda x, y: classic.oja(x, start=layer(x[0]), **rate),
            peers.oja,
        ),
        "Competitive": (
            values,
            lambda x, y: classic.competitive_run(
                classic.Competition.of(x[:UNITS]), x, conscience=1, **rate
            ),
            lambda x, y: classic.competitive(x, start=x[:UNITS], conscience=1, **rate),
            peers.competitive,
        ),
        "Hopfield": (_probes, hopfield, lambda x, y: classic.hopfield(y).recall(x), peers.hopfield),
        "Hamming": (_probes, hamming, lambda x, y: classic.hamming(y).predict(x), peers.hamming),
        "5 nearest": (
            _classes,
            neighbours,
            lambda x, y: classic.neighbours(x, y, 5, task="classification").predict(x[::10]),
            peers.neighbours,
        ),
    }
    return [
        Feature(name, data, {"kernel": kernel, "host": host}, (peer,))
        for name, (data, kernel, host, peer) in table.items()
    ]
