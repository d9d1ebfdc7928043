"""`jnn.train`: a network of fixed size on a user's data."""

from functools import partial
from typing import Any

import jax

from jnn.core.settings import check_count, check_number
from jnn.data.examples import Output
from jnn.data.kinds import is_table
from jnn.data.splits import Split
from jnn.data.targets import Task
from jnn.nets.mlp import MLP
from jnn.nets.rnn import RNN
from jnn.optim import br
from jnn.storage.file import PathLike
from jnn.training import Plan
from jnn.training.surface import LossName, split_weights
from jnn.workflow.fit import Fit
from jnn.workflow.job import AUTO, prepare
from jnn.workflow.planning import (
    as_network,
    head_of,
    make_plan,
    make_stopping,
    with_class_outputs,
    with_column_inputs,
)
from jnn.workflow.recurrent import keywords_for, recurrent_plan, updates_patience
from jnn.workflow.running import finishing
from jnn.workflow.trainer import Trainer

DEFAULT_SPLIT = Split(0.15)
FEW_ROWS = 20


@finishing
def train(
    model: Any,
    x: Any,
    y: Any,
    *,
    key: Any = 0,
    solver: Any = None,
    loss: LossName | None = None,
    batch_size: int | None = None,
    shuffle: bool | None = None,
    clip: Any = AUTO,
    truncate: Any = AUTO,
    epochs: int = 1000,
    min_grad: float | None = None,
    max_time: float | None = None,
    patience: int | None = None,
    show: int | None = None,
    task: Task | None = None,
    validation: Any = AUTO,
    goal: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    mask: Any = None,
    output: Output | None = None,
    scale: Any = AUTO,
    log_target: bool | None = None,
    start: Fit | None = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> Trainer:
    """Train a network of fixed size, and keep the weights of its best validation epoch.

    The keywords from `task` on mean what they do in `jnn.grow`; here 0.15 of the rows validate by
    default, or none with `jnn.optim.br()`. Ctrl-C returns the network so far.

    Args:
        model: A `jnn.MLP`, a `jnn.RNN`, or any Equinox module that maps one row to its outputs.
        x: (rows, inputs), or (sequences, time, inputs): an array, a list or a frame.
        y: A value, a row of values or a label, for each row or step.
        key: A JAX key or a whole number. It draws the split and the batches.
        solver: One from `jnn.optim`, or any Optax optimiser. By default `lm` for small networks,
            `scg` for larger ones, and `adam` on batches of 128 for large jobs. An RNN gets
            `adam` on batches of 32, and a table of under 20 rows `br`.
        loss: "mse", "sse", "mae" or "cross_entropy". By default MSE, or cross-entropy for classes.
        batch_size: The rows for each update; 1 is incremental training. By default all.
        shuffle: False takes the batches in the order of the rows.
        clip: The largest norm of a batch's gradient, or None. By default 1 for an RNN in batches.
        truncate: Update an RNN after every so many steps, and cut its gradient there; or None. By
            default 128, for batches of over 512 steps that have a target at each and run one way.
        epochs: The most passes over the rows, in this call.
        min_grad: Stop once the gradient's norm, in scaled units, is below this.
        max_time: Stop after about this many seconds, not counting compilation.
        patience: Stop after this many epochs without a lower validation error; MATLAB's
            `max_fail`. By default 6, or for an RNN in batches as many as make 500 updates.
        show: Print the errors to standard error every `show` epochs.
        start: A `Fit` to train on from. Its weights replace those of `model`, and its scaling,
            split, solver and solver's state carry over.
    """
    earlier = _plan_of(start, solver)
    network = as_network(model) if start is None else _network_of(start, model)
    if earlier is not None:
        if solver is None:
            solver, batch_size = earlier.solver, batch_size or earlier.batch_size
            clip = earlier.clip if clip == AUTO else clip
            truncate = earlier.truncate if truncate == AUTO else truncate
        loss = loss or earlier.loss
        shuffle = earlier.shuffle if shuffle is None and batch_size else shuffle
    if max_time is not None:
        check_number("max_time", max_time, strict=True)
    if show is not None:
        check_count("show", show)
        if progress is not None:
            raise ValueError("show and progress are two kinds of display. Pass only one.")
    if solver is None and all(given is None for given in (loss, batch_size, patience, groups)):
        solver = br() if _too_few_to_hold_out(network, x, validation) else None
    tokens = None
    if isinstance(network, RNN):
        network, tokens, task, output = keywords_for(network, task, output, scale)
    job = prepare(
        x,
        y,
        key=key,
        members=1,
        default_members=1,
        default_split=default_split(solver),
        task=task,
        validation=validation,
        goal=goal,
        sample_weight=sample_weight,
        groups=groups,
        mask=mask,
        output=output,
        scale=scale,
        log_target=log_target,
        start=start,
        checkpoint=checkpoint,
        progress=False if show else progress,
        head=partial(head_of, network),
        absolute_errors=loss == "mae",
        tokens=tokens,
    )
    network = with_class_outputs(with_column_inputs(network, job), job)
    settings = (solver, loss, batch_size, True if shuffle is None else shuffle)
    if isinstance(network, RNN):
        plan = recurrent_plan(
            network, job, *settings, clip, truncate, goal is not None or not epochs
        )
        patience = updates_patience(job, plan) if patience is None else patience
    elif truncate not in (AUTO, None):
        raise ValueError("truncate cuts the sequences of a jnn.RNN, and this is not one.")
    else:
        plan = make_plan(network, job, *settings, None if clip == AUTO else clip)
    stopping = make_stopping(job, plan, epochs, min_grad, patience)
    return Trainer(job, network, plan, stopping, job.seeds[0], start, max_time, show)


def default_split(solver: Any) -> Split:
    """The rows to hold out: none, for a solver that guards against overfitting by itself."""
    return DEFAULT_SPLIT if getattr(solver, "stops_early", True) else Split(0.0)


def _too_few_to_hold_out(network: Any, x: Any, validation: Any) -> bool:
    small = isinstance(network, MLP) and network.n_weights <= 1000
    return (
        small
        and isinstance(validation, str)
        and is_table(x)
        and not hasattr(x, "toarray")
        and len(x) < FEW_ROWS
    )


def _plan_of(start: Fit | None, solver: Any) -> Plan | None:
    if start is None:
        return None
    if not isinstance(start, Fit) or start.paused is None:
        raise ValueError("start must be a Fit from jnn.train, or the `best` of a sweep.")
    if start.method is None and solver is None:
        raise ValueError("The solver of start had unnamed parts and was not saved. Pass solver=.")
    return start.method


def _network_of(start: Fit, model: Any) -> Any:
    def shapes(network: Any) -> list[tuple[int, ...]]:
        return [leaf.shape for leaf in jax.tree.leaves(split_weights(network)[0])]

    if model is None:
        return start.network
    given, fitted = shapes(as_network(model)), shapes(start.network)
    if isinstance(model, MLP):  # Categories and gaps may have widened the first layer.
        given, fitted = given[1:], fitted[1:]
    if given != fitted:
        raise ValueError("model differs in shape from the network of start. Pass start.model.")
    return start.network
