import gc

import equinox as eqx
import jax
import numpy as np
import optax
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vernal as vn
from tests.support import assert_trees_equal, regression_data
from vernal import distributions as dist
from vernal import nn
from vernal.data import columns

X, Y = regression_data()
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
SWAPPED = FRAME[["b", "a", "c"]]
SGD = optax.sgd(0.01)


def fit(model, data, **options):
    options = {"validation": None, "optimizer": SGD, "steps": 2} | options
    return vn.fit(model, data, key=jax.random.key(1), progress=False, **options)


def head(key):
    return nn.Head(dist.Normal, 3, key=key)


@pytest.fixture(scope="module")
def regressor():
    return nn.Regressor(FRAME, Y, key=jax.random.key(0), width=4, depth=1)


@pytest.fixture(scope="module")
def run():
    return fit(vn.Ensemble(head, 2, key=jax.random.key(0)), (FRAME, Y))


@pytest.mark.parametrize(
    ("frame", "fault"),
    [
        (SWAPPED, r"their order is \['b', 'a', 'c'\]"),
        (FRAME[["a", "b"]], r"missing \['c'\]"),
        (FRAME.assign(target=Y), r"extra \['target'\]"),
        (FRAME.rename(columns={"a": "A"}), r"missing \['a'\], extra \['A'\]"),
    ],
)
def test_other_columns_are_refused_with_the_fault_and_the_fix(regressor, run, frame, fault):
    for model in (regressor, run.model) if "missing" in fault else (run.model,):
        for use in (vn.predict, vn.apply, lambda m, x: fit(m, (x, Y))):
            with pytest.raises(ValueError, match=fault + r".*frame\[\['a', 'b', 'c'\]\]"):
                use(model, frame)


def test_the_same_columns_or_a_plain_array_are_accepted(run):
    np.testing.assert_array_equal(
        vn.predict(run.model, FRAME).components.loc, vn.predict(run.model, X).components.loc
    )


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_ready_made_network_matches_columns_by_name(regressor, library):
    untidy = library(SWAPPED.assign(note="extra"))
    assert_trees_equal(vn.predict(regressor, untidy), vn.predict(regressor, X))
    assert_trees_equal(fit(regressor, (untidy, Y)).model, fit(regressor, (X, Y)).model)


def test_a_pyarrow_table_with_swapped_columns_is_refused_by_a_module_of_ones_own(run):
    with pytest.raises(ValueError, match="their order"):
        vn.predict(run.model, pa.Table.from_pandas(SWAPPED))


def test_a_ready_made_network_keeps_its_columns_through_any_transform(regressor):
    for model in (
        jax.tree.map(lambda leaf: leaf, regressor),
        vn.filter_jit(lambda m: m)(regressor),
    ):
        assert_trees_equal(vn.predict(model, SWAPPED), vn.predict(model, X))


def test_an_ensemble_of_ready_made_networks_checks_columns(key):
    ensemble = vn.Ensemble(lambda k: nn.Classifier(FRAME, 2, key=k, depth=1), 2, key=key)
    assert_trees_equal(vn.predict(ensemble, SWAPPED), vn.predict(ensemble, X))


def test_one_row_of_a_frame_is_checked_too(regressor):
    assert_trees_equal(regressor(SWAPPED.iloc[0]), regressor(X[0]))
    with pytest.raises(TypeError, match=r"iloc\[\[0\]\]"):
        vn.predict(regressor, FRAME.iloc[0])


@pytest.mark.parametrize(
    "derive",
    [
        lambda run: run.train_state.model,
        lambda run: eqx.nn.inference_mode(run.model),
        lambda run: vn.combine(*vn.partition(run.model)),
        lambda run: run.model[1],
        lambda run: run.model[:1],
        lambda run: fit(run.model, (X, Y)).model,
    ],
)
def test_the_columns_of_any_module_follow_its_trained_weights(run, derive):
    with pytest.raises(ValueError, match="their order"):
        vn.predict(derive(run), SWAPPED)


def test_nothing_is_remembered_of_a_model_that_is_gone(run):
    gc.collect()
    before = len(columns._trained_on)
    member = run.model[0]
    assert len(columns._trained_on) == before + 1
    del member
    gc.collect()
    assert len(columns._trained_on) == before


def test_validation_data_must_have_the_same_columns(key):
    with pytest.raises(ValueError, match="columns of validation differ"):
        fit(head(key), (FRAME, Y), validation=(SWAPPED, Y))


def test_frames_that_only_the_objective_reads_are_not_expected_at_prediction(regressor):
    def objective(model, batch, key):
        return vn.objectives.nll(model, (batch["x"], batch["labels"][:, 0]), key)

    data = {"x": FRAME, "labels": pd.DataFrame({"y": Y})}
    model = fit(regressor, data, objective=objective).model
    assert vn.predict(model, FRAME).batch_shape == (40,)
    assert_trees_equal(fit(regressor, data | {"x": SWAPPED}, objective=objective).model, model)


def test_two_frames_must_not_change_places():
    with pytest.raises(ValueError, match=r"missing \['a'\], extra \['b'\]"):
        columns.check_columns((("a",), ("b",)), (("b",), ("a",)), "xs")


def test_the_fix_works_for_integer_column_names(key):
    model = nn.Classifier(pd.DataFrame(X), 2, key=key, width=4, depth=1)
    with pytest.raises(ValueError, match=r"frame\[\[0, 1, 2\]\]"):
        vn.predict(model, pd.DataFrame(X)[[2, 1]])


TARGETS = pd.DataFrame({"small": X[:, 1], "large": 3 * X[:, 0]})
TARGETS_SWAPPED = TARGETS[["large", "small"]]


def vector_head(key):
    return nn.Head(dist.Normal, 3, event_size=2, key=key)


def test_targets_are_matched_by_name_in_fit(key):
    ready = nn.Regressor(X, TARGETS, key=key, width=4, depth=1)
    for model in (ready, fit(vector_head(key), (X, TARGETS)).model):
        tidy, untidy = (fit(model, (X, y)).model for y in (TARGETS, TARGETS_SWAPPED))
        assert_trees_equal(untidy, tidy)
    tidy, untidy = (
        fit(vector_head(key), (X, TARGETS), validation=(X, y)).history["validation_loss"]
        for y in (TARGETS, TARGETS_SWAPPED)
    )
    assert untidy == tidy
    with pytest.raises(ValueError, match=r"missing \['small'\]"):
        fit(ready, (X, TARGETS_SWAPPED.rename(columns={"small": "other"})))


@pytest.mark.parametrize("score", [vn.metrics.nll, vn.metrics.rmse, vn.metrics.evaluate])
def test_targets_are_matched_by_name_in_a_score(score, key):
    pred = vn.predict(nn.Regressor(X, TARGETS, key=key, family=dist.Normal, width=4, depth=1), X)
    assert score(pred, TARGETS_SWAPPED) == score(pred, TARGETS.to_numpy())


def test_a_like_need_not_know_the_names_of_the_targets(key, tmp_path):
    vn.save(tmp_path / "model", model := nn.Regressor(X, TARGETS, key=key, width=4, depth=1))
    like = nn.Regressor(X, TARGETS.to_numpy(), key=key, width=4, depth=1)
    assert vn.load(tmp_path / "model", like).y_scale.tolist() == model.y_scale.tolist()
