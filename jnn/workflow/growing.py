"""`jnn.grow`: cascade-correlation on a user's data."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from jnn.cascade import Recipe, Stopping, default, outright, recurrent
from jnn.core.activations import Activation, linear, sigmoid, softmax
from jnn.core.settings import check_count
from jnn.data.examples import Encoding, Output
from jnn.data.padding import bucket
from jnn.data.splits import Role, Split
from jnn.data.targets import Labels, Task
from jnn.nets.cascade import Cascade
from jnn.storage.file import PathLike
from jnn.workflow.fit import Fit
from jnn.workflow.grower import DEFAULT_UNITS, Grower
from jnn.workflow.job import AUTO, Job, prepare
from jnn.workflow.running import finishing
from jnn.workflow.variety import is_varied, member_recipe, with_ramps

DEFAULT_MEMBERS = 10
MAX_UNITS = 5000
MAX_INPUTS = 10_000
# The least rows that a pool trains on. A committee averages out the luck of smaller samples.
POOL_ROWS, TEAM_ROWS = 131_072, 8192

FIVE_FOLDS = Split(0.2)


@finishing
def grow(
    x: Any,
    y: Any,
    *,
    key: Any = 0,
    recipe: Recipe | None = None,
    members: int | None = None,
    max_units: int | None = None,
    patience: int | None = None,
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
) -> Grower:
    """Grow a cascade network, or a committee of them, that sizes itself to the data.

    Ctrl-C returns the network so far.

    Args:
        x: (rows, inputs), or (sequences, time, inputs): an array, a list or a frame. A table may
            hold categories, times and missing values.
        y: A value, a row of values or a label, for each row or step.
        key: A JAX key, or a whole number as the seed.
        recipe: How to grow. The default is `jnn.cascade.default()`; on sequences `recurrent()`;
            and for classes without validation or a goal, `outright()`.
        members: Networks in the committee, 10 by default. Each holds out different rows.
        max_units: The most hidden units in a member. The default is 100 more than it starts with.
        patience: Stop once this many units in a row, 12 by default, have not lowered the
            validation error.
        task: "regression" or "classification". By default, numbers are values, and text and
            True/False are classes.
        validation: The share of rows that each member holds out (0.2 by default), a `jnn.Split`,
            a scikit-learn splitter, or None.
        goal: Stop at this training error: the mean squared error in y's units, or the log loss.
            Without it and without validation, classification stops once every output is within
            0.4 of its target. A regression always stops once it is exact.
        sample_weight: Each row's weight. Only their ratios matter.
        groups: A group for each row. A group is held out whole or not at all.
        mask: (sequences, time): which steps are real.
        output: "sequence" if y has one target for each sequence, rather than for each step.
        scale: "standard", "range" or None. The default is "standard" with heavy tails drawn in.
        log_target: Fit the logarithm of y. Errors and `goal` are then in its units.
        start: A `Fit` to grow further, on the same or new rows. Its hidden units stay frozen, and
            its scaling, recipe and split carry over.
        checkpoint: A file to keep the progress in. If it exists, the run resumes from it, provided
            that the data and the settings are the same.
        progress: Whether to show a bar. By default, on long work in a terminal or notebook.
    """
    job = prepare(
        x,
        y,
        key=key,
        members=members,
        default_members=DEFAULT_MEMBERS,
        default_split=FIVE_FOLDS,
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
        progress=progress,
    )
    recipe = _choose_recipe(recipe, start, job)
    networks = [_empty(job.encoding, recipe)] * len(job.roles) if start is None else start.members
    installed = max(int(network.n_units) for network in networks)
    max_units = installed + DEFAULT_UNITS if max_units is None else max_units
    check_count("max_units", max_units, installed, MAX_UNITS)
    job.check_patience(patience)
    if patience is not None and recipe.pruning is not None:
        raise ValueError("A pruned recipe stops by its criterion: use pruned(patience=...).")
    if recipe.pruning is not None:
        recipe.pruning.chosen(job.validates)
    stopping = Stopping(job.goal, int(max_units), int(patience or Stopping().patience))
    varied = is_varied(recipe, job)
    if varied and start is None and recipe.variety and recipe.variety.ramps:
        networks = with_ramps(networks, job)
    own = member_recipe(recipe) if varied else recipe
    return Grower(job, recipe, _with_sample(own, job, recipe), stopping, networks, start)


def _with_sample(own: Recipe, job: Job, recipe: Recipe) -> Recipe:
    """On a large table, let the default recipe's pools train on a sample of the rows."""
    # Getting every row right is a matter of the last few, which a sample would miss.
    if recipe.variety is None or own.units.sample or job.encoding.output or job.goal.margin > 0:
        return own
    rows = bucket(int(np.count_nonzero(job.roles == Role.TRAINING, axis=1).max()))
    sample = bucket(TEAM_ROWS + rows // 32 if own.units.team else max(POOL_ROWS, rows // 32))
    if sample >= rows:
        return own
    return own.replace(units=dataclasses.replace(own.units, sample=sample))


@functools.cache  # Building a recipe takes a tenth of the time of a small fit.
def _default_recipe(sequences: bool, every_row: bool) -> Recipe:
    return recurrent() if sequences else outright() if every_row else default()


def _choose_recipe(recipe: Recipe | None, start: Fit | None, job: Job) -> Recipe:
    sequences = job.encoding.output is not None
    if start is not None and not isinstance(start.members[0], Cascade):
        raise ValueError("start must come from jnn.grow: only a cascade can grow further.")
    if recipe is None:
        recipe = _default_recipe(sequences, job.goal.margin > 0) if start is None else start.method
    if recipe is None:
        raise ValueError("The recipe of start had unnamed parts and was not saved. Pass recipe=.")
    if not isinstance(recipe, Recipe):
        raise ValueError(f"recipe must be a Recipe, such as jnn.cascade.classic(), not {recipe!r}.")
    if recipe.units.delay and not sequences:
        raise ValueError("A recurrent recipe needs x as (sequences, time, inputs), not a table.")
    return recipe


def _empty(encoding: Encoding, recipe: Recipe) -> Cascade:
    inputs, targets = len(encoding.inputs.scaler.offset), encoding.targets
    if inputs > MAX_INPUTS:
        raise ValueError(f"x has {inputs:,} columns; a cascade takes at most {MAX_INPUTS:,}.")
    activation = linear
    if isinstance(targets, Labels):
        activation = softmax if targets.exclusive and recipe.outputs.takes_softmax else sigmoid
    return _blank(inputs, targets.n_outputs, activation, jax.dtypes.canonicalize_dtype(float))


@functools.lru_cache(16)  # Equinox builds modules slowly. `dtype` only tells them apart.
def _blank(inputs: int, outputs: int, activation: Activation, dtype: Any) -> Cascade:
    return Cascade.empty(inputs, outputs, output_activation=activation)
