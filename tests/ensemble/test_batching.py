import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import Counter, Net, assert_trees_equal, compilations
from vernal import distributions as dist

XS = np.arange(30.0).reshape(10, 3)


class LastInput(vn.Module):
    calls: jax.Array = vn.state_field(default=0)
    last: jax.Array = vn.state_field(default=0.0)
    reduce: bool = False

    def __call__(self, x):
        last = jax.lax.pmean(x, vn.BATCH_AXIS) if self.reduce else x
        return x, self.replace(calls=self.calls + 1, last=last)


class Forgetful(Counter):
    def __call__(self, x):
        return x


def test_each_row_gets_its_own_dropout_mask(key):
    ys, _ = vn.apply(eqx.nn.Dropout(0.5), np.ones((3, 64)), key)
    assert len(np.unique(ys, axis=0)) == 3


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_row_i_takes_the_ith_split_of_the_key(make_key):
    def noise(x, *, key):
        return jax.random.bits(key)

    expected = [jax.random.bits(k) for k in jax.random.split(make_key(3), 10)]
    assert_array_equal(vn.apply(noise, XS, make_key(3))[0], expected)
    assert_array_equal(vn.predict(noise, XS, make_key(3), batch_size=4), expected)


def test_a_key_goes_only_to_modules_that_take_one_and_state_stays_unbatched(key):
    ys, counter = vn.apply(Counter(), XS, key)
    assert_array_equal(ys, 2 * XS)
    assert counter.calls.tolist() == 1


def test_state_must_be_reduced_over_the_batch():
    assert vn.apply(LastInput(reduce=True), [1.0, 2.0, 6.0])[1].last == 3
    with pytest.raises(ValueError, match=r"model\.last differs from row to row"):
        vn.apply(LastInput(), [1.0, 2.0, 6.0])


@pytest.mark.parametrize("run", [vn.apply, vn.predict])
def test_a_model_that_forgets_its_new_self_is_an_error(run):
    with pytest.raises(TypeError, match="new_self"):
        run(Forgetful(), XS)


@pytest.mark.parametrize("run", [lambda *args: vn.apply(*args)[0], vn.predict])
def test_inputs_may_be_any_tables_in_tuples_and_dicts(run):
    xs = {"a": pd.DataFrame(XS), "b": (XS.tolist(), pd.Series(range(10)))}
    ys = run(lambda x: x["a"] + x["b"][0] * x["b"][1], xs)
    assert_array_equal(ys, XS + XS * np.arange(10)[:, None])


@pytest.mark.parametrize("run", [vn.apply, vn.predict])
def test_integers_too_large_for_jax_do_not_wrap_round(run):
    with pytest.raises(ValueError, match="1099511627781 in row 1, which is too large for int32"):
        run(jnp.sin, np.array([0, 2**40 + 5]))


def test_predict_is_apply_in_inference_mode(key):
    net = Net(key=key)
    norm = net.norm.replace(running_mean=jnp.full(8, 2.0), running_var=jnp.full(8, 90.0))
    net = net.replace(norm=norm)
    hidden = np.tanh((XS @ np.asarray(net.linear.weight).T - 2) / np.sqrt(90 + 1e-5))
    expected = hidden @ np.asarray(net.head.linear.weight[0]) + float(net.head.linear.bias[0])
    assert_allclose(vn.predict(net, XS).loc, expected, atol=1e-5)
    assert_allclose(vn.apply(eqx.nn.inference_mode(net), XS)[0].loc, expected, atol=1e-5)


def partly_constant(x):
    return dist.Normal(x, 2.0), "label"


@pytest.mark.parametrize("batch_size", [1, 4, 5, 10, 11])
def test_chunks_do_not_change_the_result(batch_size):
    prediction, label = vn.predict(partly_constant, XS, batch_size=batch_size)
    assert (prediction.batch_shape, label) == ((10, 3), "label")
    assert_array_equal(prediction.mean(), XS)
    assert_array_equal(prediction.stddev(), np.full((10, 3), 2))


def test_a_second_prediction_compiles_nothing():
    first = vn.predict(Counter(), XS)
    with compilations() as seen:
        second = vn.predict(Counter(), XS.tolist())
    assert seen == []
    assert_trees_equal(second, first)


def test_predict_can_be_differentiated_under_jit():
    gradient = jax.jit(jax.grad(lambda xs: vn.predict(Counter(), xs, batch_size=4).sum()))(XS)
    assert_array_equal(gradient, np.full((10, 3), 2))


def test_predict_checks_its_arguments():
    with pytest.raises(ValueError, match=r"xs holds NaN .* row 1, column 0"):
        vn.predict(Counter(), [[1.0], [np.nan]])
    with pytest.raises(ValueError, match="no rows"):
        vn.predict(Counter(), XS[:0])
    with pytest.raises(ValueError, match="batch_size"):
        vn.predict(Counter(), XS, batch_size=0)
    with pytest.raises(TypeError, match=r"jax\.random\.key"):
        vn.predict(Counter(), XS, 0)


def test_a_random_model_without_a_key_is_told_to_pass_one():
    def noisy(x, *, key):
        return x + jax.random.normal(key)

    for run in (vn.predict, vn.apply):
        with pytest.raises(TypeError, match=r"is random, but got no key.*key=jax\.random\.key"):
            run(noisy, XS)
    assert_array_equal(vn.predict(lambda x, *, key: x, XS), XS)
    with pytest.raises(TypeError, match="incompatible shapes"):
        vn.predict(lambda x, *, key: x + jnp.ones(2), XS)


def test_an_eager_gradient_reaches_what_a_predicted_function_closes_over():
    xs = np.arange(3, dtype=np.float32)
    assert jax.grad(lambda factor: vn.predict(lambda x: factor * x, xs).sum())(2.0) == 3
