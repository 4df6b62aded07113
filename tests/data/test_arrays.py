import decimal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from vernal.data.arrays import as_dataset

TABLE = np.array([[0.1, 1], [2.5, 0], [-3, 1]])


def frame(**columns):
    return pd.DataFrame({"a": TABLE[:, 0], **columns})


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.astype(np.float32),
        TABLE.astype(object),
        np.asfortranarray(TABLE),
        np.ma.masked_invalid(TABLE),
        TABLE.tolist(),
        list(TABLE),
        list(map(tuple, TABLE)),
        jnp.asarray(TABLE),
        pd.DataFrame(TABLE, columns=["same", "same"], index=[7, 3, 5]),
        frame(b=[1, 0, 1]),
        frame(b=[True, False, True]),
        frame(b=[1, 0, 1]).convert_dtypes(),
        frame(b=pd.array([True, False, True], "boolean")),
        frame(b=pd.Categorical([1, 0, 1])),
        frame(b=[decimal.Decimal(n) for n in (1, 0, 1)]),
    ],
)
def test_every_form_of_a_table_gives_the_same_float32_array(table):
    assert_array_equal(as_dataset(table, "x"), TABLE.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        [2, 0, 2**24 + 1],
        (2, 0, 2**24 + 1),
        np.array([2, 0, 2**24 + 1]),
        pd.Series([2, 0, 2**24 + 1]),
        pd.Series([2, 0, 2**24 + 1], dtype="Int64"),
        pd.Series([2, 0, 2**24 + 1], dtype=object),
        pd.Series([2, 0, 2**24 + 1], dtype="category"),
    ],
)
def test_integers_stay_integers(labels):
    assert_array_equal(as_dataset(labels, "y"), np.int32([2, 0, 2**24 + 1]), strict=True)


def test_x64_keeps_every_bit(x64):
    x, y = as_dataset((frame(b=[1, 0, 1]), [2**40, 0, 1]), "data")
    assert_array_equal(x, TABLE, strict=True)
    assert y.tolist() == [2**40, 0, 1]


def test_keys_pass_through(key):
    keys = jax.random.split(key, 3)
    assert as_dataset(keys, "x") is keys


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, jnp.asarray, pd.DataFrame, np.float16]
)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "-inf")])
def test_non_finite_values_are_refused_by_row_and_column(form, value, word):
    table = TABLE.copy()
    table[2, 1] = value
    with pytest.raises(ValueError, match=rf"data\['x'\] holds {word} .* row 2, column 1"):
        as_dataset({"x": form(table)}, "data")


@pytest.mark.parametrize(
    "column",
    [
        [1, None, 1],
        np.ma.array([1, 0, 1], mask=[False, True, False]),
        pd.Series([1, None, 1], dtype="Int64"),
        pd.Series([1, None, 1], dtype="Float64"),
        pd.Series([True, None, True], dtype="boolean"),
        pd.Series([1, None, 1], dtype="category"),
    ],
)
def test_every_spelling_of_a_missing_value_is_refused(column):
    with pytest.raises(ValueError, match=r"missing value\) in row 1;"):
        as_dataset(column, "y")
    with pytest.raises(ValueError, match=r"missing value\) in row 1, column 1 \('b'\)"):
        as_dataset(frame(b=column), "x")


def test_a_shuffled_frame_gives_its_index_beside_the_position():
    shuffled = frame(b=[0, 1, np.nan]).iloc[[2, 0, 1]]
    with pytest.raises(ValueError, match=r"row 0 \(index 2\), column 1 \('b'\)"):
        as_dataset(shuffled, "x")
    with pytest.raises(ValueError, match=r"row 0 \(index 2\);"):
        as_dataset(shuffled["b"], "y")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (frame(city=["Oslo", "Rome", "Bern"]), "column 'city', holds text.*'Oslo'"),
        (frame(city=pd.Categorical(["Oslo", "Rome", "Bern"])), "column 'city', holds text"),
        (frame(age=["31", "?", "5"]), r"column 'age', holds text.*'\?' in row 1"),
        ([[1.0, 2.0], [3.0, "x"]], "text.*'x' in row 1, column 1"),
        (np.array(["1", "2"]), "holds text"),
        (pd.Series(["yes", "no"]), "holds text"),
        (frame(day=pd.date_range("2020", periods=3)), "column 'day', holds dates"),
        (scipy.sparse.eye(3), "sparse"),
        (np.zeros(3, [("a", float)]), "structured array"),
        (iter([TABLE]), "one iterable"),
        ({1.0, 2.0}, "is a set, not an array"),
    ],
)
def test_what_is_not_numbers_is_refused(data, message):
    with pytest.raises(TypeError, match=message):
        as_dataset(data, "x")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((TABLE, [1, 2]), r"unequal lengths: data\[0\] has 3, data\[1\] has 2"),
        ([[1, 2], [3]], "rows of data have unequal lengths"),
        (([], []), "no rows"),
        (frame().iloc[:0], "no rows"),
        ((), "no rows"),
        (frame()[[]], "no columns"),
        ((TABLE, 1.0), r"data\[1\] is a single number"),
        ([1.0, 1e300], r"1e\+300 in row 1, which is too large for float32"),
        ([1, 2**31], "2147483648 in row 1, which is too large for int32"),
    ],
)
def test_misshapen_or_oversized_data_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        as_dataset(data, "data")
