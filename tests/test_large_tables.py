"""Tables of many blocks: the same answers as NumPy gives for the whole, in little memory."""

import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest

import jnn
from jnn.data.examples import Examples

ROWS, WIDTH = 60_000, 32
FORMS = {
    "float64": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "mixed frame": lambda x: pd.DataFrame(x).astype({0: np.float32}),
}


@pytest.fixture(scope="module")
def table():
    # The drift makes the blocks' means differ.
    return np.random.default_rng(0).uniform(size=(ROWS, WIDTH)) + np.linspace(5, 7, ROWS)[:, None]


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_blocks_learn_and_encode_what_the_whole_table_would(table, form):
    x = table.copy()
    x[50_000::7, 3] = np.nan
    x, training = form(x), np.arange(ROWS) % 5 > 0
    whole = np.ascontiguousarray(x, float)
    weight = np.random.default_rng(1).random(ROWS) * (np.arange(ROWS) > 9000)
    examples = Examples.read(x, table[:, 0], weight)

    def encode():
        columns = examples.learn_inputs(training[None] * 1, "regression", "standard", False)
        return columns.encode(examples.x)

    encoded, peak = peak_bytes(encode)
    assert peak < 1.6 * encoded.nbytes
    assert examples.fingerprint == zlib.crc32(whole.data)
    filled = np.where(np.isnan(whole), np.nanmedian(whole[training], axis=0), whole)
    mean = np.average(filled, 0, weight * training)
    deviation = np.average((filled - mean) ** 2, 0, weight * training) ** 0.5
    np.testing.assert_allclose(encoded[:, :WIDTH], (filled - mean) / deviation, 1e-4, 1e-6)
    assert np.array_equal(encoded[:, WIDTH] > 0, np.isnan(whole[:, 3]))


def test_an_infinite_cell_is_named_by_its_row_in_the_whole_table(table):
    x = table.copy()
    x[54_321, 7] = np.inf
    with pytest.raises(ValueError, match="column 7, row 54321"):
        Examples.read(x, table[:, 0])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_predicting_makes_no_copy_of_the_table(table, form):
    y = table @ np.arange(WIDTH)
    fit = jnn.grow(table[::200], y[::200], members=1, max_units=0, validation=None)
    x = form(np.tile(table, (3, 1)))
    fit.predict(x[:ROWS])
    predicted, peak = peak_bytes(lambda: fit.predict(x))
    assert peak < 4 * WIDTH * len(x) / 2
    np.testing.assert_allclose(predicted, np.tile(y, 3), rtol=1e-2)
