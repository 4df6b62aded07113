import datetime
import decimal
import json
import pickle
import unicodedata

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import assert_trees_equal
from tests.tables import CITIES, mixed_table
from vernal.data import Schema

FRAME, _ = mixed_table()
SCHEMA = Schema(FRAME)


def arrays(schema, table):
    (own,) = schema.encode(table).parts.values()
    return own


def column(values, **options):
    """The arrays that a table of this one column becomes."""
    frame = pd.DataFrame({"x": values})
    return arrays(Schema(frame, **options), frame)


def in_polars(frame):
    return pl.from_pandas(frame).with_columns(
        pl.col("size").cast(pl.String).cast(pl.Enum(["small", "medium", "large"]))
    )


SAME_TABLE = {
    "polars": in_polars,
    "pyarrow": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
    "nullable": lambda f: f.convert_dtypes(),
    "arrow dtypes": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object).assign(size=f["size"]),
    "None": lambda f: f.assign(age=f["age"].astype(object).where(f["age"].notna(), None)),
    "NaN in text": lambda f: f.assign(city=f["city"].where(f["city"].notna(), np.nan)),
    "NA in text": lambda f: f.assign(city=f["city"].where(f["city"].notna(), pd.NA)),
    "blank text": lambda f: f.assign(city=f["city"].where(f["city"].notna(), "")),
    "padded text": lambda f: f.assign(shop=" " + f["shop"] + " "),
    "categories": lambda f: f.astype({"city": pd.CategoricalDtype([*CITIES[::-1], "unused"])}),
    "floats for integers": lambda f: f.astype({"count": float}),
    "decimals": lambda f: f.assign(count=[decimal.Decimal(int(n)) for n in f["count"]]),
    "milliseconds": lambda f: f.assign(when=f["when"].dt.as_unit("ms")),
    "another index": lambda f: f.set_axis([f"row {n}" for n in range(len(f))]),
}
SAME_ROWS = SAME_TABLE | {
    "columns reversed": lambda f: f[f.columns[::-1]],
    "extra columns": lambda f: f.assign(notes=[[1]] * len(f), target=np.nan),
    "another zone": lambda f: f.assign(when=f["when"].dt.tz_convert("Asia/Kolkata")),
    "order as text": lambda f: f.astype({"size": str}),
    "another order": lambda f: f.assign(
        size=f["size"].cat.reorder_categories(["large", "small", "medium"])
    ),
    "dates as text": lambda f: f.astype({"when": str}),
    "dates from JSON": lambda f: f.assign(
        when=json.loads(f["when"].to_json(orient="values", date_format="iso", date_unit="us"))
    ),
    "booleans as numbers": lambda f: f.astype({"member": int}),
    "numbers as categories": lambda f: f.astype({"count": "category"}),
    "an array": lambda f: f.to_numpy(),
    "a list of rows": lambda f: f.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_an_untidy_table_gives_the_same_schema(form):
    assert Schema(SAME_TABLE[form](FRAME))._recipes == SCHEMA._recipes


@pytest.mark.parametrize("form", SAME_ROWS)
def test_untidy_rows_give_the_same_arrays(form):
    assert_trees_equal(SCHEMA.encode(SAME_ROWS[form](FRAME)), SCHEMA.encode(FRAME))


def test_the_order_of_the_training_rows_and_a_pickle_change_nothing():
    assert Schema(FRAME[::-1]) == SCHEMA == pickle.loads(pickle.dumps(SCHEMA))


def test_one_row_is_read_as_it_is_among_many():
    for row in range(12):  # Alone, a gap leaves its column without a type.
        alone = pd.DataFrame(FRAME.iloc[[row]].to_dict("records"))
        assert_trees_equal(SCHEMA.encode(alone), SCHEMA.encode(FRAME)[row : row + 1])


def test_the_schema_prints_what_it_makes_of_each_column():
    lines = [line.split(None, 2) for line in repr(SCHEMA).splitlines()[1:]]
    assert [line[0] for line in lines] == list(FRAME)
    kinds = "number number boolean category category ordered duration date"
    assert [line[1] for line in lines] == kinds.split()
    assert lines[7][2] == "trend; periodic features for day, week in Europe/Oslo"


def test_the_schema_prints_pooled_and_missing_categories():
    treatment = repr(Schema(["a", "a", "b", None, None])).splitlines()[1].split(None, 2)[2]
    assert treatment == "2 categories, one-hot; 1 rare category pooled; missing is a category"


def test_a_gap_becomes_the_centre_and_sets_a_flag():
    made = column([1.0, None, 3.0, 8.0])
    assert_allclose(made["numbers"][:, 0], np.array([-3, 0, -1, 4]) / np.std([1, 3, 8]), 1e-4)
    assert made["flags"][:, 0].tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("dtype", [np.int32, np.int64, float])
def test_numbers_are_centred_before_they_are_rounded(dtype):
    steps = np.arange(50)
    made = column((1.7e9 + steps).astype(dtype))["numbers"][:, 0]
    assert_allclose(made, (steps - steps.mean()) / steps.std(), atol=1e-4)


@pytest.mark.parametrize("factor", [1e-200, 1, 1e200])
def test_an_outlier_and_the_unit_leave_the_other_rows_as_they_were(factor):
    tame = np.sin(np.arange(100.0))
    made = column(factor * np.append(tame, 1e60))["numbers"][:, 0]
    assert_allclose(made[:-1], (tame - tame.mean()) / tame.std(), atol=1e-3)
    assert np.isfinite(made[-1])


def test_rare_and_unseen_levels_are_pooled():
    frame = pd.DataFrame({"x": ["a"] * 100 + ["b"] * 3 + ["rare"] * 2})
    made = arrays(Schema(frame), pd.DataFrame({"x": ["a", "b", "rare", "new"]}))
    assert made["flags"].tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]


def test_thousands_of_levels_take_one_integer_a_row():
    made = column([f"user {n % 5000:04}" for n in range(15_000)])
    assert made.keys() == {"codes"}
    assert_array_equal(made["codes"][:, 0], 1 + np.arange(15_000) % 5000)


def test_a_letter_is_the_same_however_it_is_composed():
    composed, apart = (unicodedata.normalize(form, "Malmö") for form in ("NFC", "NFD"))
    assert (
        column([composed, apart, "Lund", "Lund"])["flags"].tolist() == [[0, 1]] * 2 + [[1, 0]] * 2
    )


def test_ordered_categories_become_their_ranks():
    ranks = np.array([2, 0, 1, 1])
    made = column(pd.cut(10 * ranks + 5, [0, 10, 20, 30]))["numbers"][:, 0]
    assert_allclose(made, (ranks - 1) / ranks.std(), atol=1e-4)


def test_integers_are_categories_if_their_dtype_or_the_caller_says_so():
    codes = [10, 30, 20] * 2
    expected = np.eye(3)[[0, 2, 1] * 2]
    for made in (
        column(pd.Categorical(codes)),
        column(codes, categorical=["x"]),
        column(codes, categorical="x"),
        column(codes, categorical=[0]),
        column([str(code) for code in codes], categorical=["x"]),
    ):
        assert_array_equal(made["flags"], expected)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Oslo", "-03:30"])
def test_cycles_follow_the_clock_of_the_training_zone_across_a_change_of_time(zone):
    when = pd.Series(pd.date_range("2024-03-20", periods=100, freq="317min", tz=zone))
    day = (when.dt.hour + when.dt.minute / 60) / 24
    week = (when.dt.day_of_week + day) / 7
    expected = [wave(2 * np.pi * phase) for phase in (day, week) for wave in (np.sin, np.cos)]
    assert_allclose(column(when)["flags"].T, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("frequency", "cycles"),
    [("D", ("week", "year")), ("W", ("year",)), ("ME", ("year",)), ("YS", ())],
)
def test_dates_get_only_the_cycles_that_they_show(frequency, cycles):
    dates = pd.date_range("1950-01-01", periods=50 if frequency == "YS" else 500, freq=frequency)
    for values in (dates, dates.date, dates.to_period("D")):
        assert Schema(pd.DataFrame({"x": values}))._recipes[0].cycles == cycles
    assert_trees_equal(
        *(Schema(t).encode(t) for t in (dates.to_series(), pl.Series(dates.date.tolist())))
    )


def test_times_of_day_are_durations():
    times = [datetime.time(hour, 30) for hour in (1, 5, 20)]
    assert_trees_equal(column(times), column(pd.to_timedelta([1.5, 5.5, 20.5], unit="h")))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "2", "-3e2"] * 10, "numbers as text.*to_numeric.*categorical=\\['x'\\]"),
        (["1,5", "2,25", "1.000,5"] * 10, "numbers as text"),
        (["$1,200", "$13.50", "45%"] * 10, "numbers as text"),
        ([*map(str, range(25)), *["n/a"] * 30], "numbers as text.*beside 'n/a'"),
        ([*np.arange(30.0), "?"], "numbers as text.*beside '\\?'"),
        (["2024-03-01", "2024-31-03"] * 10, "dates as text.*to_datetime"),
        (["2024-03-01"] * 20 + ["unknown"], "dates as text.*beside 'unknown'"),
        (["2024-03-01T10:15", "2024-03-01T10:15Z"], "with and without a time zone"),
        (["20240301", "20240302"] * 10, "numbers as text"),
        (["01/02/2024", "31.12.2023", "3 Mar 2024", "March 3, 2024"] * 5, "dates as text"),
        ([1.0, np.inf], "inf .* row 1"),
        ([[1], [2]], "lists"),
        ([1j, 2j], "complex"),
    ],
)
def test_an_ambiguous_column_is_refused_by_name(values, message):
    with pytest.raises((ValueError, TypeError), match=f"'x'.*{message}"):
        column(values)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M",
        " %Y-%m-%dT%H:%M:%S.%f",
        "%Y-%m-%dT%H:%MZ",
        "%Y-%m-%d %H:%M-05:00",
    ],
)
def test_iso_dates_as_text_are_read_as_pandas_parses_them(table, form):
    text = [*pd.date_range("2023-01-01", periods=60, freq="247h7min").strftime(form), None]
    given, parsed = table({"x": text}), pd.DataFrame({"x": pd.to_datetime(text, format="ISO8601")})
    assert Schema(given) == Schema(parsed)
    assert_trees_equal(Schema(given).encode(given), Schema(parsed).encode(parsed))


def test_iso_dates_that_are_declared_categorical_stay_categories():
    text = ["2024-03-01", "2024-03-02", "2024-04-07"] * 10
    for made in (column(text, categorical=["x"]), column(pd.Categorical(text))):
        assert made["flags"].tolist() == np.eye(3).tolist() * 10


@pytest.mark.parametrize("values", [["1", "2", "3", "4+"], ["A1", "B2"], ["1-2", "3-5"], ["May"]])
def test_levels_that_only_hold_digits_or_a_month_are_categories(values):
    assert column(values * 10)["flags"].shape[1] == len(values)


@pytest.mark.parametrize(
    ("values", "message"),
    [([f"row {n}" for n in range(200)], "identifier"), (np.nan, "empty"), (None, "empty")],
)
def test_a_useless_column_is_left_out_with_a_warning(values, message):
    with pytest.warns(UserWarning, match=f"'useless'.*{message}.*left out"):
        schema = Schema(FRAME.assign(useless=values))
    assert_trees_equal(arrays(schema, FRAME), arrays(SCHEMA, FRAME))


@pytest.mark.parametrize("name", ["id", "customer_id", "OrderID", "Unnamed: 0"])
def test_a_numbered_identifier_gets_a_warning(name):
    with pytest.warns(UserWarning, match=f"'{name}' looks like an identifier"):
        Schema(FRAME.assign(**{name: np.arange(200)}))
    assert Schema(FRAME.assign(paid=np.arange(200))).columns[-1] == "paid"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="city"), r"missing \['city'\]"),
        (lambda f: pd.concat([f, f["age"]], axis=1), "several columns named 'age'"),
        (lambda f: f.astype({"count": str}), "'count' held numbers.*now holds text"),
        (lambda f: f.assign(city=1), "'city' held text.*now holds numbers"),
        (lambda f: f.assign(member=2), "'member' held booleans"),
        (lambda f: f.assign(wait=1.0), "'wait' held durations"),
        (lambda f: f.assign(when=f["when"].dt.strftime("%d/%m/%Y")), "'when' held dates"),
        (lambda f: f.assign(when="2024-03-01 10:15"), "'when' had a time zone"),
        (lambda f: f.to_dict("records"), r"list of dicts.*DataFrame\(rows\)"),
        (lambda f: f.to_dict("list"), r"not a dict.*DataFrame\(columns\)"),
        (lambda f: f.assign(when=f["when"].dt.tz_localize(None)), "'when' had a time zone"),
        (lambda f: f.assign(size="huge"), "'size' holds 'huge'"),
        (lambda f: f.assign(age=-np.inf), "'age' holds -inf"),
        (lambda f: f.to_numpy()[:, 1:], "7 columns.*had 8"),
        (lambda f: f[:0], "no rows"),
        (lambda f: pl.from_pandas(f).lazy(), "collect"),
        (lambda f: Schema(f[["age"]]).encode(f), "another schema"),
    ],
)
def test_rows_that_cannot_be_read_as_in_training_are_refused(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SCHEMA.encode(change(FRAME))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(shop=f["shop"].str.upper()), "'shop' are mostly unseen.*'SHOP"),
        (lambda f: f.assign(count=f["count"].where(f.index != 3)), "'count' has a missing.*row 3"),
        (lambda f: f.assign(shop=f["shop"].where(f.index != 3)), "'shop' has a missing.*row 3"),
        (lambda f: f.assign(when=f["when"].where(f.index != 3)), "'when' has a missing.*row 3"),
    ],
)
def test_what_training_never_saw_gets_a_warning(change, message):
    with pytest.warns(UserWarning, match=message):
        assert all(np.isfinite(x).all() for x in jax.tree.leaves(SCHEMA.encode(change(FRAME))))


def test_options_must_name_columns():
    for options in ({"categorical": ["town"]}, {"exposure": "town"}):
        with pytest.raises(ValueError, match="names 'town', but the columns are"):
            Schema(FRAME, **options)


@pytest.mark.parametrize("value", [0.0, -1.0, np.nan, np.inf])
def test_an_exposure_must_be_positive(value):
    with pytest.raises(ValueError, match=f"exposure 'x' is {value} in row 1"):
        column([1.0, value], exposure="x")


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_codes_too_long_for_a_float_stay_apart(table):
    frame = table({"x": 10**18 + np.arange(30) % 3})
    made = arrays(Schema(frame, categorical=["x"]), frame)
    assert made["flags"].tolist() == np.eye(3).tolist() * 10


@pytest.mark.parametrize("is_ordered", [False, True])
def test_categories_that_pandas_keeps_in_arrow_are_categories(is_ordered):
    frame = pd.DataFrame({"x": pd.Categorical(["b", "a", None] * 9, ["b", "a"], is_ordered)})
    in_arrow = pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)
    assert_trees_equal(Schema(in_arrow).encode(in_arrow), Schema(frame).encode(frame))


def test_a_number_among_text_is_the_level_that_it_spells():
    text, mixed = (
        pd.DataFrame({"x": x}) for x in (["1", "1", "2", "x"] * 5, [1, "1", 2.0, "x"] * 5)
    )
    assert_trees_equal(Schema(mixed).encode(text), Schema(text).encode(mixed))


def test_numbered_columns_do_not_stand_in_for_each_other():
    frame = pd.DataFrame(np.eye(3))
    with pytest.raises(ValueError, match=r"missing \[0\]"):
        Schema(frame[[0, 1]]).encode(frame[[1, 2]])


def test_dates_in_a_zone_of_dateutil_are_read_at_prediction_and_explained_in_training():
    other = FRAME.assign(when=FRAME["when"].dt.tz_convert("dateutil/Asia/Tokyo"))
    assert_trees_equal(Schema(FRAME).encode(other), Schema(FRAME).encode(FRAME))
    with pytest.raises(ValueError, match=r"'when'.*tz_convert"):
        Schema(other)
