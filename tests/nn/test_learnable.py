import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import vernal as vn
from tests.distributions.families import MATRIX, TRIPLE, Binomial, Uniform, run
from tests.families.catalog import CASES
from vernal import constraints, nn
from vernal.distributions import Categorical, Mixture, MultivariateNormal, Normal, StudentT

EVEN = Categorical(logits=[0, 0])


def trained_shapes(make):
    params = jax.eval_shape(lambda: vn.partition(make())[0])
    return [leaf.shape for leaf in jax.tree.leaves(params)]


@pytest.mark.parametrize(
    "name", ["student_t", "nested_mixture", "by_precision", "by_scale_tril", "user_uniform"]
)
def test_it_starts_at_the_distribution_given(name):
    def both(t):
        d = CASES[name].make(t)
        return d, nn.Learnable(d)()

    start, learned = run(both, 1.25)
    assert jax.tree.structure(learned) == jax.tree.structure(start)
    for found, given in zip(jax.tree.leaves(learned), jax.tree.leaves(start), strict=True):
        is_weights = name == "nested_mixture" and given.shape == (2, 2)
        wanted = given / given.sum(1, keepdims=True) if is_weights else given
        assert_allclose(found, np.broadcast_to(wanted, found.shape), rtol=1e-5, atol=1e-6)


def test_gradient_descent_reaches_the_maximum_likelihood_covariance():
    data = np.random.default_rng(0).multivariate_normal(TRIPLE, MATRIX, 200)
    optimizer = optax.adam(optax.cosine_decay_schedule(0.1, 1500))

    def fitted(data):
        model = nn.Learnable(MultivariateNormal(np.zeros(3), scale_tril=np.eye(3)))
        params, *rest = vn.partition(model)

        def step(_, carry):
            gradient = jax.grad(lambda p: -vn.combine(p, *rest)().log_prob(data).mean())(carry[0])
            updates, state = optimizer.update(gradient, carry[1])
            return optax.apply_updates(carry[0], updates), state

        params, _ = jax.lax.fori_loop(0, 1500, step, (params, optimizer.init(params)))
        d = vn.combine(params, *rest)()
        return d.mean(), d.covariance()

    mean, covariance = run(fitted, data)
    assert_allclose(mean, data.mean(0), atol=1e-3)
    assert_allclose(covariance, np.cov(data.T, bias=True), atol=1e-3)


def test_no_update_can_make_it_invalid():
    def variance(step):
        params, *rest = vn.partition(nn.Learnable(Uniform(np.float16(0), 1)))
        return vn.combine(jax.tree.map(lambda p: p + step, params), *rest)().variance()

    assert (run(jax.vmap(variance), np.array([-1e4, -50, 1e4])) > 0).all()


def test_each_array_is_learned_in_its_own_shape_unless_fixed():
    d = StudentT(4, np.zeros(3), 1)
    assert trained_shapes(lambda: nn.Learnable(d)) == [(1,), (3,), (1,)]
    assert trained_shapes(lambda: nn.Learnable(d, fixed={"df": 7, "scale": 2})) == [(3,)]


def test_options_reach_the_parameters_inside_a_compound():
    d = Mixture(EVEN, StudentT(4, np.zeros((2, 3)), 1.5).to_event(1))

    def make():
        limits = {"scale": constraints.interval(1, 2)}
        return nn.Learnable(d, fixed={"df": 7, "mixing": EVEN}, constraints=limits)

    def pushed():
        params, *rest = vn.partition(make())
        return vn.combine(jax.tree.map(lambda p: p + 100, params), *rest)().components.base

    assert trained_shapes(make) == [(2, 3), (1, 1)]
    base = run(pushed)
    assert (base.df.item(), base.scale.item()) == (7, 2)


def test_weights_start_strongly_typed_and_in_at_least_float32():
    for d in (Normal(0.0, 1.0), Normal(np.zeros((), jnp.bfloat16), 1.0)):
        raw = jax.eval_shape(lambda d=d: nn.Learnable(d).raw)
        assert {(str(a.dtype), a.weak_type) for a in raw.values()} == {("float32", False)}


@pytest.mark.parametrize(
    ("distribution", "options", "error", "message"),
    [
        (Normal, {}, TypeError, "takes a distribution"),
        (Normal(), {"fixed": {"sigma": 1}}, TypeError, "'sigma'"),
        (Normal(), {"fixed": {"scale": 0}}, ValueError, "scale must be"),
        (Normal(), {"constraints": {"loc": constraints.positive}}, ValueError, "strictly inside"),
        (Categorical(probs=[1, 0]), {}, ValueError, "strictly inside"),
        (
            EVEN,
            {"constraints": {"probs": constraints.real_vector}},
            ValueError,
            "not parameterised",
        ),
        (Binomial(3, 0.5), {}, ValueError, "total_count is an integer"),
        (Mixture(EVEN, EVEN[None]), {"fixed": {"logits": [0, 1]}}, ValueError, "Both mixing and"),
        (
            Mixture(EVEN, Normal([0, 1])),
            {"fixed": {"components": Normal([0, 1]), "loc": 0}},
            ValueError,
            "fixed as a whole",
        ),
        (
            Mixture(EVEN, Normal([0, 1])),
            {"constraints": {"components": constraints.real}},
            TypeError,
            "no parameter 'components'",
        ),
    ],
)
def test_mistakes_are_explained(distribution, options, error, message):
    with pytest.raises(error, match=message):
        nn.Learnable(distribution, **options)
