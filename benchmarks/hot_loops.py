"""The innermost loops: a candidate's epoch against FANN's, and each loop's share of the peak."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.extend.core import jaxprs_in_params

import jnn
from benchmarks import fann
from benchmarks.measure import Row, Timed, clock, in_turns, peer
from benchmarks.scale import COLUMNS, table
from jnn.cascade.pool import candidate_problem, recruit
from jnn.core.precision import for_cpu, in_full_precision
from jnn.core.programs import NEEDLESS_PASSES
from jnn.optim.solver import Point
from jnn.training.loop import begin, surface_of
from jnn.workflow.variety import member_recipe

EPOCHS, STEPS, SIDE = 40, 20, 2048

Loop = tuple[Callable[[Any, Any], Any], Any, Any]  # `step(constants, state)`, and its arguments.


def _least_seconds(function: Callable[[], Any]) -> float:
    return min(clock(function)[1] for _ in range(6))


def _epoch_seconds(x: np.ndarray, y: np.ndarray, pool: int) -> float:
    """One candidate's share of an epoch, in a whole phase with its setting up."""
    search = jnn.optim.Gradient(jnn.optim.quickprop(100.0), pool, EPOCHS, patience=EPOCHS)
    units = jnn.cascade.Units("tanh")
    recipe = jnn.cascade.classic().replace(units=units, search=search)
    data = jnn.Data(x, y[:, None])
    growth = jnn.cascade.begin(jnn.Cascade.empty(COLUMNS, 1, 1), data, recipe)

    @jax.jit
    def phase(growth: jnn.cascade.Growth) -> Any:
        objective = recipe.outputs.objective(growth.latest.output_activation, growth.training)
        key = jax.random.key(0)
        return in_full_precision(lambda: recruit(growth.latest, objective, recipe, 1, key))

    return _least_seconds(partial(phase, growth)) / int(phase(growth).epochs) / pool


def _fann_epoch(x: np.ndarray, y: np.ndarray) -> tuple[str, Timed]:
    data = fann.training_data(x, y)
    network = fann.Network(COLUMNS, 0, fann.SIGMOID_SYMMETRIC, fann.LINEAR)
    for name in ("min_cand_epochs", "max_cand_epochs"):
        network.call(f"set_cascade_{name}", EPOCHS)
    network.call("train_epoch", data)
    network.call("initialize_candidates")
    epochs, seconds = clock(partial(network.call, "train_candidates", data))
    return "", Timed([], seconds / epochs / 8, None)


def candidate_epoch(directory: Path | None) -> Iterator[Row]:
    """One epoch of one tanh candidate on 50,000 × 32 rows, with the covariance score."""
    x, y = table(50_000)
    for pool in (8, 32, 128):
        task = f"Pool of {pool}"
        yield Row(task, "jnn", "", _epoch_seconds(x, y / y.std(), pool))
        yield peer(task, "FANN", partial(_fann_epoch, x, y / y.std()))


def _pool(rows: int, columns: int, slots: int, team: bool) -> Loop:
    """The score and slope of 8 candidates."""
    recipe = member_recipe(jnn.cascade.default()) if team else jnn.cascade.default()
    x, y = table(rows, columns=columns)
    empty = jnn.Cascade.empty(columns, 1, slots)
    growth = jnn.cascade.begin(empty, jnn.Data(x, y[:, None]), recipe)
    objective = recipe.outputs.objective(empty.output_activation, growth.training)
    problem = candidate_problem(growth.latest, objective, recipe, 8, jax.random.key(0))[1]
    # As arguments, since XLA would fold constants for minutes.
    slope = jax.make_jaxpr(jax.grad(lambda genes: problem.fitness(genes).sum()))(problem.start)

    def step(constants: Any, genes: jax.Array) -> jax.Array:
        return genes + 0.01 * jnp.sign(jax.core.eval_jaxpr(slope.jaxpr, constants, genes)[0])

    return step, slope.consts, problem.start


def _training(network: Any, shape: tuple[int, ...], solver: Any) -> Loop:
    """The gradient, and then an update; for Levenberg-Marquardt, JᵀJ in its place."""
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    plan = jnn.training.Plan(solver)
    run = begin(network, plan)

    def step(surface: Any, carry: Any) -> Any:
        weights, state = carry
        point = Point(weights, *jax.value_and_grad(surface)(weights))
        if isinstance(solver, jnn.optim.LevenbergMarquardt):
            rate = -1 / jnp.linalg.norm(surface.gauss_newton(weights))
            return optax.tree.add_scale(weights, rate, point.gradient), state
        return plan.solver.step(surface, point, state)[:2]

    return step, surface_of(run, plan, jnn.Data(x, x[..., :1])), (run.weights, run.state)


def _operations(jaxpr: Any) -> int:
    """The multiplications and additions in its matrix products."""
    total = 0
    for equation in jaxpr.eqns:
        inner = sum(map(_operations, jaxprs_in_params(equation.params)))
        total += inner * equation.params.get("length", 1)
        if equation.primitive.name == "dot_general":
            left, summed = equation.invars[0].aval, equation.params["dimension_numbers"][0][0]
            total += 2 * equation.outvars[0].aval.size * math.prod(left.shape[a] for a in summed)
    return total


def _share(task: str, loop: Loop, peak: Callable[[], float]) -> Row:
    step, constants, start = loop
    repeated = jax.jit(lambda c, s: jax.lax.fori_loop(0, STEPS, lambda _, s: step(c, s), s))
    program = repeated.lower(constants, start).compile({"xla_disable_hlo_passes": NEEDLESS_PASSES})
    seconds, product = in_turns([lambda: clock(partial(program, constants, start))[1], peak], 3)
    rate = _operations(jax.make_jaxpr(step)(constants, start).jaxpr) * STEPS / seconds
    best, kernels = 2 * SIDE**3 / product, len(re.findall(r" fusion\(", program.as_text()))
    quality = f"{rate / 1e9:.0f} GFLOP/s, {rate / best:.0%} of {best / 1e9:.0f}; {kernels} kernels"
    return Row(task, "jnn", quality, seconds / STEPS)


def hot_loops(directory: Path | None) -> Iterator[Row]:
    """One pass of each loop, and the rate of its products beside that of one large product."""
    square = jnp.asarray(table(SIDE, columns=SIDE)[0], jnp.float32)
    product, adam, lm = jax.jit(jnp.matmul), jnn.optim.adam(), jnn.optim.lm()
    mlp, lstm = partial(jnn.MLP, key=0), jnn.RNN("lstm", 32, 128, 1, key=0)
    with for_cpu(jax.default_backend() == "cpu"):
        for task, loop in {
            "Pool, 208 rows × 24 features": partial(_pool, 208, 3, 20, False),
            "Pool, 50,000 × 80": partial(_pool, 50_000, 32, 47, False),
            "Team, 832 × 112": partial(_pool, 832, 8, 103, True),
            "Team, 7,184 × 248": partial(_pool, 7184, 196, 51, True),
            "JᵀJ, 8-10-1, 1,000 rows": partial(_training, mlp((8, 10, 1)), (1000, 8), lm),
            "JᵀJ, 8-10-1, 50,000 rows": partial(_training, mlp((8, 10, 1)), (50_000, 8), lm),
            "Adam, 16-64-1, 32 rows": partial(_training, mlp((16, 64, 1)), (32, 16), adam),
            "Adam, 16-256-256-1, 200": partial(_training, mlp((16, 256, 256, 1)), (200, 16), adam),
            "Adam, LSTM of 128, 64 × 100 steps": partial(_training, lstm, (64, 100, 32), adam),
        }.items():
            yield _share(task, loop(), lambda: clock(partial(product, square, square))[1])


BENCHMARKS = [candidate_epoch, hot_loops]
