import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import vernal as vn
from tests.support import Counter, regression_data
from vernal import distributions as dist
from vernal import nn
from vernal.objectives import beta_nll, nll

X, Y = regression_data(6)


def scalar(x):
    return dist.Normal(x[0], 2.0)


def vector(x):
    return dist.Normal(x, 2.0).to_event(1)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, jnp.asarray, pd.Series])
def test_nll_is_the_mean_negative_log_density(form):
    loss, _ = nll(scalar, (X, form(Y)))
    assert loss == pytest.approx(-stats.norm(X[:, 0], 2).logpdf(Y).mean(), rel=1e-6)


def test_nll_sums_over_the_coordinates_of_a_vector():
    loss, _ = nll(vector, (X, X[::-1]))
    assert loss == pytest.approx(-stats.norm(X, 2).logpdf(X[::-1]).sum(1).mean(), rel=1e-6)


def test_nll_returns_the_new_state():
    _, model = nll(nn.Sequential([Counter(), scalar]), (X, Y))
    assert model[0].calls == 1


def test_a_model_without_input_takes_targets_alone():
    loss, _ = nll(nn.Learnable(dist.Normal(1.0, 2.0)), Y)
    assert loss == pytest.approx(-stats.norm(1, 2).logpdf(Y).mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("model", "batch", "message"),
    [
        (scalar, (X, Y[:, None]), r"\(6, 1\).*\(6,\).*broadcast to \(6, 6\).*y\[:, 0\]"),
        (scalar, (X, pd.DataFrame(Y)), r"broadcast to \(6, 6\)"),
        (vector, (X[:, :1], Y), r"y\[:, None\]"),
        (lambda x: dist.Normal(x, 1.0), (X[:, :1], Y), r"y\[:, None\]"),
        (vector, (X, Y[:, None]), r"shape \(6, 3\)"),
        (vector, (X[:3], Y[:3]), r"shape \(3, 3\)"),
        (scalar, (X, Y[:1]), r"shape \(6,\)"),
        (lambda x: dist.Categorical(logits=x), (X, np.eye(6, 3)), "not one-hot"),
        (lambda: dist.Normal(0.0, 1.0), Y[:, None], r"y\[:, 0\]"),
    ],
)
def test_targets_never_broadcast_against_predictions(model, batch, message):
    with pytest.raises(ValueError, match=message):
        nll(model, batch)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (X, r"pair \(x, y\)"),
        ((X, Y, Y, Y), "tuple of 4"),
        ({"x": X, "y": Y}, "not as a dict"),
        ((X, None), "not None"),
        ((X, {"y": Y}), "not a dict"),
        ((X[:3], tuple(X[:3].T)), "column_stack"),
    ],
)
def test_data_that_are_not_a_pair_are_refused(batch, message):
    with pytest.raises(TypeError, match=message):
        nll(vector, batch)


def test_a_model_must_return_a_distribution():
    with pytest.raises(TypeError, match=r"nn\.Head"):
        nll(eqx.nn.Linear(3, "scalar", key=jax.random.key(0)), (X, Y))


def test_the_gradient_is_that_of_the_formula():
    model = nn.Sequential([Counter(), scalar])
    gradient = vn.filter_grad(lambda m: nll(m, (X, Y))[0])(model)[0].weight
    assert gradient == pytest.approx(np.mean((2 * X[:, 0] - Y) * X[:, 0]) / 4, rel=1e-5)


def from_table(family):
    """A model whose input is its own location and scale, so gradients are those of each target."""
    return lambda x: family(x[..., 0], x[..., 1]).to_event()


TABLE = np.stack([X, np.exp(X[::-1])], -1)
LOC, SCALE, TARGETS = TABLE[..., 0], TABLE[..., 1], X[:, ::-1]


def loss_and_gradient(beta, model, table, y):
    return jax.jit(jax.value_and_grad(lambda x: beta_nll(beta)(model, (x, y))[0]))(table)


@pytest.mark.parametrize("beta", [0, 0.5, 1])
def test_beta_nll_weights_the_gradient_of_each_coordinate_and_reports_the_nll(beta):
    loss, gradient = loss_and_gradient(beta, from_table(dist.Normal), TABLE, TARGETS)
    assert loss == pytest.approx(-stats.norm(LOC, SCALE).logpdf(TARGETS).sum(1).mean(), rel=1e-6)
    z = (LOC - TARGETS) / SCALE
    expected = np.stack([z, 1 - z**2], -1) * SCALE[..., None] ** (2 * beta - 1) / len(X)
    np.testing.assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)


def test_beta_nll_weights_by_the_scale_where_the_variance_is_infinite():
    _, gradient = loss_and_gradient(1, from_table(dist.Cauchy), TABLE, TARGETS)
    expected = 2 * (LOC - TARGETS) / (1 + ((LOC - TARGETS) / SCALE) ** 2) / len(X)
    np.testing.assert_allclose(gradient[..., 0], expected, rtol=1e-5, atol=1e-6)


def test_beta_nll_of_one_gives_counts_the_gradient_of_the_squared_error():
    rate, y = SCALE[:, 0], np.arange(6)
    _, gradient = loss_and_gradient(1, dist.Poisson, rate, y)
    np.testing.assert_allclose(gradient, (rate - y) / 6, rtol=1e-5)


@pytest.mark.exhaustive
def test_beta_nll_gives_a_regressor_the_same_gradient_in_any_units(key):
    @jax.jit
    @jax.vmap
    def gradient(units):
        y = X[:, :2] * units
        model = nn.Regressor(X, y, key=key, family=dist.Normal, width=2, depth=1)
        return jax.tree.leaves(vn.filter_grad(lambda m: beta_nll(1)(m, (X, y))[0])(model))

    for plain, rescaled in jax.device_get(gradient(np.array([[1, 1], [1e-6, 1e3]]))):
        np.testing.assert_allclose(rescaled, plain, rtol=1e-4, atol=1e-6)


def test_beta_nll_equals_its_like_so_that_fit_compiles_once():
    assert len({beta_nll(0.5), beta_nll(np.float32(0.5)), beta_nll(1)}) == 2


def test_beta_nll_refuses_bad_arguments():
    with pytest.raises(ValueError, match="at least 0"):
        beta_nll(-1)
    with pytest.raises(TypeError, match=r"beta_nll\(0.5\)"):
        beta_nll(scalar)
    with pytest.raises(ValueError, match="broadcast"):
        beta_nll(0.5)(scalar, (X, Y[:, None]))
    with pytest.raises(TypeError, match=r"Use objectives\.nll"):
        beta_nll(0.5)(lambda x: dist.Categorical(logits=x), (X, np.zeros(6, int)))
