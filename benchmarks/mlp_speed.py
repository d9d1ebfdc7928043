"""Training MLPs, against NumPy, PyTorch and scikit-learn."""

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import jnn
from benchmarks.data import Problem, uci
from benchmarks.measure import Row, Timed, peer, rmse, timed

Array = np.ndarray


def standardised(values: Array) -> Array:
    """Mean 0 and deviation 1, in float32."""
    return ((values - values.mean(0)) / values.std(0)).astype(np.float32)


def generated(rows: int, inputs: int) -> tuple[Array, Array]:
    """A smooth, noisy regression."""
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, inputs))
    y = np.sin(x @ random.normal(size=(inputs, 4)) / inputs**0.5).sum(1) + x[:, 0] * x[:, 1]
    return standardised(x), standardised(y + 0.3 * random.normal(size=rows))


def each_of(runs: Timed, count: int) -> tuple[str, Timed]:
    """The mean training error, and the time of one of a run's `count` epochs."""
    return f"MSE {np.mean(runs.results):.3f}", Timed(runs.results, runs.warm / count, runs.compile)


def _jnn(task: str, x: Array, y: Array, networks: list[jnn.MLP], **settings: Any) -> Row:
    def run(network: jnn.MLP) -> float:
        fit = jnn.train(network, x, y, validation=None, **settings)
        assert fit.status == "epochs"
        return fit.records["training_error"][-1]

    quality, runs = each_of(timed(run, networks), settings["epochs"])
    return Row(task, "jnn.train", quality, runs.warm, runs.compile)


def _in_torch(network: jnn.MLP, x: Array, y: Array) -> tuple[Any, ...]:
    import torch

    from benchmarks._torch import tensors

    layers = []
    for weight, bias in zip(network.weights, network.biases, strict=True):
        layer = torch.nn.Linear(*weight.shape[::-1])
        layer.weight.data, layer.bias.data = tensors(weight, bias)
        layers += [layer, torch.nn.Tanh()]
    return torch.nn.Sequential(*layers[:-1]), *tensors(x, y[:, None])


def lm_iteration(directory: Path | None) -> Iterator[Row]:
    """One iteration on an 8-10-1 network. All start from the same weights."""
    (concrete,) = uci(directory, "concrete")
    for task, (x, y), epochs, seeds in (
        ("concrete", map(standardised, concrete[:2]), 100, 10),
        ("50,000 rows", generated(50_000, 8), 30, 2),
    ):
        networks = [jnn.MLP((8, 10, 1), key=seed) for seed in range(seeds)]
        yield _jnn(task, x, y, networks, solver=jnn.optim.lm(), epochs=epochs)
        for system, run in {
            "NumPy": partial(_numpy_lm, np.float64),
            "NumPy, float32": partial(_numpy_lm, np.float32),
            "torch-levenberg-marquardt": _torch_lm,
        }.items():
            yield peer(task, system, partial(_peer_epochs, run, x, y, epochs, networks))


def _peer_epochs(run: Any, x: Array, y: Array, epochs: int, cases: list[Any]) -> tuple[str, Timed]:
    run(x, y, 1, cases[0])  # Imports and first calls are not timed.
    return each_of(timed(partial(run, x, y, epochs), cases, compiles=False), epochs)


def _numpy_lm(dtype: type, x: Array, y: Array, epochs: int, network: jnn.MLP) -> float:
    """Vectorised, with the Jacobian written out by hand."""
    x, y = np.c_[x, np.ones(len(x))].astype(dtype), y.astype(dtype)
    (first, second), (bias, offset) = network.weights, network.biases
    w, mu, split = (
        np.r_[np.c_[first, bias].ravel(), second[0], offset],
        1e-3,
        first.size + len(bias),
    )

    def forward(w: Array) -> tuple[Array, Array]:
        hidden = np.tanh(x @ w[:split].reshape(-1, x.shape[1]).T)
        return hidden, hidden @ w[split:-1] + w[-1] - y

    hidden, error = forward(w := w.astype(dtype))
    for _ in range(epochs):
        back = (1 - hidden * hidden) * w[split:-1]
        jacobian = np.c_[(back[:, :, None] * x[:, None, :]).reshape(len(x), -1), hidden, x[:, -1]]
        curvature, slope, identity = (
            jacobian.T @ jacobian,
            error @ jacobian,
            np.eye(len(w), dtype=dtype),
        )
        while mu < 1e10:
            try:
                trial = w - cho_solve(cho_factor(curvature + mu * identity), slope)
                if (new := forward(trial))[1] @ new[1] < error @ error:
                    w, (hidden, error), mu = trial, new, mu / 10
                    break
            except np.linalg.LinAlgError:
                pass
            mu *= 10
    return float(np.mean(error**2))


def _torch_lm(x: Array, y: Array, epochs: int, network: jnn.MLP) -> float:
    import torch
    from torch_levenberg_marquardt.training import LevenbergMarquardtModule

    model, inputs, targets = _in_torch(network, x, y)
    trainer = LevenbergMarquardtModule(model, solve_method="cholesky")
    for _ in range(epochs):
        trainer.training_step(inputs, targets)
    return torch.mean((model(inputs) - targets) ** 2).item()


def adam_epoch(directory: Path | None) -> Iterator[Row]:
    """One epoch of Adam on 10,000 rows of 16 inputs."""
    x, y = generated(10_000, 16)
    for hidden, batch_size in itertools.product(((10,), (64,), (256,), (256, 256)), (32, 200)):
        task = f"{'-'.join(map(str, hidden))} units, batches of {batch_size}"
        networks = [jnn.MLP((16, *hidden, 1), key=0, init="glorot")]
        epochs = 10 if len(hidden) == 1 else 4
        yield _jnn(
            task, x, y, networks, solver=jnn.optim.adam(), epochs=epochs, batch_size=batch_size
        )
        for system, run in {"scikit-learn": _sklearn_adam, "PyTorch": _torch_adam}.items():
            run = partial(run, batch_size)
            yield peer(task, system, partial(_peer_epochs, run, x, y, epochs, networks))


def _fitted(model: MLPRegressor, x: Array, y: Array) -> MLPRegressor:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(x, y)


def _sklearn_adam(batch_size: int, x: Array, y: Array, epochs: int, network: jnn.MLP) -> float:
    settings = {"batch_size": batch_size, "max_iter": epochs, "alpha": 0, "random_state": 0}
    model = MLPRegressor(hidden_layer_sizes=network.sizes[1:-1], activation="tanh", **settings)
    return rmse(_fitted(model, x, y).predict(x), y) ** 2


def _torch_adam(batch_size: int, x: Array, y: Array, epochs: int, network: jnn.MLP) -> float:
    import torch

    model, inputs, targets = _in_torch(network, x, y)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(x), device=inputs.device).split(batch_size):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs[rows]), targets[rows]).backward()
            optimizer.step()
    return torch.mean((model(inputs) - targets) ** 2).item()


def concrete_sweep(directory: Path | None) -> Iterator[Row]:
    """2 to 20 units with 5 restarts; test RMSE of the best ten's mean, and of the best."""
    (problem,), task = uci(directory, "concrete"), "concrete"
    runs = timed(lambda seed: jnn.sweep(problem.x, problem.y, key=seed), range(3))
    errors = [
        [rmse(model.predict(problem.x_test), problem.y_test) for model in (fit, fit.best)]
        for fit in runs.results
    ]
    text = "RMSE {:.2f} and {:.2f}".format
    yield Row(task, "jnn.sweep", text(*np.mean(errors, axis=0)), runs.warm, runs.compile)
    runs = timed(partial(_sklearn_sweep, problem), [runs.results[0].roles[0] == 1], compiles=False)
    yield Row(task, "scikit-learn, L-BFGS", text(*runs.results[0]), runs.warm, peer=True)


def _sklearn_sweep(problem: Problem, training: Array) -> tuple[float, float]:
    x, y, x_test, y_test = problem
    mean, spread, target = x.mean(0), x.std(0), (y - y.mean()) / y.std()
    x, x_test, ranked = (x - mean) / spread, (x_test - mean) / spread, []
    for units, seed in itertools.product(range(2, 21), range(5)):
        settings = {"activation": "tanh", "solver": "lbfgs", "max_iter": 1000, "random_state": seed}
        model = MLPRegressor(hidden_layer_sizes=(units,), **settings)
        _fitted(model, x[training], target[training])
        ranked.append((rmse(model.predict(x[~training]), target[~training]), model))
    best = sorted(ranked, key=lambda run: run[0])[:10]
    outputs = [model.predict(x_test) * y.std() + y.mean() for _, model in best]
    return rmse(np.mean(outputs, axis=0), y_test), rmse(outputs[0], y_test)


BENCHMARKS = [lm_iteration, adam_epoch, concrete_sweep]
