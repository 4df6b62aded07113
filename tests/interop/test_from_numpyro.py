"""NumPyro's distributions in Vernal's mixtures, heads and ensembles."""

import pickle

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as theirs
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.distributions import constraints as sets
from numpyro.distributions.transforms import AffineTransform, ExpTransform
from scipy import stats

import vernal as vn
from vernal import constraints, metrics, nn
from vernal import distributions as dist
from vernal.interop import from_numpyro
from vernal.interop.supports import from_support, to_support

exhaustive = pytest.mark.exhaustive
V = np.array([0.5, 1.5, 2.5], np.float32)
COVARIANCE = np.eye(2, dtype=np.float32) + 0.5


def log_normal(loc):
    """One that its constructor gives again."""
    return from_numpyro(theirs.LogNormal(loc, 0.5))


def transformed(loc):
    """The same, held whole."""
    steps = [AffineTransform(loc, 0.5), ExpTransform()]
    return from_numpyro(theirs.TransformedDistribution(theirs.Normal(0 * loc), steps))


def reference(loc):
    return stats.lognorm(0.5, scale=np.exp(loc))


both = pytest.mark.parametrize("make", [log_normal, transformed])


@both
def test_indexing_and_added_axes_follow_the_batch(make):
    d = jax.vmap(lambda shift: make(V + shift))(jnp.array([0.0, 1.0]))
    assert isinstance(d, dist.Distribution)
    assert d.batch_shape == (2, 3)
    expected = reference(V + np.array([[0], [1]])).logpdf(2)
    found = jax.jit(lambda d: (d.log_prob(2.0), d[1, ::-1].log_prob(2.0)))(d)
    assert_allclose(found[0], expected, rtol=1e-5)
    assert_allclose(found[1], expected[1, ::-1], rtol=1e-5)


@exhaustive
@both
def test_it_is_a_component_of_a_mixture(make, key):
    weights = np.array([0.2, 0.3, 0.5])
    d, own = dist.Mixture(dist.Categorical(probs=weights), make(V)), reference(V)
    assert_allclose(d.prob([2.0, -1.0]), [weights @ own.pdf(2), 0], rtol=1e-5)
    assert_allclose(d.cdf(2.0), weights @ own.cdf(2), rtol=1e-5)
    assert stats.kstest(d.sample(key, 2000), lambda x: own.cdf(x[:, None]) @ weights).pvalue > 1e-3
    listed = dist.Mixture(dist.Categorical(probs=[1, 1]), [make(0.0), dist.Normal()])
    expected = (reference(0).pdf([-1, 2]) + stats.norm.pdf([-1, 2])) / 2
    assert_allclose(listed.prob([-1.0, 2.0]), expected, rtol=1e-5)


@exhaustive
def test_an_ensemble_mixes_what_its_members_return(key):
    class Net(vn.Module):
        linear: eqx.nn.Linear

        def __call__(self, x):
            return transformed(self.linear(x))

    ensemble = vn.Ensemble(lambda k: Net(eqx.nn.Linear(1, "scalar", key=k)), 2, key=key)
    layer = ensemble.members.linear
    own = reference(V[:, None] * layer.weight.ravel() + layer.bias.ravel())
    pred = vn.predict(ensemble, V[:, None])
    assert_allclose(metrics.nll(pred, V), -np.log(own.pdf(V[:, None]).mean(1)).mean(), rtol=1e-5)
    assert len(np.unique(pred[0].expand(4).sample(key, 5))) == 20


@exhaustive
def test_it_has_the_methods_that_numpyro_has_and_those_that_follow():
    d, own = from_numpyro(theirs.Logistic(V, 2.0)), stats.logistic(V, 2)
    found = [d.mean(), d.stddev(), d.entropy(), d.sf(1.0), d.icdf(0.3)]
    expected = [own.mean(), own.std(), own.entropy(), own.sf(1), own.ppf(0.3)]
    assert_allclose(found, expected, rtol=1e-4)
    counts = from_numpyro(theirs.DiscreteUniform(0, 4))
    assert_array_equal(counts.icdf([0.1, 0.5]), stats.randint(0, 5).ppf([0.1, 0.5]))
    assert from_numpyro(theirs.BetaProportion(0.25, 4.0)).replace(mean=0.5).mean() == 0.5
    vectors = from_numpyro(theirs.MultivariateNormal(jnp.zeros(2), COVARIANCE))
    assert_allclose(vectors.covariance(), COVARIANCE, rtol=1e-5)
    p, q = (from_numpyro(theirs.Normal(loc, 1.0)) for loc in (V, 0.0))
    assert_allclose(dist.kl_divergence(p, q), V**2 / 2, rtol=1e-5)


def test_a_method_that_numpyro_lacks_names_a_way_out():
    d = from_numpyro(theirs.Kumaraswamy(2.0, 3.0))
    for method in d.mode, d.entropy, d.median, d.skewness, lambda: dist.kl_divergence(d, d):
        with pytest.raises(NotImplementedError, match=r"no formula for .*(Estimate|Use)"):
            method()


CASES = {
    "truncated": (
        lambda: theirs.TruncatedNormal(0.0, 1.0, low=-V, high=3.0),
        stats.truncnorm(-V, 3).logpdf,
    ),
    "array bounds, held whole": (
        lambda: theirs.TransformedDistribution(
            theirs.Uniform(), AffineTransform(V, 2.0, domain=sets.unit_interval)
        ),
        stats.uniform(V, 2).logpdf,
    ),
    "expanded and joined": (
        lambda: theirs.Laplace().expand((3, 2)).to_event(1),
        lambda x: stats.laplace.logpdf(x).sum(-1),
    ),
    "a mixture": (
        lambda: theirs.MixtureSameFamily(
            theirs.Categorical(jnp.full(2, 0.5)), theirs.Normal(V[:, None] * np.array([1, -1]))
        ),
        lambda x: np.log((stats.norm(V).pdf(x) + stats.norm(-V).pdf(x)) / 2),
    ),
    "mapped by NumPyro": (lambda: jax.vmap(theirs.Gumbel)(V), stats.gumbel_r(V).logpdf),
}


@exhaustive
@pytest.mark.parametrize("case", CASES)
def test_draws_and_densities_survive_indexing(case, key):
    make, log_prob = CASES[case]
    d = from_numpyro(make())
    assert d.batch_shape == (3,)
    x, found = jax.jit(lambda d: d[::-1].sample_and_log_prob(key))(d)
    assert_allclose(found[::-1], log_prob(np.asarray(x[::-1])), rtol=1e-4)


def test_a_head_predicts_the_parameters_of_numpyro(key):
    head = nn.Head(log_normal(1.0), 2, components=3, fixed={"scale": 0.5}, key=key)
    assert head.linear.out_features == 6
    assert_allclose(head(jnp.zeros(2)).log_prob(2.0), reference(1.0).logpdf(2), rtol=1e-5)
    with pytest.raises(TypeError, match="cannot be learned or predicted"):
        nn.Learnable(transformed(0.0))


@exhaustive
def test_a_learnable_reaches_the_maximum_likelihood(key):
    options = {"optimizer": optax.adam(0.05), "steps": 300, "validation": None, "progress": False}
    d = vn.fit(nn.Learnable(log_normal(1.0)), V, key=key, **options).model()
    assert_allclose([d.loc, d.scale], [np.log(V).mean(), np.log(V).std()], atol=1e-3)


def test_a_class_that_changes_its_argument_is_not_built_again():
    class ByMean(theirs.Exponential):
        def __init__(self, rate, *, validate_args=None):
            super().__init__(1 / rate, validate_args=validate_args)

    class ByRate(theirs.Exponential):
        pass

    assert from_numpyro(ByMean(4.0)).mean() == 4
    assert nn.Learnable(from_numpyro(ByRate(4.0))).raw.keys() == {"rate"}


def test_invalid_parameters_raise_or_give_nan():
    with pytest.raises(ValueError, match="scale must be finite and above 0"):
        from_numpyro(theirs.Normal(0.0, -1.0, validate_args=False))
    assert np.isnan(jax.jit(lambda s: from_numpyro(theirs.Normal(0.0, s)).mean())(-1.0))


def test_what_cannot_be_read_is_refused():
    with pytest.raises(TypeError, match="an instance of one of NumPyro's"):
        from_numpyro(theirs.Normal)
    for stale in (
        lambda m: theirs.TransformedDistribution(theirs.Normal(m), ExpTransform()),
        lambda m: theirs.Normal(m).expand((3,)),
    ):
        with pytest.raises(ValueError, match="inside the function that is mapped"):
            from_numpyro(jax.vmap(stale)(V))


@pytest.mark.parametrize(
    "name",
    """circular corr_cholesky lower_cholesky nonnegative nonnegative_integer ordered_vector positive
    positive_definite real real_vector simplex sphere unit_interval""".split(),  # noqa: SIM905
)
def test_a_constraint_that_both_have_maps_both_ways(name):
    assert from_support(getattr(sets, name)) == getattr(constraints, name)
    assert to_support(getattr(constraints, name)) == getattr(sets, name)


@exhaustive
def test_a_constraint_that_only_numpyro_has_still_masks():
    d = from_numpyro(theirs.LKJ(2, 1.0))
    matrices = np.array([[[1, 0.5], [0.5, 1]], [[2, 0.5], [0.5, 1]]], np.float32)
    assert_allclose(d.log_prob(matrices), [np.log(0.5), -np.inf], rtol=1e-5)


@both
def test_it_is_pickled_and_saved(make, tmp_path):
    d = make(V)
    assert pickle.loads(pickle.dumps(d)) == d
    vn.save(tmp_path / "d.safetensors", d)
    assert vn.load(tmp_path / "d.safetensors", make(0 * V)) == d


def test_held_arrays_are_saved_by_name_since_their_order_differs_between_processes():
    d = from_numpyro(theirs.TransformedDistribution(theirs.Normal(1.0, 2.0), ExpTransform()))
    assert d._arrays == {"base_dist.loc": 1.0, "base_dist.scale": 2.0}
