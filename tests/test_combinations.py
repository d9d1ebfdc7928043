"""Every kind of unit, with every search, with and without pruning."""

import numpy as np
import pytest

import jnn
from jnn.cascade import classic, default, genetic, pruned, recurrent

SEARCHES = {
    "rprop": default(),
    "quickprop": classic(),
    "genetic": genetic(),
    "genetic-step": genetic(activations="step"),
    "genetic-direct": genetic(default(), outputs="direct"),
    "genetic-polished": genetic(polish=True),
}
BITS = np.random.default_rng(0).integers(0, 2, (64, 8, 2))


@pytest.mark.parametrize("pruning", [False, True], ids=["whole", "pruned"])
@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("unit", ["plain", "recurrent"])
def test_every_combination_solves_a_problem_that_needs_its_units(unit, search, pruning):
    recipe = SEARCHES[search]
    if unit == "plain":
        x, y = BITS[:, 0], BITS[:, 0].sum(axis=1) % 2
    else:  # A latch: on from the first step at which both inputs are on.
        recipe, x, y = recurrent(recipe), BITS, np.maximum.accumulate(BITS.all(axis=2), axis=1)
    recipe = pruned(recipe) if pruning else recipe
    fit = jnn.grow(x, y, task="classification", members=1, validation=None, recipe=recipe)
    assert fit.status == "goal"
    assert fit.n_units >= 1
    np.testing.assert_array_equal(fit.predict(x), y)
