"""The training loop, as pure functions."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jnn.core.data import Data, cleaned
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_choice, check_count
from jnn.core.status import Status, first_reason
from jnn.core.stopping import Goal
from jnn.optim import LevenbergMarquardt
from jnn.optim.first_order import FirstOrder, as_solver
from jnn.optim.solver import Point, Scalar, Solver, Step
from jnn.training.batches import epoch_in_batches
from jnn.training.surface import LOSSES, LossName, LossSurface, split_weights

BLOW_UP = 1e8  # A loss this many times the least so far, or than 1, has diverged.


@built_in("Plan")
class Plan(eqx.Module):
    """How to train: a solver or Optax optimiser, a loss, and the rows for each update.

    `batch_size` None is all rows at once, and 1 is row by row.
    """

    solver: Solver
    loss: LossName = eqx.field(static=True)
    batch_size: int | None = eqx.field(static=True)
    shuffle: bool = eqx.field(static=True)

    def __init__(
        self,
        solver: Any,
        loss: LossName = "mse",
        batch_size: int | None = None,
        shuffle: bool = True,
    ) -> None:
        check_choice("loss", loss, LOSSES)
        check_choice("shuffle", shuffle, (True, False))
        self.solver, self.loss, self.shuffle = as_solver(solver), loss, shuffle
        self.batch_size = batch_size
        if loss == "mae" and isinstance(self.solver, LevenbergMarquardt):
            raise ValueError('loss="mae" has no curvature for lm or br. Use jnn.optim.rprop().')
        if batch_size is None and not shuffle:
            raise ValueError("shuffle=False orders the batches, but there is no batch_size.")
        if batch_size is not None:
            check_count("batch_size", batch_size)
            if not isinstance(self.solver, FirstOrder):
                raise ValueError(
                    f"{type(self.solver).__name__} needs all rows at once. Leave out batch_size, "
                    "or use gd, gdm, adam or an Optax optimiser."
                )


class Stopping(NamedTuple):
    """When training ends. With `patience=None`, the validation error is only recorded."""

    epochs: Setting = 1000
    goal: Goal = Goal()
    min_grad: Setting = 0.0
    patience: Setting = 6


class Run(NamedTuple):
    """A network in training. The loop measures `weights` as epoch `epoch`, then moves on."""

    weights: PyTree
    rest: PyTree
    state: Any
    epoch: Int[Array, ""]
    status: Int[Array, ""]
    gradient_norm: Scalar  # Of the batches that led to `weights`; NaN before any.
    least_loss: Scalar
    best_weights: PyTree  # By the validation error if it is watched, else by the loss.
    best_error: Scalar
    best_epoch: Int[Array, ""]
    watches: Array  # Whether validation rows decide what is kept.

    @property
    def network(self) -> Any:
        """The best network on validation rows or after divergence, otherwise the latest."""
        best = self.watches | (self.status == Status.DIVERGED.code)
        return eqx.combine(optax.tree.where(best, self.best_weights, self.weights), self.rest)


class History(NamedTuple):
    """An entry for each epoch measured, from `first`. The other entries are NaN."""

    first: Int[Array, ""]
    count: Int[Array, ""]  # pyright: ignore[reportIncompatibleMethodOverride]
    errors: Float[Array, "epochs 3 outputs"]  # Training, validation and test.
    figures: dict[str, Float[Array, " epochs"]]  # The gradient norm, and the solver's report.


def train(
    network: Any,
    data: Data,
    plan: Plan,
    key: PRNGKeyArray,
    stopping: Stopping = Stopping(),  # noqa: B008
    validation: Data | None = None,
    test: Data | None = None,
    recorded: int = 1001,
) -> tuple[Run, History]:
    """Train until `stopping` says so, or until `recorded` epochs, counting epoch 0, are measured.

    This is a kernel: it works under `jit` and `vmap`, and neither checks nor scales the data.
    """
    run = begin(network, plan)
    return advance(run, (data, validation, test), plan, key, stopping, recorded, recorded)


def begin(network: Any, plan: Plan) -> Run:
    """Before the first epoch."""
    weights, rest = split_weights(network)
    dtype, zero = optax.tree.dtype(weights), jnp.int32(0)
    unknown, worst = jnp.full((), jnp.nan, dtype), jnp.full((), jnp.inf, dtype)
    running, state = jnp.int32(Status.RUNNING.code), plan.solver.init(weights)
    return Run(weights, rest, state, zero, running, unknown, worst, weights, worst, zero, zero > 0)


def surface_of(run: Run, plan: Plan, data: Data) -> LossSurface:
    """The loss on `data`, in the precision of the weights."""
    x, y, weight = (part.astype(run.best_error.dtype) for part in cleaned(data))
    return LossSurface(run.rest, plan.loss, x, y, weight, weight.sum())


def advance(
    run: Run,
    sets: tuple[Data, Data | None, Data | None],
    plan: Plan,
    key: PRNGKeyArray,
    stopping: Stopping,
    count: Setting,
    room: int,
) -> tuple[Run, History]:
    """Go on for up to `count` epochs, with `room` for their history. Pausing changes nothing."""
    training, *others = (data and surface_of(run, plan, data) for data in sets)
    assert training is not None
    blank = jnp.full(room, jnp.nan, run.best_error.dtype)
    errors = jnp.full((room, 3, training.y.shape[-1]), jnp.nan, blank.dtype)
    figures = dict.fromkeys(["gradient_norm", *plan.solver.report(run.state)], blank)

    def one_epoch(carry: tuple[Run, History]) -> tuple[Run, History]:
        run, history = carry
        point, errors, norm, solved = _measure(run, training, others, plan, stopping)
        entry = errors, {"gradient_norm": norm, **plan.solver.report(run.state)}
        written = jax.tree.map(lambda all, one: all.at[history.count].set(one), history[2:], entry)
        watched = None if others[0] is None or stopping.patience is None else errors[1].sum()
        run = _judge(run, point.loss, watched, norm, solved, stopping)
        going = run.status == Status.RUNNING.code
        run = lax.cond(going, lambda: _move(run, training, point, plan, key), lambda: run)
        return run, History(history.first, history.count + 1, *written)

    def goes_on(carry: tuple[Run, History]) -> Array:
        return (carry[0].status == Status.RUNNING.code) & (
            carry[1].count < jnp.minimum(count, room)
        )

    with jax.default_matmul_precision("highest"):
        history = History(run.epoch, jnp.int32(0), errors, figures)
        return lax.while_loop(goes_on, one_epoch, (run, history))


def _measure(
    run: Run, training: LossSurface, others: list[Any], plan: Plan, stopping: Stopping
) -> tuple[Point, Float[Array, "3 outputs"], Scalar, Array]:
    if plan.batch_size is None:
        measure = jax.value_and_grad(training.measure, has_aux=True)
        (loss, (errors, miss)), gradient = measure(run.weights)
        norm = optax.tree.norm(gradient)
    else:
        (loss, (errors, miss)), gradient = training.measure(run.weights), None
        norm = run.gradient_norm
    held_out = [s.measure(run.weights)[1][0] if s else jnp.nan * errors for s in others]
    solved = stopping.goal.reached(errors, miss)
    return Point(run.weights, loss, gradient), jnp.stack([errors, *held_out]), norm, solved


def _judge(
    run: Run, loss: Scalar, watched: Scalar | None, norm: Scalar, solved: Array, stopping: Stopping
) -> Run:
    error = loss if watched is None else watched
    finite = jnp.isfinite(error + optax.tree.sum(run.weights))
    sound = finite & (loss <= BLOW_UP * jnp.maximum(run.least_loss, 1))
    best = sound & (error <= run.best_error)
    best_epoch = jnp.where(best, run.epoch, run.best_epoch)
    status = first_reason(
        {
            Status.DIVERGED: ~sound,
            Status.GOAL: solved,
            Status.MIN_GRAD: norm < stopping.min_grad,
            Status.VALIDATION: watched is not None and run.epoch - best_epoch >= stopping.patience,
            Status.EPOCHS: run.epoch >= stopping.epochs,
        }
    )
    return run._replace(
        status=status,
        least_loss=jnp.fmin(loss, run.least_loss),
        best_weights=optax.tree.where(best, run.weights, run.best_weights),
        best_error=jnp.where(best, error, run.best_error),
        best_epoch=best_epoch,
        watches=jnp.bool(watched is not None),
    )


def _move(run: Run, surface: LossSurface, point: Point, plan: Plan, key: PRNGKeyArray) -> Run:
    step: Step
    if plan.batch_size is None:
        step, norm = plan.solver.step(surface, point, run.state), run.gradient_norm
    else:
        key, size = jax.random.fold_in(key, run.epoch), plan.batch_size
        step, norm = epoch_in_batches(
            plan.solver, surface, run.weights, run.state, size, plan.shuffle, key
        )
    return run._replace(
        weights=step.weights,
        state=step.state,
        gradient_norm=norm,
        epoch=run.epoch + 1 - jnp.int32(step.stuck),
        status=first_reason({Status.MU: step.stuck}),
    )
