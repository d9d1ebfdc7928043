"""Real columns: categories, gaps, heavy tails and times."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.data.examples import Examples
from tests.helpers import assert_same, rmse

FITTERS = {
    "grow": jnn.grow,
    "train": lambda x, y: jnn.train(jnn.MLP((x.shape[1], 4, 1), key=0), x, y),
    "sweep": lambda x, y: jnn.sweep(x, y, hidden=[3, 4], restarts=2),
}


def survey(rows, seed):
    random = np.random.default_rng(seed)
    rock, depth = random.choice(["sand", "shale", "lime"], rows), random.uniform(0, 1, rows)
    lost, hours = random.random(rows) < 0.2, random.uniform(0, 24 * 9, rows)
    size = np.exp(3 * random.normal(size=rows))
    x = {
        "well": [f"well {seed}/{row}" for row in range(rows)],
        "rock": rock,
        "depth": np.where(lost, np.nan, depth),
        "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, "h").round("s"),
        "size": size,
    }
    y = 2 * (rock == "shale") + np.where(lost, 3, depth) + np.sin(hours * np.pi / 12)
    return pd.DataFrame(x), y + np.arcsinh(size / 0.1) / 3


def encoding_of(x, y=None, scale="auto"):
    y = np.arange(len(x)) if y is None else y
    roles = np.ones((1, len(x)), int)
    return Examples.read(x, y).learn_inputs(roles, "regression", scale, False)


def encoded(x, columns=None):
    columns = columns or encoding_of(x)
    return columns.encode(columns.read(x)[0])


@pytest.fixture(scope="module", params=FITTERS)
def fit(request):
    return FITTERS[request.param](*survey(400, 0))


def test_every_kind_of_column_is_learnt_from(fit):
    x, y = survey(300, 1)
    assert rmse(fit.predict(x), y) < 0.12 * y.std()
    effect = jnn.sensitivity(fit, x).set_index("input").effect
    assert effect["well"] == 0
    assert effect["when"] == pytest.approx(0.5**0.5, rel=0.25)  # The deviation of a sine.


def test_the_columns_survive_a_file_that_holds_no_rows_name(fit, tmp_path):
    x, _ = survey(20, 1)
    jnn.save(tmp_path / "model.jnn", fit)
    assert_same(jnn.load(tmp_path / "model.jnn").predict(x), fit.predict(x))
    assert b"well 0/" not in (tmp_path / "model.jnn").read_bytes()


def test_a_row_gets_one_answer_however_it_is_given(fit):
    x, _ = survey(20, 1)
    as_text = x.assign(when=x.when.astype(str), rock=" " + x.rock)
    zoned = x.assign(when=x.when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    polars = pl.DataFrame({name: x[name].tolist() for name in x})
    for form in (x.iloc[:, ::-1], as_text, zoned, polars, x.to_numpy(), x.to_numpy().tolist()):
        np.testing.assert_allclose(fit.predict(form), fit.predict(x), atol=1e-4)
    np.testing.assert_allclose(fit.predict(x[:1]), fit.predict(x)[:1], atol=1e-4)


def test_strange_rows_get_finite_answers_and_are_flagged(fit):
    x = pd.concat([survey(400, 0)[0][:1]] * 6, ignore_index=True)
    x.loc[1, "rock"], x.loc[2, "rock"], x.loc[3, "size"] = "granite", None, np.nan
    x.loc[4, "depth"], x.loc[5, "when"] = -1e300, pd.NaT
    assert np.isfinite(fit.predict(x)).all()
    flagged = fit.outside(x, by_column=True)
    assert np.argwhere(flagged).tolist() == [[1, 1], [2, 1], [3, 4], [4, 2], [5, 3]]
    assert fit.outside(x).tolist() == [False] + [True] * 5


def test_inputs_are_named_for_what_they_hold():
    assert encoding_of(*survey(400, 0)).input_names == [
        *("depth", "when", "size", "when: sine of the day", "when: cosine of the day"),
        *("rock: lime", "rock: sand", "rock: shale", "depth: missing"),
    ]


def test_codes_are_categories_when_typed_so_and_a_gap_does_not_rename_them():
    columns = encoding_of(pd.DataFrame({"code": pd.Categorical([7, 7, 30, 30, 2, 2])}))
    assert columns.input_names == ["code: 2", "code: 30", "code: 7"]
    on = encoded(pd.DataFrame({"code": [7, np.nan, 30]}), columns) > 0
    assert on.tolist() == [[0, 0, 1], [0, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "form",
    [
        lambda v: pd.DataFrame({"a": pd.array(v, "Int64")}),
        lambda v: pd.DataFrame({"a": ["" if n is None else f" {n}" for n in v]}),
        lambda v: pd.DataFrame({"a": pd.to_timedelta(v, "s")}),
        lambda v: pl.DataFrame({"a": v}),
        lambda v: [[n] for n in v],
        lambda v: np.ma.masked_equal([[n or 0] for n in v], 0),
    ],
)
def test_every_form_of_a_gap_is_the_same(form):
    values = [1, 5, None, 2, 9]
    assert_same(encoded(form(values)), encoded(np.array(values, float)[:, None]))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1.5", "2", "n/a", "4"], "'n/a', which is not a number, in column 'a', row 2"),
        (["2024-01-01", "2024-01-02", "2024-13-01", "2024-01-04"], "not a time.*row 2"),
        (["1", "2", "inf", "4"], "infinite value in column 'a', row 2"),
        (["a", "b", "c", "d"], "nothing to learn from"),
    ],
)
def test_a_mistyped_cell_is_named_rather_than_made_a_category(cells, cause):
    with pytest.raises(ValueError, match=cause):
        encoding_of(pd.DataFrame({"a": cells}))


def test_a_tail_is_drawn_in_only_if_it_is_heavy_and_the_target_agrees():
    random = np.random.default_rng(0)
    x = np.c_[np.exp(2 * random.normal(size=(500, 2))), random.normal(size=(500, 2))]
    x[7, 3], y = 1e9, x[:, 0] / 30 + np.log(x[:, 1]) + x[:, 2] + x[:, 3]
    assert encoding_of(x, y).tails.columns.tolist() == [1, 3]
    assert encoding_of(x, y, "standard").tails.columns.tolist() == []


def test_nothing_is_learnt_from_held_out_rows():
    x, y = survey(100, 0)
    other = x.assign(depth=x.depth.where(x.index < 80, 1e6))
    examples = [Examples.read(each, y) for each in (x, other)]
    roles = 1 + 2 * (np.arange(100)[None] >= 80)
    assert_same(*(each.learn_inputs(roles, "regression", "auto", False) for each in examples))


CELLS = st.sampled_from(
    [
        st.floats(-1e100, 1e100) | st.just(np.nan),
        st.sampled_from(["a", "b", "", None]),
        st.booleans() | st.none(),
        st.dates() | st.none(),
    ]
).flatmap(lambda cell: st.lists(cell, min_size=40, max_size=40))


@given(st.lists(CELLS, min_size=1, max_size=3))
def test_any_table_encodes_to_modest_numbers_and_lies_inside_itself(cells):
    x = pd.DataFrame({"first": np.arange(40), **{f"c{j}": c for j, c in enumerate(cells)}})
    assert np.abs(encoded(x)).max() < 7
    columns = encoding_of(x)
    assert len(columns.sources) == len(columns.input_names) == encoded(x).shape[1]
    assert not columns.outside(columns.read(x)[0])[:, columns.measured].any()
