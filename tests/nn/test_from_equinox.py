import equinox as eqx
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import assert_trees_close, regression_data
from vernal import distributions as dist
from vernal import nn

X, Y = regression_data()


class Written(eqx.Module):
    """A model that knows nothing of Vernal's calling convention."""

    norm: eqx.nn.BatchNorm
    dropout: eqx.nn.Dropout
    linear: eqx.nn.Linear

    def __init__(self, key, axis_name=vn.BATCH_AXIS):
        self.norm = eqx.nn.BatchNorm(3, axis_name, mode="batch")
        self.dropout = eqx.nn.Dropout(0.1)
        self.linear = eqx.nn.Linear(3, "scalar", key=key)

    def __call__(self, x, state, *, key=None):
        x, state = self.norm(x, state)
        return dist.Normal(self.linear(self.dropout(x, key=key)), 1.0), state


def adapted(key, **options):
    return nn.FromEquinox(*eqx.nn.make_with_state(Written)(key, **options))


def test_it_computes_what_equinox_does(key):
    model, state = eqx.nn.make_with_state(Written)(key)
    wrapped = nn.FromEquinox(model, state)
    each = jax.vmap(
        lambda x, k: model(x, state, key=k), out_axes=(0, None), axis_name=vn.BATCH_AXIS
    )
    expected, new_state = jax.jit(each)(X, jax.random.split(key, len(X)))
    actual, updated = vn.filter_jit(vn.apply)(wrapped, X, key)
    assert_allclose(actual.loc, expected.loc, atol=1e-6)
    assert_trees_close(updated.state, new_state)


def test_the_same_module_can_be_called_twice(key):
    model = eqx.nn.inference_mode(adapted(key))
    assert_array_equal(model(X[0])[0].loc, model(X[0])[0].loc)


def test_statistics_are_not_parameters(key):
    model = Written(key)
    params = vn.partition(nn.FromEquinox(model, eqx.nn.State(model)))[0]
    assert [leaf.shape for leaf in jax.tree.leaves(params)] == [(3,), (3,), (1, 3), (1,)]


@pytest.mark.exhaustive
def test_an_ensemble_of_them_trains_and_predicts_with_its_statistics(key):
    ensemble = vn.Ensemble(adapted, 2, key=key)
    x = 10 + 5 * X
    run = vn.fit(ensemble, (x, Y), key=key, optimizer=optax.sgd(0.1), steps=200, progress=False)
    error = vn.predict(run.model, x).mean() - Y
    assert np.sqrt(np.mean(error**2)) < 0.25 * Y.std()


def test_misuse_is_explained(key):
    with pytest.raises(TypeError, match="make_with_state"):
        nn.FromEquinox(Written(key), None)
    with pytest.raises(TypeError, match="did not return its state"):
        nn.FromEquinox(lambda x, state: x, eqx.nn.State(None))(X[0])
    with pytest.raises(NameError, match=r"vn\.BATCH_AXIS"):
        vn.apply(adapted(key, axis_name="rows"), X, key)
