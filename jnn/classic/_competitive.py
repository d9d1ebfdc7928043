"""Competitive learning: the winner takes all, held back by a conscience."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jnn.classic._epochs import learn
from jnn.classic._host import in_float64
from jnn.classic._layer import Vector, vector
from jnn.classic._runs import Run, jitted, run_epochs
from jnn.classic._search import Index
from jnn.core.keys import generator
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import Setting, check_count, check_number
from jnn.data.inputs import Inputs
from jnn.data.plain import read_numbers, read_rows, read_table


class Competition(NamedTuple):
    """Each unit's prototype, and how often it has won."""

    weights: Float[Array, "units inputs"]
    wins: Int[Array, " units"]

    @staticmethod
    def of(weights: Any) -> "Competition":
        """Before the first row."""
        weights = 1.0 * jnp.asarray(weights)
        return Competition(weights, jnp.zeros(len(weights), int))


def competitive_step(
    state: Competition, p: Vector, rate: Setting, conscience: Setting = 0.0
) -> Competition:
    """The nearest unit wins, and only it moves: w += α (p − w).

    Among unit vectors, the nearest has the largest net input. A unit's squared distance counts
    as a share of the farthest unit's, plus `conscience` times its wins over the mean unit's.
    So from a conscience of 1, a unit that never wins beats the busiest, however far away it is.
    """
    weights, wins = state
    towards = vector("p", p, weights.shape[1], weights)[None, :] - weights
    distance = jnp.sum(towards * towards, axis=1)
    handicap = conscience * distance.max() * len(wins) / jnp.maximum(wins.sum(), 1) * wins
    won = jnp.arange(len(wins)) == jnp.argmin(distance + handicap)
    change = jnp.where(won[:, None], rate * towards, 0)
    return Competition(weights + change.astype(towards.dtype), wins + won)


@jitted
def competitive_run(
    state: Competition,
    x: Float[Array, "rows inputs"],
    rate: Setting,
    conscience: Setting = 0.0,
    *,
    epochs: Setting = 1,
    rows: Setting = None,
    trajectory: bool = False,
) -> Run:
    """One step for each row, `epochs` times over."""
    step = partial(competitive_step, rate=rate, conscience=conscience)
    return run_epochs(step, state, (x,), epochs, rows, trajectory)


@built_in("Clusters")
@dataclasses.dataclass(frozen=True, eq=False)
class Clusters(Saveable):
    """Trained prototypes, and how often each won in training."""

    weights: Float[np.ndarray, "units inputs"]
    wins: Int[np.ndarray, " units"]
    columns: Inputs = dataclasses.field(repr=False)
    trajectory: Float[np.ndarray, "steps units inputs"] | None = dataclasses.field(repr=False)

    def predict(self, x: Any) -> Int[np.ndarray, " rows"]:
        """The number of the unit nearest to each row."""
        table, which = read_rows(self.columns, x)
        return Index(self.weights, "euclidean").search(table, 1).row[which, 0]


@in_float64
def competitive(
    x: Any,
    units: int | None = None,
    *,
    key: Any = 0,
    start: Any = None,
    rate: float | None = None,
    conscience: float | None = None,
    epochs: int = 50,
    trajectory: bool = False,
) -> Clusters:
    """Move `units` prototypes to the clusters in `x`.

    Args:
        x: (rows, inputs), presented in order.
        units: How many prototypes; it can be left out with `start`.
        key: A JAX key or a seed, for the rows at which the prototypes start.
        start: The first prototypes instead, as (units, inputs).
        rate: α, at most 1. By default it falls from 0.5 to 0.005 over the epochs.
        conscience: 0 is plain winner-takes-all, and more evens out the wins. By default it falls
            from 1 to 0.01, which wakes every unit and then lets each centre on its own rows.
        epochs: Passes over the rows.
        trajectory: Keep the prototypes after every presentation.
    """
    table, columns = read_table(x)
    if start is None:
        check_count("units", units, 1, len(table))
        start = table[generator(key).choice(len(table), units, replace=False)]
    start = read_numbers("start", start)
    if start.ndim != 2 or start.shape != (len(start) if units is None else units, table.shape[1]):
        raise ValueError(
            f"start must be ({units or 'units'}, {table.shape[1]}), but has shape {start.shape}."
        )
    given = {"rate": rate, "conscience": conscience}
    settings = {"rate": 0.5, "conscience": 1.0} | {n: v for n, v in given.items() if v is not None}
    check_number("rate", settings["rate"], 0, 1)
    check_number("conscience", settings["conscience"])
    cooling = {name: 0.01 for name, value in given.items() if value is None}
    if not 1e-140 < (size := max(table.max(), -table.min(), np.abs(start).max()) or 1) < 1e140:
        raise ValueError(f"x or start reaches {size:g}, whose square is out of range. Rescale it.")
    state: Any = Competition(start, np.zeros(len(start), np.int64))  # pyright: ignore
    state, path = learn(
        competitive_run, state, (table,), settings, epochs, trajectory, cooling=cooling
    )
    return Clusters(state.weights, state.wins, columns, path and path.weights)
