"""Every feature through each of its interfaces, at three sizes, on fresh inputs, beside peers."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jnn
from benchmarks import _features as features
from benchmarks._features import Call, Feature
from benchmarks.measure import Row, Timed, clock, peer, process_seconds, rmse
from jnn.core.programs import make_room

SIZES = (100, 1_000, 10_000)
SECONDS, MOST_RUNS = 0.3, 7  # A call is repeated until it has used either.
TEST_SEED = 1_000


def _draw(feature: Feature, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """New x and y, also in `rows.csv` if the feature has a command."""
    x, y = feature.data(rows, seed)
    if feature.command:
        runs = {"run": np.arange(rows) // features.peers.STEPS}
        columns = runs if "--sequence" in feature.command else {}
        features.as_frame(x).assign(y=y, **columns).to_csv("rows.csv", index=False)
    return x, y


def _quality(feature: Feature, model: Any) -> str:
    if not feature.scored:
        return ""
    x, y = feature.data(2_000, TEST_SEED)
    guess = np.ravel(model.predict(x) if hasattr(model, "predict") else model.batch(x))
    if y.dtype.kind == "i":
        return f"{np.mean(guess.astype(int) != y):.1%} wrong"
    return f"RMSE {rmse(guess, y):.3f}"


def _measure(feature: Feature, call: Call, rows: int, first_rows: int) -> tuple[str, Timed]:
    """The median over new data sets, after a first call. All systems are scored on the same one."""
    make_room()
    first = clock(partial(call, *_draw(feature, first_rows, 0)))[1]
    results, seconds = [], []
    while sum(seconds) < SECONDS and len(seconds) < MOST_RUNS:
        result, taken = clock(partial(call, *_draw(feature, rows, 1 + len(seconds))))
        results.append(result)
        seconds.append(taken)
    warm = float(np.median(seconds))
    return _quality(feature, results[0]), Timed(results, warm, max(first - warm, 0))


def _in_process(task: str, feature: Feature, rows: int, known: dict[Any, Any]) -> Iterator[Row]:
    for interface, call in feature.calls.items():
        quality, runs = _measure(feature, call, rows, rows)
        yield Row(task, f"jnn, {interface}", quality, runs.warm, runs.compile)

    def with_peer(call: Call) -> tuple[str, Timed]:
        if (key := (call, feature.data, rows)) not in known:  # Several features share a peer.
            quality, runs = _measure(feature, call, rows, SIZES[0])
            known[key] = quality, Timed([], runs.warm, None)
        return known[key]

    for call in feature.peers:
        yield peer(task, str(call.__doc__), partial(with_peer, call))


def _as_command(task: str, feature: Feature, rows: int, known: dict[Any, Any]) -> Iterator[Row]:
    seconds = []
    for seed in (0, 1):
        _draw(feature, rows, seed)
        seconds.append(process_seconds(Path.cwd(), "-m", "jnn.cli", *feature.command.split()))
    quality = _quality(feature, jnn.load("out.jnn")) if feature.scored else ""
    yield Row(task, "jnn, command line", quality, seconds[1], max(seconds[0] - seconds[1], 0))

    def script(call: Call) -> tuple[str, Timed]:
        if (key := (call.__name__, feature.data, rows)) not in known:
            known[key] = process_seconds(
                Path.cwd(), "-m", call.__module__, call.__name__, "rows.csv"
            )
        return "", Timed([], known[key], None)

    for call in feature.peers[:1]:
        yield peer(task, f"{call.__doc__}, as a script", partial(script, call))


def _benchmark(name: str, group: Callable[[], list[Feature]]) -> Callable[..., Iterator[Row]]:
    @functools.wraps(group)
    def run(directory: Path | None) -> Iterator[Row]:
        known: dict[Any, Any] = {}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for feature in group():
                for rows in SIZES if feature.sized else SIZES[:1]:
                    task = f"{feature.name}, {rows:,} rows" if feature.sized else feature.name
                    yield from _in_process(task, feature, rows, known)
                    if feature.command:
                        yield from _as_command(f"{task}, whole process", feature, rows, known)

    run.__name__ = name
    return run


BENCHMARKS = [
    _benchmark("grid_growing", features.growing),
    _benchmark("grid_training", features.fixed_networks),
    _benchmark("grid_using", features.fitted_models),
    _benchmark("grid_rules", features.rules),
]
