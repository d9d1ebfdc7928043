"""Fitting a network, a loss and a solver to each other and to the data."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from jnn.core.activations import OUTPUT_RANGES, WITHOUT_GRADIENT, linear, name_of, sigmoid, softmax
from jnn.core.settings import check_count, check_number
from jnn.data.columns import Columns
from jnn.data.targets import Head, Labels
from jnn.nets.foreign import Foreign
from jnn.nets.mlp import MLP
from jnn.nets.rnn import RNN
from jnn.optim import adam, lm, rprop, scg
from jnn.optim.first_order import FirstOrder
from jnn.training import Plan, Stopping
from jnn.training.surface import LossName
from jnn.workflow.job import Job


def as_network(model: Any) -> MLP | RNN | Foreign:
    """`model` with the interface that the training loop needs."""
    if not (isinstance(model, eqx.Module) and callable(getattr(model, "module", model))):
        raise ValueError(
            "The first argument must be a network, such as jnn.MLP((8, 10, 1), key=0) or any "
            f"Equinox module; got a {type(model).__name__}."
        )
    network = model if isinstance(model, MLP | RNN | Foreign) else Foreign(model)
    if not network.n_weights:
        raise ValueError("The network has no weights to train.")
    for activation in WITHOUT_GRADIENT.intersection(getattr(network, "activations", ())):
        raise ValueError(f"{name_of(activation)} has no gradient, so it cannot be trained through.")
    return network


def head_of(network: MLP | RNN | Foreign, x: np.ndarray) -> Head:
    """How many outputs the network has for rows shaped like `x`, and their range."""
    if isinstance(network, MLP):
        if x.ndim == 3:
            raise ValueError("An MLP takes a table, but x is (sequences, time, inputs).")
        outputs = network.sizes[-1]
    elif isinstance(network, RNN):
        if x.ndim == 2:
            raise ValueError("An RNN takes x as (sequences, time, inputs), but x is a table.")
        if network.vocabulary is None and x.shape[2] != network.inputs:
            raise ValueError(f"The network takes {network.inputs} inputs, but x has {x.shape[2]}.")
        outputs = network.outputs
    else:
        try:
            outputs = jax.eval_shape(Foreign.net, network, x).shape[-1]
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The module fails on a row of shape {x.shape[1:]}: {error}"
            ) from error
    activation = network.output_activation
    return Head(outputs, name_of(activation), *OUTPUT_RANGES.get(activation, (-np.inf, np.inf)))


def with_column_inputs(network: Any, job: Job) -> Any:
    """Give an MLP with an input for each column the further ones that categories and gaps need."""
    columns = job.encoding.inputs
    if not (isinstance(network, MLP) and isinstance(columns, Columns)):
        return network
    sources, inputs = columns.sources, network.sizes[0]
    if inputs == len(sources):
        return network
    if inputs != len(columns.kinds):
        raise ValueError(f"The network takes {inputs} inputs, but x has {len(columns.kinds)}.")
    first = np.asarray(network.weights[0])[:, sources]
    shared = np.bincount(sources)[sources]
    signs = np.random.default_rng(job.seeds[0]).choice([-1, 1], first.shape)
    first = (first * np.where(shared > 1, signs / shared**0.5, 1)).astype(first.dtype)
    return network.replace(weights=(first, *network.weights[1:]))


def with_class_outputs(network: Any, job: Job) -> Any:
    """For classes, put a sigmoid or a softmax on linear outputs."""
    targets, activation = job.encoding.targets, network.output_activation
    if not isinstance(targets, Labels):
        return network
    wanted = softmax if targets.exclusive else sigmoid
    if activation in (wanted, sigmoid):
        return network
    if activation is not linear:
        raise ValueError(
            f"These classes need {name_of(wanted)} or linear outputs, not {name_of(activation)}."
        )
    if isinstance(network, MLP):
        return network.replace(activations=(*network.activations[:-1], wanted))
    if isinstance(network, RNN):
        return network.replace(output_activation=wanted)
    return Foreign(network.module, wanted)


def make_plan(
    network: Any,
    job: Job,
    solver: Any,
    loss: LossName | None,
    batch_size: int | None,
    shuffle: bool,
    clip: float | None = None,
    truncate: int | None = None,
) -> Plan:
    """The plan, with a loss that suits the task and a solver that suits the size."""
    classes = job.encoding.task == "classification"
    loss = loss or ("cross_entropy" if classes else "mse")
    if loss == "cross_entropy" and not classes:
        raise ValueError('loss="cross_entropy" is for classes. Pass task="classification".')
    stochastic, rows = getattr(network, "stochastic", False), len(job.training[0].x)  # pyright: ignore
    if solver is None:
        errors, weights = np.size(job.training[0].y), network.n_weights
        if batch_size is not None or stochastic or errors * weights > 2e8:
            solver, batch_size = adam(3e-3), 128 if batch_size is None else batch_size
        elif loss == "mae":
            solver = rprop()
        else:
            # Heavy damping at first makes the early epochs smooth fits, worth stopping at.
            solver = lm(1e3) if weights <= 1000 and errors * weights**2 <= 5e9 else scg()
    if batch_size is None and (stochastic or clip is not None or truncate is not None):
        if not isinstance(Plan(solver, loss, None, shuffle).solver, FirstOrder):
            if not stochastic:
                raise ValueError("clip and truncate are for gd, gdm, adam and Optax optimisers.")
            raise ValueError("Dropout makes the loss random, which only Optax optimisers can take.")
        batch_size = rows
    return Plan(solver, loss, batch_size, shuffle, clip, truncate)


def make_stopping(
    job: Job, plan: Plan, epochs: int, min_grad: float | None, patience: int | None
) -> Stopping:
    """The stopping rules, with the solver's own defaults."""
    check_count("epochs", epochs, 0)
    if min_grad is not None:
        check_number("min_grad", min_grad)
    job.check_patience(patience)
    if patience is None and plan.solver.stops_early:
        patience = Stopping().patience
    min_grad = plan.solver.min_grad if min_grad is None else float(min_grad)
    return Stopping(int(epochs), job.goal, min_grad, patience)
