"""Input checks, scaling and splits."""

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.model_selection import KFold, LeaveOneGroupOut

import jnn
from jnn.data.examples import Examples
from jnn.data.padding import bucket
from jnn.data.scaling import Scaler

X, Y = np.arange(20.0).reshape(10, 2), np.arange(10.0)


def spoilt(array, index, value):
    array = array.astype(float if isinstance(value, float) else object)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": Y[:9]}, r"x has 10 rows, but y has shape \(9,\)"),
        ({"y": None}, r"x has 10 rows, but y has shape \(\)"),
        ({"x": X[:0], "y": Y[:0]}, "x is empty"),
        ({"x": X[:, :0]}, r"shape \(10, 0\)"),
        ({"y": X[:, :0]}, "Each target must be"),
        ({"x": Y}, r"reshape\(-1, 1\)"),
        ({"x": [[1, 2], [3]], "y": [1, 2]}, "rows of x differ in length"),
        ({"x": spoilt(X, (3, 1), np.inf)}, "infinite value in column 1, row 3"),
        ({"x": pd.DataFrame({"a": Y, "b": spoilt(Y, 4, "2 g")})}, "'2 g'.* column 'b', row 4"),
        ({"x": X + 1j}, "real numbers"),
        ({"x": scipy.sparse.csr_array(X)}, "sparse"),
        ({"x": X * 1e30, "scale": None}, "need scaling"),
        ({"y": spoilt(Y, 7, np.nan)}, r"y has a missing value \(NaN\) in row 7"),
        ({"y": spoilt(Y, 7, -np.inf)}, "y has an infinite value in row 7"),
        ({"y": spoilt(Y, 7, "7,5")}, "'7,5', which is not a number, in row 7"),
        ({"y": ["a"] * 10}, "only one class, 'a'"),
        ({"y": ["a"] * 9 + [None]}, "missing or infinite label in row 9"),
        ({"y": spoilt(Y, 2, "a"), "task": "classification"}, "mixes text and numbers"),
        ({"y": Y > 8, "sample_weight": Y < 9}, "only one class among"),
        ({"x": np.eye(30), "y": np.arange(30) / 7, "task": "classification"}, "measurements"),
        ({"log_target": True}, "log_target needs y above 0, but row 0"),
        ({"y": Y > 4, "log_target": True}, "log_target is for regression"),
        ({"sample_weight": Y - 1}, "negative in row 0"),
        ({"sample_weight": 0 * Y}, "zero everywhere"),
        ({"sample_weight": Y[:3]}, "sample_weight has shape"),
        ({"task": "ranking"}, "task must be one of"),
        ({"members": 0}, "members must be"),
        ({"max_units": -1}, "max_units must be"),
        ({"max_units": 10**6}, "max_units can be at most 5,000"),
        ({"goal": -1}, "goal must be"),
        ({"goal": jax.device_put(np.nan)}, "goal must be"),
        ({"key": "seven"}, "key must be"),
        ({"key": -1}, "key must be"),
        ({"scale": "log"}, "scale must be"),
        ({"recipe": jnn.cascade.classic}, "recipe must be a Recipe"),
        ({"start": "model.jnn"}, "start must be a Fit"),
        ({"validation": 1.5}, "validation must be"),
        ({"validation": (X, Y)}, "jnn.Split"),
        ({"x": X[:1], "y": Y[:1]}, "at least 2 rows"),
        ({"groups": np.zeros(10)}, "at least 2 groups"),
        ({"validation": jnn.Split([])}, "no validation rows"),
        ({"validation": jnn.Split(np.arange(10))}, "no training rows"),
        ({"validation": jnn.Split([10])}, "do not fit x"),
        ({"validation": jnn.Split([1], test=[1])}, "Row 1 is in the test rows and in another"),
        # Settings that would otherwise be ignored.
        ({"validation": None, "patience": 3}, "patience"),
        ({"validation": None, "groups": Y}, "groups"),
        ({"validation": jnn.Split(by="block"), "groups": Y}, "would ignore groups"),
        ({"validation": KFold(2), "groups": Y // 4}, "group"),
        ({"mask": Y > 2}, "mask"),
        ({"output": "sequence"}, "output"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_bad_input_is_named_before_anything_compiles(change, cause, compiles):
    with pytest.raises(ValueError, match=cause):
        jnn.grow(**{"x": X, "y": Y, **change})
    assert not compiles


def test_standard_scaling_is_matlabs_mapstd():
    values = np.array([[1.0], [2], [4]])
    scaled = Scaler.learn(values).apply(values)
    np.testing.assert_allclose(scaled[:, 0], [-0.8729, -0.2182, 1.0911], atol=5e-5)


@given(
    arrays(float, (6, 2), elements=st.floats(-1e300, 1e300)), st.sampled_from(["standard", "range"])
)
def test_scaling_is_bounded_and_inverts(values, scale):
    scaler = Scaler.learn(values, scale)
    scaled = scaler.apply(values)
    assert np.abs(scaled).max() <= (1.5 if scale == "range" else 3)
    assert (np.abs(scaler.invert(scaled) - values) <= 1e-14 * np.abs(values).max(0) + 1e-300).all()


def test_rounding_errors_are_not_scaled_up_into_a_signal():
    values = np.array([[0.3], [0.1 + 0.2], [0.3]])
    assert np.abs(Scaler.learn(values).apply(values)).max() < 1e-15


@given(st.integers(1, 10**7))
def test_buckets_waste_little(size):
    assert size <= bucket(size) <= 1.125 * size + 16


def roles_for(split, rows, members=1, y=None, groups=None, task="regression", seed=0):
    y = np.arange(rows) if y is None else y
    return Examples.read(np.zeros((rows, 1)), y, groups=groups).roles(split, members, seed, task)


@given(st.integers(5, 300), st.integers(0, 99))
def test_five_members_hold_out_each_row_once(rows, seed):
    held_out = roles_for(jnn.Split(0.2), rows, 10, seed=seed) == 2
    assert (held_out[:5].sum(axis=0) == 1).all()
    assert (held_out[5:].sum(axis=0) == 1).all()
    assert np.ptp(held_out.sum(axis=1)) <= 1


def test_shares_are_of_all_rows_and_test_rows_are_the_same_for_all():
    roles = roles_for(jnn.Split(0.15, 0.15), 200, 3)
    assert [np.bincount(member).tolist() for member in roles] == [[0, 140, 30, 30]] * 3
    assert ((roles == 3) == (roles[0] == 3)).all()


@given(st.integers(0, 99))
def test_classes_are_spread_over_the_folds(seed):
    y = np.repeat(["common", "rare"], [95, 5])
    held_out = roles_for(jnn.Split(0.2), 100, 5, y, task="classification", seed=seed) == 2
    assert held_out[:, 95:].sum(axis=1).tolist() == [1] * 5


@given(st.integers(0, 99))
def test_a_group_is_never_divided(seed):
    groups = np.random.default_rng(seed).integers(0, 12, 80)
    for roles in roles_for(jnn.Split(0.2, 0.1), 80, 6, groups=groups, seed=seed):
        assert set(roles) == {1, 2, 3}
        assert all(len(set(roles[groups == group])) == 1 for group in groups)


def test_blocks_explicit_rows_and_splitters():
    assert roles_for(jnn.Split(0.2, 0.1, by="block"), 10).tolist() == [[1] * 7 + [2, 2, 3]]
    explicit = jnn.Split([0], test=np.arange(5) == 4, training=[1, 2])
    assert roles_for(explicit, 5).tolist() == [[2, 1, 1, 0, 3]]
    by_group = roles_for(LeaveOneGroupOut(), 4, None, groups=["a", "b", "a", "c"])
    assert by_group.tolist() == [[2, 1, 2, 1], [1, 2, 1, 1], [1, 1, 1, 2]]
