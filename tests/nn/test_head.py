import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import vernal as vn
from tests.distributions.families import MATRIX, Binomial, Exponential, Uniform, run
from vernal import constraints, nn
from vernal.distributions import (
    Categorical,
    Independent,
    Mixture,
    MultivariateNormal,
    Normal,
    StudentT,
)

X = np.array([0.5, -1], np.float32)


def abstract(family, **options):
    """A head and its prediction, with shapes only."""

    def build(key):
        head = nn.Head(family, 2, key=key, **options)
        return head, head(X)

    return eqx.filter_eval_shape(build, jax.random.key(0))


def predicting(outputs, family, **options):
    """The prediction of a head whose linear layer gives exactly `outputs`, for each row."""

    def predict(row):
        head = nn.Head(family, len(row), key=jax.random.key(0), **options)
        identity = jnp.eye(len(row)), jnp.zeros(len(row))
        return eqx.tree_at(lambda h: (h.linear.weight, h.linear.bias), head, identity)(row)

    return jax.vmap(predict)(jnp.asarray(outputs, float))


@pytest.mark.parametrize(
    ("family", "options", "kind", "event_shape", "outputs"),
    [
        (Normal, {}, Normal, (), 2),
        (StudentT, {"fixed": {"df": 4}}, StudentT, (), 2),
        (Normal, {"event_size": 1}, Independent, (1,), 2),
        (Normal, {"event_size": 3, "fixed": {"scale": [1, 2, 3]}}, Independent, (3,), 3),
        (StudentT, {"event_size": 3, "components": 4}, Mixture, (3,), 40),
        (Categorical, {"num_classes": 5}, Categorical, (), 5),
        (Categorical, {"num_classes": 5, "event_size": 2, "components": 3}, Mixture, (2,), 33),
        (MultivariateNormal, {"event_size": 3}, MultivariateNormal, (3,), 9),
        (MultivariateNormal, {"event_size": 1}, MultivariateNormal, (1,), 2),
        (MultivariateNormal, {"event_size": 3, "components": 3}, Mixture, (3,), 30),
        (
            MultivariateNormal,
            {"event_size": 3, "fixed": {"covariance_matrix": MATRIX}},
            MultivariateNormal,
            (3,),
            3,
        ),
        (Exponential, {"components": 1}, Mixture, (), 2),
        (Uniform, {"event_size": 2, "fixed": {"low": [1, 2]}}, Independent, (2,), 2),
        (Binomial, {"fixed": {"total_count": 7}}, Binomial, (), 1),
    ],
)
def test_options_give_one_prediction_and_no_idle_outputs(
    family, options, kind, event_shape, outputs
):
    head, d = abstract(family, **options)
    assert (type(d), d.batch_shape, d.event_shape) == (kind, (), event_shape)
    assert head.linear.out_features == outputs


def test_outputs_map_onto_parameters_in_declared_order():
    d = run(lambda: predicting([[1.0, 2, 3, 4, 5, 6]], Normal, components=2))
    assert_array_equal(d.components.loc, [[1, 2]])
    assert_allclose(d.components.scale, np.logaddexp(0, [[3, 4]]), rtol=1e-6)
    assert_allclose(d.mixing.probs, [special.softmax([5, 6])], rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "options", "size"),
    [
        (StudentT, {}, 3),
        (Uniform, {}, 2),
        (MultivariateNormal, {"event_size": 2}, 5),
        (
            MultivariateNormal,
            {"event_size": 2, "constraints": {"covariance_matrix": constraints.positive_definite}},
            5,
        ),
    ],
)
def test_any_outputs_give_a_valid_prediction_with_a_variance(family, options, size):
    outputs = np.random.default_rng(0).choice([-1e6, -100, 0, 100, 1e6], (300, size))
    assert np.isfinite(run(lambda o: predicting(o, family, **options).variance(), outputs)).all()


def test_a_constraint_replaces_the_familys():
    options = {"constraints": {"df": constraints.interval(1, 3)}, "fixed": {"loc": 7, "scale": 2}}
    d = run(lambda: predicting([[-1e3], [0], [1e3]], StudentT, **options))
    assert (d.df.tolist(), d.loc.tolist()) == ([1, 2, 3], [7, 7, 7])


def test_only_the_linear_layer_is_trainable(key):
    options = {"fixed": {"loc": [1, 2]}, "constraints": {"scale": constraints.greater_than([1, 2])}}
    params = vn.partition(nn.Head(Normal, 3, event_size=2, key=key, **options))[0]
    assert [leaf.shape for leaf in jax.tree.leaves(params)] == [(2, 3), (2,)]


@pytest.mark.exhaustive
def test_every_output_of_a_multivariate_mixture_gets_a_gradient(key):
    def gradient():
        head = nn.Head(MultivariateNormal, 2, event_size=3, components=2, key=key)
        return vn.filter_grad(lambda head: head(X).log_prob([1, 2, 3]))(head).linear.bias

    assert (abs(run(gradient)) > 0).all()


def test_predictions_are_at_least_float32_and_lists_do_not_widen_them(x64):
    assert abstract(Normal, dtype=jnp.bfloat16)[1].dtype == np.float32
    assert abstract(Normal, dtype="float32", event_size=1, fixed={"loc": [1.0]})[1].dtype == "f4"
    assert abstract(Normal)[1].dtype == np.float64


@pytest.mark.parametrize(
    ("family", "options", "error", "message"),
    [
        ("normal", {}, TypeError, "takes a distribution class"),
        (Mixture, {}, TypeError, "components= for a mixture"),
        (Normal, {"fixed": {"sigma": 1}}, TypeError, "no parameter 'sigma'"),
        (Normal, {"fixed": {"loc": 0, "scale": 1}}, ValueError, "Leave one to predict"),
        (Normal, {"fixed": {"scale": -1}}, ValueError, "scale must be"),
        (Normal, {"fixed": {"scale": jnp.asarray(-1.0)}}, ValueError, "scale must be"),
        (Normal, {"fixed": {"scale": [1, 2]}}, ValueError, "give event_size="),
        (Normal, {"constraints": {"scale": "positive"}}, TypeError, "from vernal.constraints"),
        (Normal, {"constraints": {"loc": constraints.real_vector}}, ValueError, "equal rank"),
        (
            Normal,
            {"fixed": {"loc": 0}, "constraints": {"loc": constraints.real}},
            ValueError,
            "both fixed and given a constraint",
        ),
        (Normal, {"num_classes": 3}, ValueError, "has no classes"),
        (Normal, {"components": 0}, ValueError, "components must be at least 1"),
        (Normal, {"event_size": 1.5}, TypeError, "event_size must be an integer"),
        (Categorical, {}, ValueError, "num_classes= for labels"),
        (Categorical, {"event_size": 3}, ValueError, "predicts one label"),
        (MultivariateNormal, {}, ValueError, "event_size= for a vector"),
        (MultivariateNormal, {"num_classes": 3}, ValueError, "has no classes"),
        (
            MultivariateNormal,
            {"event_size": 2, "fixed": {"scale_tril": np.eye(3)}},
            ValueError,
            "loc has 2 coordinates",
        ),
        (Binomial, {}, ValueError, "total_count is an integer"),
        (Uniform, {"fixed": {"high": 1}}, ValueError, "Fix low too"),
    ],
)
def test_mistakes_are_explained_at_construction(family, options, error, message, key):
    with pytest.raises(error, match=message):
        nn.Head(family, 2, key=key, **options)


def test_a_list_is_one_input_and_a_batch_is_refused(key):
    head = nn.Head(Normal, 2, key=key)
    assert jax.eval_shape(lambda: head([1, 2])).batch_shape == ()
    with pytest.raises(ValueError, match=r"use vn\.apply"):
        head(np.ones((2, 2)))


def test_a_head_can_end_an_equinox_sequential(key):
    linear, head = eqx.nn.Linear(2, 3, key=key), nn.Head(Normal, 3, key=key)
    prediction = eqx.nn.Sequential([linear, head])(jnp.ones(2), key=key)
    assert prediction.mean() == head(linear(jnp.ones(2))).mean()
