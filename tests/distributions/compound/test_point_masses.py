"""Distributions that have point masses beside a density."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from tests.distributions.families import run
from vernal import distributions as dist
from vernal import nn
from vernal.distributions import Categorical, Censored, Delta, Mixture, Normal, ZeroInflated

X = np.float32([-3, -1, 0, 0.5, 2, 2.5])
LEVELS = np.float32([0.01, 0.1, 0.3, 0.5, 0.9, 0.999])


def slab(loc=0.5):
    return Normal(loc, 2.0)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    "make",
    [
        lambda gate: ZeroInflated(slab(), gate),
        lambda gate: Mixture(Categorical(probs=[gate, 1 - gate]), [Delta(0.0), slab()]),
    ],
)
def test_a_spike_outweighs_the_slab(make):
    def compute(gate):
        d = make(gate)
        return d.prob(X), d.cdf(X), d.log_sf(X), d.icdf(LEVELS), d.mean(), d.variance()

    prob, cdf, log_sf, icdf, mean, variance = run(compute, 0.25)
    r = stats.norm(0.5, 2)
    assert_allclose(prob, np.where(X == 0, 0.25, 0.75 * r.pdf(X)), rtol=1e-5)
    assert_allclose([cdf, -np.expm1(log_sf)], [0.25 * (X >= 0) + 0.75 * r.cdf(X)] * 2, rtol=1e-5)
    below, above = (r.ppf(np.clip(q / 0.75, 0, 1)) for q in (LEVELS, LEVELS - 0.25))
    assert_allclose(icdf, np.minimum(below, np.maximum(above, 0)), rtol=1e-4, atol=1e-6)
    assert_allclose([mean, variance], [0.375, 0.75 * 4.25 - 0.375**2], rtol=1e-6)


@pytest.mark.exhaustive
def test_a_quantile_on_a_point_mass_moves_with_it_alone():
    def median(v, weight):
        parts = [Delta(v), dist.Exponential()]
        return Mixture(Categorical(probs=[weight, 1]), parts).median()

    found = run(jax.vmap(jax.value_and_grad(median, (0, 1)), (0, None)), np.float32([-1, 1]), 3.0)
    assert_allclose(jax.tree.leaves(found), [[-1, 1], [1, 1], [0, 0]], atol=1e-6)


def test_a_gate_of_zero_or_one_has_its_true_gradient():
    def log_prob(gate):
        return ZeroInflated(dist.Poisson(2.0), gate).log_prob(0)

    values, slopes = run(jax.vmap(jax.value_and_grad(log_prob)), np.float32([0, 1]))
    assert_allclose([values, slopes], [[-2, 0], [np.expm1(2), -np.expm1(-2)]], rtol=1e-6)


def test_the_statistics_of_extra_zeros():
    def compute(gate):
        counts, amounts = (ZeroInflated(d, gate) for d in (dist.Geometric(probs=0.25), slab()))
        return counts.entropy(), amounts.entropy(), amounts.mode(), amounts.isf(LEVELS[:, None])

    gates = np.float32([0, 0.25])
    counts, amounts, modes, isf = run(compute, gates)
    masses = (1 - gates) * stats.geom.pmf(np.arange(1, 200)[:, None], 0.25)
    masses[0] += gates
    choice = special.entr(gates) + special.entr(1 - gates)
    assert_allclose(counts, special.entr(masses).sum(0), rtol=1e-5)
    assert_allclose(amounts, choice + (1 - gates) * stats.norm(0, 2).entropy(), rtol=1e-5)
    assert modes.tolist() == [0.5, 0]
    above, below = (
        stats.norm.isf(np.clip(q / 0.75, 0, 1), 0.5, 2) for q in (LEVELS, LEVELS - 0.25)
    )
    assert_allclose(isf[:, 1], np.maximum(above, np.minimum(below, 0)), rtol=1e-4, atol=1e-6)


def test_a_censored_normal_is_the_tobit_model():
    def compute(loc):
        d = Censored(slab(loc), -1.0, 2.0)
        return d.prob(X), d.cdf(X), d.icdf(LEVELS), d.mean(), d.variance(), d.entropy()

    prob, cdf, icdf, *statistics = run(compute, 0.5)
    r = stats.norm(0.5, 2)
    ends = np.array([r.cdf(-1), r.sf(2)])
    mean, square = (
        r.expect(lambda x, n=n: x**n, lb=-1, ub=2) + ends @ [(-1) ** n, 2**n] for n in (1, 2)
    )
    entropy = special.entr(ends).sum() + integrate.quad(lambda x: special.entr(r.pdf(x)), -1, 2)[0]
    assert_allclose(prob, [0, ends[0], r.pdf(0), r.pdf(0.5), ends[1], 0], rtol=1e-5)
    assert_allclose(cdf, [0, *r.cdf(X[1:4]), 1, 1], rtol=1e-5)
    assert_allclose(icdf, r.ppf(LEVELS).clip(-1, 2), rtol=1e-5)
    assert_allclose(statistics, [mean, square - mean**2, entropy], rtol=1e-5)


@pytest.mark.exhaustive
def test_a_censored_count_includes_its_bound_and_an_idle_bound_changes_nothing():
    def compute(rate):
        counts = Censored(dist.Geometric(probs=rate / 8), 1, 3)
        waits = Censored(dist.Exponential(rate), 0.0, [inf, 1e4])
        return waits.log_prob([0.0, 1e4]).sum(), (
            counts.prob(np.arange(5)),
            waits.log_prob([0, 1e4]),
        )

    slope, (masses, log_probs) = run(jax.grad(compute, has_aux=True), 2.0)
    assert_allclose(masses, [0, 1 - 0.75**2, 0.25 * 0.75**2, 0.75**3, 0], rtol=1e-6)
    assert_allclose([*log_probs, slope], [np.log(2), -2e4, 0.5 - 1e4], rtol=1e-6)


def test_no_density_explains_a_point_mass(key):
    spike = ZeroInflated(slab(), 0.5)
    pairs = [(spike, slab()), (Delta(0.0), spike), (slab(), spike)]
    found = run(lambda: [dist.kl_monte_carlo(p, q, key, 50) for p, q in pairs])
    assert_allclose(found, [inf, np.log(2), np.log(2)], rtol=1e-5)


def test_learnable_reaches_listed_parts_and_leaves_the_censoring_bounds():
    parts = [Censored(dist.Exponential(2.0), high=1.0), Normal()]
    model = nn.Learnable(Mixture(Categorical(probs=[1, 1]), parts), fixed={"loc": 3.0})
    learned = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(model._parts)]
    assert [path.split("'")[-2] for path in learned if ".raw" in path] == ["rate", "scale", "probs"]
    assert_allclose(run(lambda: model().prob(jnp.array([1.0, 3.0]))), [0.067668, 0.199471], 1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ZeroInflated(Normal()), "exactly one of gate_logits, gate"),
        (lambda: ZeroInflated(Normal(), 1.5), "gate must be"),
        (lambda: ZeroInflated(Normal([0, 0]).to_event(), 0.5), "a scalar distribution"),
        (lambda: Censored(Normal(), 2, 1), "high must be finite and above low"),
        (lambda: Censored(dist.Poisson(1), high=2.5), "high must be a whole number"),
        (lambda: Censored(dist.Laplace(), 0).mode(), "no formula for its mode"),
        (lambda: Mixture(Categorical(probs=[1, 1]), [Normal()]), "2 weights, but there are 1"),
        (
            lambda: Mixture(Categorical(probs=[1, 1]), [Normal(), Normal([0]).to_event()]),
            "different kinds of value",
        ),
        (
            lambda: nn.Head(ZeroInflated, 2, key=jax.random.key(0)),
            "made of other distributions.*template",
        ),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        make()


def test_a_plain_bound_follows_half_precision_draws(key):
    d = Censored(Normal(jnp.bfloat16(5), 1.0), high=0.3)
    assert_allclose(run(lambda: d.log_prob(d.sample(key, 3))).astype(float), 0, atol=1e-4)


@pytest.mark.exhaustive
def test_a_count_past_int32_is_censored_like_any_other(key):
    assert Censored(dist.Geometric(probs=1e-20), high=100).sample(key) == 100


@pytest.mark.exhaustive
def test_half_precision_draws_of_a_compound_stay_off_a_singular_bound(key):
    def draw(one):
        gamma = dist.Gamma(one / 20, one)
        mixed = Mixture(Categorical(probs=[1, 1]), [gamma, dist.Uniform(-2 * one, -one)])
        compounds = ZeroInflated(gamma, gate=0.25), Censored(gamma, high=2.0), mixed
        return [(x := d.sample(key, 1000), d.log_prob(x)) for d in compounds]

    draws, log_probs = zip(*run(draw, np.float16(1)), strict=True)
    assert np.isfinite(log_probs).all()
    assert_allclose(np.mean(np.array(draws) == 0, 1), [0.25, 0, 0], atol=0.05)
