"""Vernal's distributions at the sites of NumPyro's models."""

import math
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as theirs
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpyro import handlers, infer
from numpyro.contrib.control_flow import scan
from numpyro.distributions import constraints as sets
from numpyro.infer.reparam import CircularReparam
from numpyro.infer.util import log_density
from scipy import special, stats

import vernal as vn
from vernal import constraints
from vernal import distributions as dist
from vernal.interop import from_numpyro, to_numpyro

exhaustive = pytest.mark.exhaustive
Y = np.array([0.5, 1.5, 4.0], np.float32)


class Negative(constraints.Constraint):
    def _contains(self, x):
        return x < 0

    def _constrain(self, raw):
        return -jnp.exp(raw)

    def _unconstrain(self, x):
        return jnp.log(-x)


class Reflected(dist.Distribution):
    """Minus an exponential."""

    rate: jax.Array = dist.parameter(constraints.positive)
    support = Negative()

    def _log_prob(self, x):
        return jnp.log(self.rate) + self.rate * x

    def _sample(self, key, shape):
        return -jax.random.exponential(key, shape) / self.rate


def site(name, d, **options):
    return numpyro.sample(name, to_numpyro(d), **options)


def nuts(model, key):
    sampler = infer.MCMC(infer.NUTS(model), num_warmup=300, num_samples=1500, progress_bar=False)
    sampler.run(key)
    return {name: np.asarray(draws) for name, draws in sampler.get_samples().items()}


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (dist.Normal, sets.real),
        (lambda: dist.Gamma(2.0, 1.0), sets.nonnegative),
        (lambda: dist.Beta(2.0, 1.0), sets.unit_interval),
        (lambda: dist.Normal(Y, 1.0).to_event(), sets.real_vector),
        (lambda: dist.Dirichlet(Y), sets.simplex),
        (lambda: dist.Poisson(1.0), sets.nonnegative_integer),
        (lambda: dist.Bernoulli(probs=0.5), sets.boolean),
        (lambda: dist.Categorical(probs=Y), sets.integer_interval(0, 2)),
        (lambda: dist.Binomial([2, 5], probs=0.5), sets.integer_interval(0, np.array([2, 5]))),
        (lambda: dist.Multinomial(4, probs=Y), sets.multinomial(4)),
        (lambda: dist.LKJCholesky(3), sets.corr_cholesky),
        (lambda: dist.Wishart(3.0, scale_tril=np.eye(2)), sets.positive_definite),
        (lambda: dist.VonMises(0.0, 1.0), sets.circular),
        (lambda: dist.VonMisesFisher([0.0, 1.0], 2.0), sets.sphere),
    ],
)
def test_a_support_becomes_that_of_numpyro(make, expected):
    assert expected.eq(to_numpyro(make()).support)


def test_array_bounds_may_be_infinite():
    support = to_numpyro(dist.TruncatedNormal(0.0, 1.0, [0, 1, -np.inf], [2, np.inf, 3])).support
    assert isinstance(support, sets.interval)
    assert_array_equal(support.lower_bound, [0, 1, -np.inf])
    assert_array_equal(support(0.5), [True, False, True])
    assert support(support.feasible_like(np.zeros(3))).all()
    onto = theirs.biject_to(support)
    assert_allclose(onto(jnp.zeros(3)), [1, 2, 2])
    assert_allclose(onto.log_abs_det_jacobian(jnp.zeros(3), None), [math.log(0.5), 0, 0])
    assert support == jax.tree.map(jnp.array, support)


def test_plates_masks_and_observations_give_the_joint_density():
    is_seen = np.array([True, False, True])

    def model():
        rate = site("rate", dist.Gamma(2.0, 1.0))
        with numpyro.plate("rows", 3), handlers.mask(mask=is_seen):
            site("y", dist.Exponential(rate), obs=np.where(is_seen, Y, np.nan))

    value, slope = jax.value_and_grad(lambda r: log_density(model, (), {}, {"rate": r})[0])(2.0)
    expected = stats.gamma(2).logpdf(2) + stats.expon(scale=0.5).logpdf(Y[is_seen]).sum()
    assert_allclose([value, slope], [expected, 3 / 2 - 1 - Y[is_seen].sum()], rtol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("loc", [0.0, np.zeros((2, 1))])
def test_each_place_in_a_plate_gets_its_own_draw(loc):
    with handlers.seed(rng_seed=0), numpyro.plate("a", 2, dim=-2), numpyro.plate("b", 3, dim=-1):
        x = site("x", dist.Normal(loc, 1.0))
    assert x.shape == (2, 3)
    assert len(np.unique(x)) == x.size


def test_it_is_a_pytree_whose_added_axes_are_batch_axes():
    d = jax.vmap(lambda loc: to_numpyro(dist.Normal(loc, 2.0)).expand((2,)))(Y)
    assert (d.batch_shape, d.to_event(1).event_shape) == ((3, 2), (2,))
    expected = np.tile(stats.norm(Y, 2).logpdf(1)[:, None], 2)
    assert_allclose(jax.jit(lambda d: d.log_prob(1.0))(d), expected, rtol=1e-6)
    assert type(from_numpyro(d)) is dist.Normal
    with pytest.raises(ValueError, match="Cannot broadcast"):
        d.expand((4,))


@exhaustive
def test_it_has_the_other_methods_of_numpyro(key):
    d, own = to_numpyro(dist.Laplace(1.0, 2.0)).expand((2,)), stats.laplace(1, 2)
    found = [d.mean, d.variance, d.mode, d.entropy(), d.cdf(1.0), d.icdf(0.3)]
    expected = [own.mean(), own.var(), 1.0, own.entropy(), own.cdf(1), own.ppf(0.3)]
    assert_allclose(np.stack(found, 1), [expected] * 2, rtol=1e-5)
    p, q = (to_numpyro(dist.Normal(loc, 1.0)) for loc in (0.0, 3.0))
    assert_allclose(theirs.kl_divergence(p.expand((2,)), q), [4.5, 4.5])
    assert jax.grad(lambda m: to_numpyro(dist.Normal(m, 1.0)).rsample(key))(0.0) == 1


def test_the_values_of_a_finite_family_are_listed():
    d = to_numpyro(dist.Binomial([1, 2], probs=0.5))
    assert d.has_enumerate_support
    assert not d.has_rsample
    assert_array_equal(d.enumerate_support(), [[0, 0], [1, 1], [2, 2]])
    assert d.enumerate_support(expand=False).shape == (3, 1)
    assert not to_numpyro(dist.Poisson(1.0)).has_enumerate_support


@exhaustive
def test_a_site_inside_a_scan_and_a_plate_may_hold_a_network(key):
    layer = vn.bijectors.Coupling([True, False], key=key)
    flow = dist.Transformed(dist.Normal(jnp.zeros(2), 1.0), layer)
    y = np.linspace(-1, 1, 24, dtype=np.float32).reshape(4, 3, 2)

    def step(carry, row):
        with numpyro.plate("rows", 3):
            site("y", flow, obs=row)
        return carry, None

    found = log_density(lambda: scan(step, 0.0, y), (), {}, {})[0]
    assert_allclose(found, flow.log_prob(y).sum(), rtol=1e-5)


@exhaustive
def test_nuts_recovers_priors_on_constrained_sets(key):
    def model():
        site("negative", Reflected(2.0))
        site("cut", dist.Truncated(dist.Logistic(), low=1.0))
        site("factor", dist.LKJCholesky(3, 2.0))
        site("direction", dist.VonMisesFisher([0.0, 0.0, 1.0], 2.0))
        with handlers.reparam(config={"angle": CircularReparam()}):
            site("angle", dist.VonMises(3.0, 4.0))

    draws = nuts(model, key)
    assert_allclose(draws["negative"].mean(), -0.5, atol=0.06)
    assert_allclose(draws["cut"].mean(), stats.logistic.expect(lb=1, conditional=True), atol=0.15)
    correlations = (draws["factor"] @ draws["factor"].mT)[:, [1, 2, 2], [0, 0, 1]]
    assert_allclose(correlations.var(0), 1 / 6, atol=0.025)  # 1 / (2 concentration + dim - 1)
    assert_allclose(draws["direction"].mean(0), [0, 0, 1 / np.tanh(2) - 1 / 2], atol=0.08)
    assert_allclose(np.cos(draws["angle"] - 3).mean(), special.i1(4) / special.i0(4), atol=0.03)


@exhaustive
def test_nuts_fits_ordinal_data_and_follows_bounds_that_depend_on_another_site(key):
    labels = np.repeat([0, 1, 2], [100, 200, 100])
    ordered = vn.bijectors.biject_to(constraints.ordered_vector)

    def model():
        cuts = site("cuts", dist.Transformed(dist.Normal(np.zeros(2), 3.0), ordered))
        with numpyro.plate("rows", len(labels)):
            site("y", dist.OrderedLogistic(0.0, cuts), obs=labels)
        top = site("top", dist.Beta(2.0, 2.0))
        numpyro.sample("x", to_numpyro(dist.Uniform(0.0, top)).expand((2,)).to_event(1))

    draws = nuts(model, key)
    assert_allclose(draws["cuts"].mean(0), special.logit([0.25, 0.75]), atol=0.04)
    shares = draws["x"] / draws["top"][:, None]
    assert shares.max() <= 1
    assert_allclose(shares.mean(0), 0.5, atol=0.04)


@exhaustive
def test_svi_finds_a_conjugate_posterior(key):
    def model():
        mean = site("mean", dist.Normal())
        with numpyro.plate("rows", 3):
            site("y", dist.Normal(mean, 1.0), obs=Y)

    def guide():
        scale = numpyro.param("scale", 1.0, constraint=sets.positive)
        site("mean", dist.Normal(numpyro.param("loc", 0.0), scale))

    optimizer = optax.adam(optax.cosine_decay_schedule(0.05, 600))
    svi = infer.SVI(model, guide, optimizer, infer.TraceMeanField_ELBO(32))
    params = svi.run(key, 600, progress_bar=False).params
    assert_allclose([params["loc"], params["scale"]], [Y.sum() / 4, 0.5], atol=0.03)


def test_what_numpyro_would_get_wrong_is_refused():
    with pytest.raises(ValueError, match="has point masses"):
        theirs.biject_to(to_numpyro(dist.ZeroInflated(dist.Gamma(2.0, 1.0), gate=0.5)).support)
    with pytest.raises(TypeError, match="a site of its own"):
        to_numpyro(dist.Joint([dist.Normal()]))
    with pytest.raises(TypeError, match="one of Vernal's"):
        to_numpyro(theirs.Normal())


@pytest.mark.parametrize("adapter", [to_numpyro, from_numpyro])
def test_a_missing_numpyro_names_the_extra(adapter, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpyro", None)
    with pytest.raises(ModuleNotFoundError, match=r"vernal\[interop\]"):
        adapter(dist.Normal())


@exhaustive
def test_importing_does_not_load_numpyro():
    code = "import sys; from vernal import *; interop.to_numpyro; print('numpyro' in sys.modules)"
    environment = os.environ | {"VERNAL_TYPECHECK": "0"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"False"
    )
