"""A committee of two kinds: half of its members see ramps, and held-out rows weigh the halves."""

import dataclasses

import numpy as np
from jaxtyping import Float

from jnn.cascade import Recipe
from jnn.data.padding import round_up
from jnn.nets.cascade import Cascade
from jnn.nets.ramps import Ramps
from jnn.workflow.job import Job

FEWEST_ROWS = 50
RAMPS = 192  # In all. A member's time is about in proportion.
FINENESS = 0.6  # Ramps a column, over the root of the rows.
HEIGHT = 1.5  # Of each of 16 ramps, in deviations of the input.
SAMPLE = 4096  # Rows that are enough to place knots by.


def is_varied(recipe: Recipe, job: Job) -> bool:
    """Whether the recipe's `variety` applies to this job."""
    suits = recipe.variety is not None and recipe.suits_teams
    table = job.encoding.output is None and int(np.count_nonzero(job.roles[0])) >= FEWEST_ROWS
    return suits and table and job.validates and len(job.roles) > 1


def member_recipe(recipe: Recipe) -> Recipe:
    """The recipe that each member of a varied committee grows by."""
    assert recipe.variety is not None
    units = dataclasses.replace(
        recipe.units,
        activations=(*recipe.units.activations, *recipe.variety.activations),
        spread=2 * recipe.units.spread,
        siblings=False,
        team=True,
        relevance=recipe.variety.relevance,
        damping=recipe.variety.damping,
    )
    return recipe.replace(units=units, variety=None)


def with_ramps(networks: list[Cascade], job: Job) -> list[Cascade]:
    """Give the later half of the empty `networks` ramps, each between knots of its own."""
    first, rows = (len(networks) + 1) // 2, np.flatnonzero((job.roles == 1).any(axis=0))
    ordered = np.sort(np.asarray(job.data.x)[rows[:: len(rows) // SAMPLE + 1]].T, axis=1)
    levels = 1 + np.count_nonzero(np.diff(ordered, axis=1), axis=1)
    columns = np.flatnonzero(levels > 2)
    # Rows are counted with their padding, and the ramps are padded coarsely too, so that the folds
    # of a cross-validation share their shapes.
    padded = sum(np.size(sets[0].weight) for sets in (job.training, job.validation))  # pyright: ignore
    each = min(int(FINENESS * padded**0.5), RAMPS // max(len(columns), 1))
    if each < 2 or not len(columns):
        return networks
    most, needed = round_up(each * len(columns), 16), np.minimum(levels[columns] - 1, each).sum()
    size = min(round_up(int(needed), round_up(most // 4, 16)), most)
    return networks[:first] + [
        network.with_ramps(_ramps(ordered, columns, each, size, np.random.default_rng(seed)))
        for network, seed in zip(networks[first:], job.seeds[first:], strict=True)
    ]


def _ramps(
    ordered: Float[np.ndarray, "inputs rows"],
    columns: np.ndarray,
    each: int,
    size: int,
    random: np.random.Generator,
) -> Ramps:
    """Up to `each` ramps a column, over equal shares of the rows; padded with flat ones."""
    rows, parts = ordered.shape[1], []
    for column in columns:
        values = ordered[column]
        knots = np.unique(values)
        if len(knots) > each + 1:
            shares = (np.arange(each - 1) + random.random()) / (each - 1)
            knots = np.unique(values[[0, *(shares * rows).astype(int), -1]])
        above = 1 - np.searchsorted(values, (knots[:-1] + knots[1:]) / 2) / rows
        # Finer ramps are lower, so that a column's bends weigh about the same in all.
        height = np.full(len(above), HEIGHT * (16 / each) ** 0.25)
        parts.append([height * 0 + column, knots[:-1], knots[1:], height, height * above])
    table = np.tile([[0.0], [0], [1], [0], [0]], size)
    found = np.hstack(parts)
    table[:, : found.shape[1]] = found
    return Ramps(table[0].astype(np.int32), *table[1:].astype(ordered.dtype))
