"""The perceptron rule, with a pocket for the best weights seen."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jnn.classic._epochs import joined, learn
from jnn.classic._host import in_float64, warn
from jnn.classic._layer import Boundary, Layer, Learned, Vector, check_start
from jnn.classic._runs import Run, either, jitted, present, run_epochs
from jnn.classic._units import for_scaled, for_user, scaler_for
from jnn.core.activations import compet, hardlims, name_of
from jnn.core.activations import step as hardlim
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_count, check_number
from jnn.data.plain import place, read_table, read_targets
from jnn.data.scaling import Scale, Table
from jnn.data.targets import Labels

ORDERS = 16  # Orders of the rows to try, when each ends in a cycle.


def perceptron_step(layer: Layer, p: Vector, t: Vector, rate: Setting = 1.0) -> Layer:
    """e = t − a; W += α e pᵀ; b += α e."""
    return layer.corrected(rate * layer.error(p, t), p)


class Pocket(NamedTuple):
    """The current layer, and the best so far with the number of rows that it gets wrong."""

    layer: Layer
    best: Layer
    errors: Int[Array, ""]
    epochs: Int[Array, ""]
    cycle: Bool[Array, ""]  # The last epoch ended on the weights that it began with.

    @staticmethod
    def of(layer: Layer) -> "Pocket":
        """Before the first epoch."""
        return Pocket(layer, layer, np.int32(2**31 - 1), np.int32(0), np.False_)  # pyright: ignore


@jitted
def perceptron_run(
    start: Layer | Pocket,
    x: Float[Array, "rows inputs"],
    t: Float[Array, "rows *units"],
    rate: Setting = 1.0,
    *,
    epochs: Setting = 100,
    rows: Setting = None,
    trajectory: bool = False,
) -> Run:
    """Present the rows until none is wrong, the weights cycle, or `epochs` pass.

    The run's state is a `Pocket`. Counting the errors takes a pass over the data, so it is done
    after every row of up to 16, and less often on more: past 128 rows, once an epoch.
    """
    start = start if isinstance(start, Pocket) else Pocket.of(start)
    step, rows = partial(perceptron_step, rate=rate), len(x) if rows is None else rows
    stride = -(-rows // jnp.maximum(256 // rows, 1))

    def stretch(index: Array, pocket: Pocket) -> Pocket:
        end = jnp.minimum((index + 1) * stride, rows)
        layer = present(step, pocket.layer, (x, t), index * stride, end)
        errors = _errors(layer, x, t, rows)
        best, errors = either(errors < pocket.errors, (layer, errors), (pocket.best, pocket.errors))
        return pocket._replace(layer=layer, best=best, errors=errors)

    def epoch(before: Pocket) -> Pocket:
        after = lax.fori_loop(0, -(-rows // stride), stretch, before)
        cycle = (after.errors > 0) & _same(before.layer, after.layer)
        return after._replace(epochs=after.epochs + 1, cycle=cycle)

    path = run_epochs(step, start.layer, (x, t), epochs, rows, trajectory).trajectory
    end = lax.while_loop(
        lambda now: ~_finished(now) & (now.epochs - start.epochs < epochs), epoch, start
    )
    return Run(end, path)


def _errors(layer: Layer, x: Array, t: Array, rows: Setting) -> Int[Array, ""]:
    if len(layer.weights) > 1:  # In one CPU function, a matrix product is slower than this loop.
        return present(lambda n, p, t: n + layer.error(p, t).any(), jnp.int32(0), (x, t), 0, rows)
    wrong = jax.vmap(layer.error)(x, t).any(axis=1)
    return jnp.sum(wrong & (jnp.arange(len(x)) < rows), dtype=jnp.int32)


def _finished(pocket: Pocket) -> Bool[Array, ""]:
    return (pocket.errors == 0) | pocket.cycle


def _same(first: Layer, second: Layer) -> Bool[Array, ""]:
    a, b = (jnp.concatenate([*map(jnp.ravel, jax.tree.leaves(one))]) for one in (first, second))
    return jnp.abs(a - b).max() <= 4 * jnp.finfo(a.dtype).eps * jnp.abs(a).max()


@built_in("Perceptron")
@dataclasses.dataclass(frozen=True, eq=False)
class Perceptron(Learned):
    """A trained perceptron. `errors` counts the training rows that its weights get wrong."""

    labels: Labels = dataclasses.field(repr=False)
    errors: int
    epochs: int

    @property
    def converged(self) -> bool:
        """Whether every training row is right."""
        return self.errors == 0

    def boundary(self) -> Boundary:
        """The decision boundaries; see `Layer.boundary`."""
        return self.layer.boundary()

    def _answers(self, x: Table) -> np.ndarray:
        return _classify(self.layer, self.labels, x)


def _classify(layer: Layer, labels: Labels, x: Table) -> np.ndarray:
    # einsum, as the idle threads of BLAS would spin against the next run.
    net = np.einsum("ri,ui->ru", x, layer.weights) + (0 if layer.bias is None else layer.bias)
    return labels.decode(net if labels.exclusive else 1.0 * (net >= 0))


@in_float64
def perceptron(
    x: Any,
    labels: Any,
    *,
    start: Layer | None = None,
    rate: float = 1.0,
    epochs: int | None = None,
    scale: Scale = "auto",
    trajectory: bool = False,
) -> Perceptron:
    """Train a perceptron. If it does not converge, it warns and keeps its best weights.

    Args:
        x: (rows, inputs), presented in order.
        labels: Of any type. Two classes share a `hardlim` neuron, and more have one each under
            `compet`. Several two-valued columns get a neuron each.
        start: The first weights, under hardlim, hardlims or compet. By default, zeros.
        rate: α. From zero weights it changes only their scale.
        epochs: The most passes. By default 1,000, and up to 100,000 on small data if no
            trajectory is kept.
        scale: "auto" standardises inputs that would stall the rule, and None never does.
        trajectory: Keep the weights after every presentation.
    """
    check_number("rate", rate, strict=True)
    table, columns = read_table(x)
    cells = read_targets(labels, len(table))
    classes = Labels.learn(cells, place)
    layer = _first_layer(start, classes, table.shape[1])
    targets = classes.encode(cells, place)
    targets = 2 * targets - 1 if layer.transfer is hardlims else targets
    if epochs is None:
        affordable = 0 if trajectory else 10**9 // (len(table) * (layer.weights.size + 64))
        epochs = min(max(affordable, 1000), 100_000)
    check_count("epochs", epochs)
    scaler = scaler_for(table, scale, layer.bias is not None)
    examples = (table if scaler is None else scaler.apply(table), targets)

    pocket, paths, attempt = Pocket.of(for_scaled(layer, scaler)), [], 0
    while True:
        left = epochs - int(pocket.epochs)
        pocket, path = learn(
            perceptron_run, pocket, examples, {"rate": rate}, left, trajectory, finished=_finished
        )
        paths.append(path)
        best, attempt = for_user(pocket.best, scaler), attempt + 1
        wrong = (_classify(best, classes, table) != cells).reshape(len(table), -1).any(axis=1)
        if not wrong.any() or pocket.epochs == epochs or attempt == ORDERS:
            break
        pocket, examples = _afresh(pocket, examples, np.random.default_rng(attempt))

    if wrong.any():
        reason = "it cycles, so the classes are not" if pocket.cycle else "the classes may not be"
        origin = " through the origin" if best.bias is None else ""
        warn(
            f"The perceptron did not converge in {pocket.epochs:,} epochs: {reason} linearly "
            f"separable{origin}. It keeps its best weights, which get {wrong.sum():,} of "
            f"{len(wrong):,} rows wrong.",
            depth=2,
        )
    path = for_user(joined(paths), scaler) if trajectory else None
    return Perceptron(best, columns, path, classes, int(wrong.sum()), int(pocket.epochs))


def _first_layer(start: Layer | None, classes: Labels, inputs: int) -> Layer:
    if start is None:
        transfer = compet if classes.exclusive else hardlim
        return Layer(np.zeros((classes.n_outputs, inputs)), 0, transfer)
    start = check_start(start, classes.n_outputs, inputs)
    if start.transfer not in (hardlim, hardlims, *[compet] * classes.exclusive):
        raise ValueError(
            f'start has the transfer function {name_of(start.transfer)}. Use "hardlim" or '
            '"hardlims", or "compet" for a neuron to each class.'
        )
    return start


def _afresh(
    pocket: Pocket, examples: tuple[Table, Table], random: np.random.Generator
) -> tuple[Pocket, tuple[Table, Table]]:
    """Go on in another order, which may pass through better weights than the cycle did."""
    layer, order = pocket.layer, random.permutation(len(examples[0]))
    if pocket.errors == 0 or (layer.weights % 1).any():
        # Rounding decides a row that lies exactly on the boundary, so move the boundary off it.
        nudge = 1 + 1e-6 * random.uniform(-1, 1, layer.weights.shape)
        layer = layer.replace(weights=layer.weights * nudge)
    errors = pocket.errors or Pocket.of(layer).errors
    pocket = pocket._replace(layer=layer, errors=errors, cycle=np.False_)
    return pocket, (examples[0][order], examples[1][order])
