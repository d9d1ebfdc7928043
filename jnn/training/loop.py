"""The training loop, as pure functions."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jnn.core.data import Data, cleaned, real_steps
from jnn.core.precision import in_full_precision
from jnn.core.settings import Setting
from jnn.core.status import Status, first_reason
from jnn.core.stopping import Goal
from jnn.nets.rnn import RNN
from jnn.optim.solver import Point, Scalar, Step
from jnn.training.batches import epoch_in_batches, measure_in_batches
from jnn.training.plan import Plan
from jnn.training.surface import Figures, LossSurface, split_weights

BLOW_UP = 1e8  # A loss this many times the least so far, or than 1, has diverged.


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
    # For a recurrent network in batches: the figures of the batches that led to `weights`. Before
    # any, the errors are NaN and the miss is infinite.
    seen: Figures | None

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
    seen = None
    if isinstance(network, RNN) and plan.batch_size is not None:
        seen = Figures(jnp.full(network.outputs, unknown), worst)
    best = (weights, worst, zero)
    return Run(weights, rest, state, zero, running, unknown, worst, *best, zero > 0, seen)


def surface_of(run: Run, plan: Plan, data: Data, axis: str | None = None) -> LossSurface:
    """The loss on `data`, in the precision of the weights."""
    x, y, weight = (part.astype(run.best_error.dtype) for part in cleaned(data))
    real = None
    if isinstance(run.rest, RNN):
        real = jnp.ones(weight.shape, bool)
        real = real if data.lengths is None else real_steps(data.lengths, x.shape[1])
    return LossSurface(run.rest, plan.loss, x, y, weight, weight.sum(), real=real, axis=axis)


def measured(plan: Plan, surface: LossSurface, weights: PyTree) -> Figures:
    """The figures of `weights` on all the rows."""
    if isinstance(surface.rest, RNN) and plan.batch_size is not None:
        return measure_in_batches(plan, surface, weights)
    # Lanes share out batches; all the rows need not divide evenly.
    return dataclasses.replace(surface, axis=None).measure(weights)[1]


def advance(
    run: Run,
    sets: tuple[Data, Data | None, Data | None],
    plan: Plan,
    key: PRNGKeyArray,
    stopping: Stopping,
    count: Setting,
    room: int,
    axis: str | None = None,
) -> tuple[Run, History]:
    """Go on for up to `count` epochs, with `room` for their history. Pausing changes nothing.

    Under a `shard_map` that gives every device the same arguments, with `check_vma=False`, the
    devices of `axis` share each batch.
    """
    if axis is not None and plan.batch_size is None:
        raise ValueError("axis shares out each batch, and the plan has no batch_size.")
    training, *others = (data and surface_of(run, plan, data, axis) for data in sets)
    assert training is not None
    blank = jnp.full(room, jnp.nan, run.best_error.dtype)
    errors = jnp.full((room, 3, training.y.shape[-1]), jnp.nan, blank.dtype)
    figures = dict.fromkeys(["gradient_norm", *plan.solver.report(run.state)], blank)

    def one_epoch(carry: tuple[Run, History]) -> tuple[Run, History]:
        run, history = carry
        point, errors, norm, solved = _measure(run, training, others, plan, stopping)
        report = {"gradient_norm": norm, **plan.solver.report(run.state)}
        watched = None if others[0] is None or stopping.patience is None else errors[1].sum()
        run = _judge(run, point.loss, watched, norm, solved, stopping)
        going = run.status == Status.RUNNING.code
        run, errors = lax.cond(
            going, lambda: _move(run, training, point, errors, plan, key), lambda: (run, errors)
        )
        entry = errors, report
        written = jax.tree.map(lambda all, one: all.at[history.count].set(one), history[2:], entry)
        return run, History(history.first, history.count + 1, *written)

    def goes_on(carry: tuple[Run, History]) -> Array:
        return (carry[0].status == Status.RUNNING.code) & (
            carry[1].count < jnp.minimum(count, room)
        )

    history = History(run.epoch, jnp.int32(0), errors, figures)
    return in_full_precision(lambda: lax.while_loop(goes_on, one_epoch, (run, history)))


def _measure(
    run: Run, training: LossSurface, others: list[Any], plan: Plan, stopping: Stopping
) -> tuple[Point, Float[Array, "3 outputs"], Scalar, Array]:
    if plan.batch_size is None:
        measure = jax.value_and_grad(training.measure, has_aux=True)
        (loss, (errors, miss)), gradient = measure(run.weights)
        norm = optax.tree.norm(gradient)
    else:
        errors, miss = _training_figures(run, training, plan, stopping.goal)
        loss, gradient, norm = errors.sum(), None, run.gradient_norm
    held_out = [measured(plan, s, run.weights).errors if s else jnp.nan * errors for s in others]
    solved = stopping.goal.reached(errors, miss)
    return Point(run.weights, loss, gradient), jnp.stack([errors, *held_out]), norm, solved


def _training_figures(run: Run, training: LossSurface, plan: Plan, goal: Goal) -> Figures:
    if run.seen is None:
        return measured(plan, training, run.weights)
    seen = Figures(run.seen.errors[: training.y.shape[-1]], run.seen.miss)  # Tokens have one error.
    if not plan.confirm:
        return seen
    unsure = jnp.isinf(seen.miss) | goal.reached(*seen)
    return lax.cond(unsure, lambda: measured(plan, training, run.weights), lambda: seen)


def _judge(
    run: Run, loss: Scalar, watched: Scalar | None, norm: Scalar, solved: Array, stopping: Stopping
) -> Run:
    error = loss if watched is None else watched
    total = ravel_pytree(run.weights)[0].sum()
    sound = jnp.isfinite(error + total) & (loss <= BLOW_UP * jnp.maximum(run.least_loss, 1))
    if run.seen is not None:  # An error that is not known yet is no sign of divergence.
        sound |= jnp.isinf(run.seen.miss) & jnp.isnan(loss) & jnp.isfinite(total)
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
        best_weights=lax.cond(best, lambda: run.weights, lambda: run.best_weights),
        best_error=jnp.where(best, error, run.best_error),
        best_epoch=best_epoch,
        watches=jnp.bool(watched is not None),
    )


def _move(
    run: Run, surface: LossSurface, point: Point, errors: Array, plan: Plan, key: PRNGKeyArray
) -> tuple[Run, Array]:
    """The run an epoch on; and `errors`, with any that only the move has made known."""
    step: Step
    if plan.batch_size is None:
        step, norm = plan.solver.step(surface, point, run.state), run.gradient_norm
    else:
        key = jax.random.fold_in(key, run.epoch)
        step, norm, seen, first = epoch_in_batches(plan, surface, run.weights, run.state, key)
        if run.seen is not None:
            errors = errors.at[0].set(jnp.where(jnp.isnan(errors[0]), first, errors[0]))
            least = jnp.fmin(run.least_loss, errors[0].sum())  # The first epoch may blow up too.
            run = run._replace(seen=jax.tree.map(jnp.full_like, run.seen, seen), least_loss=least)
    run = run._replace(
        weights=step.weights,
        state=step.state,
        gradient_norm=norm,
        epoch=run.epoch + 1 - jnp.int32(step.stuck),
        status=first_reason({Status.MU: step.stuck}),
    )
    return run, errors
