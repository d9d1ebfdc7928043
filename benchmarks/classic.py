"""The textbook rules against NumPy loops and scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from sklearn.linear_model import Perceptron
from sklearn.neighbors import KNeighborsClassifier

import jnn
from benchmarks import classic_loops as loops
from benchmarks.measure import Row, clock, timed
from jnn import classic

# Rows, inputs and epochs.
SIZES = ((200, 4, 50), (20_000, 32, 10), (5_000, 256, 10))


def _race(task: str, ours: Callable[[], Any], peers: dict[str, Callable[[], Any]]) -> Iterator[Row]:
    """Each system's median over a third of a second, and how far its answer is from jnn's."""
    jax.clear_caches()
    answer, cold = clock(ours)
    for system, run in {"jnn": ours, **peers}.items():
        result, seconds = clock(run)
        warm = float(np.median([clock(run)[1] for _ in range(int(0.3 / seconds))] or seconds))
        if run is ours:
            yield Row(task, system, "", warm, max(cold - warm, 0))
        elif result is None:
            yield Row(task, system, "", warm, peer=True)
        else:
            gap = np.abs(np.ravel(result) - np.ravel(answer)).max() / np.abs(answer).max()
            quality = f"differs by {gap:.0e}" if gap else "the same answer"
            yield Row(task, system, quality, warm, peer=True)


def _perceptron(x: np.ndarray, labels: np.ndarray, epochs: int) -> Any:
    with warnings.catch_warnings(action="ignore", category=classic.NotSettledWarning):
        return classic.perceptron(x, labels, epochs=epochs).weights


def _scikit_perceptron(x: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    Perceptron(max_iter=epochs, tol=None, shuffle=False).fit(x, labels)


def _loop_perceptron(x: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    loops.perceptron(x, labels, epochs)  # Its last weights are not jnn's best ones.


def classic_perceptron(directory: Path | None) -> Iterator[Row]:
    """Noisy labels, so that every system runs all the epochs, with the rows in order."""
    random = np.random.default_rng(0)
    for rows, inputs, epochs, classes in (*((*size, 2) for size in SIZES), (10_000, 64, 10, 10)):
        x = random.normal(size=(rows, inputs))
        scores = x @ random.normal(size=(inputs, classes)) / inputs**0.5
        data = (x, (scores + 0.3 * random.normal(size=scores.shape)).argmax(axis=1), epochs)
        peers = {"scikit-learn": partial(_scikit_perceptron, *data)}
        if classes == 2:
            peers["NumPy loop"] = partial(_loop_perceptron, *data)
        task = f"{rows:,} × {inputs}, {classes} classes, {epochs} epochs"
        yield from _race(task, partial(_perceptron, *data), peers)


def _rules(rows: int, inputs: int, epochs: int) -> dict[str, tuple[Callable[[], Any], ...]]:
    random = np.random.default_rng(0)
    x, w = random.normal(size=(rows, inputs)), random.normal(size=(8, inputs)) / inputs**0.5
    y, rate = x @ w[0] + random.normal(size=rows), 0.01 / inputs
    settings: dict[str, Any] = {"rate": rate, "epochs": epochs}
    layer = classic.Layer(w, None, "hardlim")
    return {
        "LMS": (
            lambda: classic.lms(x, y, **settings).weights,
            lambda: loops.lms(x, y, **settings)[:-1],
        ),
        "Oja": (
            lambda: classic.oja(x, start=classic.Layer(w[0]), **settings).weights,
            lambda: loops.oja(x, w[0], **settings),
        ),
        "Hebb with decay, 8 units": (
            lambda: classic.unsupervised_hebb(x, layer, decay=0.01, **settings).weights,
            lambda: loops.hebb(x, w, decay=0.01, **settings),
        ),
        "Competitive, 8 units": (
            lambda: classic.competitive(x, start=w, conscience=1, **settings).weights,
            lambda: loops.competitive(x, w, conscience=1, **settings),
        ),
    }


def classic_rules(directory: Path | None) -> Iterator[Row]:
    """The other sequential rules, against a NumPy loop."""
    for rows, inputs, epochs in SIZES:
        for name, (ours, loop) in _rules(rows, inputs, epochs).items():
            task = f"{name}, {rows:,} × {inputs}, {epochs} epochs"
            yield from _race(task, ours, {"NumPy loop": loop})
    random = np.random.default_rng(0)
    for units, count in ((64, 50), (500, 200)):
        patterns = random.choice([-1.0, 1.0], (units // 10, units))
        noise = random.choice([-1, 1], (count, units), p=[0.15, 0.85])
        memory, probes = classic.hopfield(patterns), np.resize(patterns, noise.shape) * noise
        peers = {"NumPy loop": partial(loops.hopfield, memory.weights, probes)}
        task = f"Hopfield, {units} units, {count} probes"
        yield from _race(task, partial(memory.recall, probes), peers)


def _neighbours(x: np.ndarray, labels: np.ndarray, queries: np.ndarray, metric: str) -> Any:
    fit = classic.neighbours(x, labels, 5, similarity=metric, task="classification")
    return fit.predict(queries)


def _scikit_neighbours(x: np.ndarray, labels: np.ndarray, queries: np.ndarray, metric: str) -> Any:
    return KNeighborsClassifier(5, algorithm="brute", metric=metric).fit(x, labels).predict(queries)


def classic_neighbours(directory: Path | None) -> Iterator[Row]:
    """Storing the rows and then classifying the queries by their 5 nearest."""
    random = np.random.default_rng(0)
    for metric, rows, inputs, count, apart in (
        ("euclidean", 150, 4, 50, 0),
        ("euclidean", 2_000, 16, 500, 0),
        ("euclidean", 50_000, 8, 2_000, 0),
        ("euclidean", 50_000, 64, 2_000, 0),
        ("euclidean", 10_000, 784, 1_000, 0),
        ("cosine", 20_000, 32, 1_000, 0),
        ("manhattan", 20_000, 32, 1_000, 0),
        ("euclidean", 20_000, 32, 1_000, 10_000),  # Too far for the float32 screen.
    ):
        x = random.normal(size=(rows + count, inputs))
        x += apart * random.integers(4, size=(len(x), 1))
        data = (x[:rows], random.integers(3, size=rows), x[rows:], metric)
        task = f"{metric.capitalize()}, {rows:,} × {inputs}, {count:,} queries"
        task += f", in clusters {apart:,} apart" if apart else ""
        peers = {"scikit-learn, brute force": partial(_scikit_neighbours, *data)}
        yield from _race(task, partial(_neighbours, *data), peers)


def classic_pole(directory: Path | None) -> Iterator[Row]:
    """Learning to balance the pole from 10 seeds, each then tried from 100 new starts."""
    pole, starts = classic.Pole(), jax.random.split(jax.random.key(100), 100)
    grades = jax.jit(jax.vmap(lambda network, key: pole.play(network, key).grade, (None, 0)))
    for system, train in {
        "reinforce": lambda seed: classic.reinforce(pole, key=seed).layer,
        "evolve, 4-4-1 network": lambda seed: (
            classic.evolve(jnn.MLP((4, 4, 1), key=seed), pole, key=seed).network
        ),
    }.items():
        runs = timed(train, range(10))
        held = np.array([np.sum(grades(network, starts) == 500) for network in runs.results])
        quality = f"{np.sum(held >= 90)}/10 seeds hold 90 starts or more; {held.sum()}/1000 in all"
        yield Row("500 steps", system, quality, runs.warm, runs.compile)


BENCHMARKS = [classic_perceptron, classic_rules, classic_neighbours, classic_pole]
