"""What every family must do. A new family joins through its spec in `tests/families/`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.distributions.families import run
from tests.families.catalog import CASES, SPECS, WITH_USER_DEFINED
from tests.families.tiers import tiered
from vernal import distributions as dist
from vernal.testing import check_distribution
from vernal.testing.conformance.members import GRID, members_of
from vernal.testing.conformance.methods import DENSITIES, DEPTH, QUANTILES, SAMPLERS, TAILS, Methods

BASES = {"Distribution", "Wrapper", "Joint"}  # A Joint has no values of its own, and its own tests.
T = 1.25
LEVEL = 0.15625

# The reference's way to each method, given a point.
READS = {
    "log_prob": lambda r, x: r.log_prob(x),
    "prob": lambda r, x: np.exp(r.log_prob(x)),
    "cdf": lambda r, x: r.cdf(x),
    "sf": lambda r, x: 1 - r.cdf(x),
    "log_cdf": lambda r, x: np.log(r.cdf(x)),
    "log_sf": lambda r, x: np.log1p(-r.cdf(x)),
    "icdf": lambda r, q: r.icdf(q),
    "isf": lambda r, q: r.icdf(1 - q),
    "mean": lambda r, _: r.mean,
    "variance": lambda r, _: r.variance,
    "stddev": lambda r, _: np.sqrt(r.variance),
    "covariance": lambda r, _: r.covariance,
    "entropy": lambda r, _: r.entropy,
}

# All that is compared of a variant. Compiling the whole check again would be slow.
CHEAP = ("log_prob", "mean", "variance", "covariance", "entropy")


def argument(case, name):
    if name in QUANTILES:
        return LEVEL
    if name not in DENSITIES + TAILS:
        return 0.0
    if case.point is not None:
        return np.float64(case.point)
    return np.array([0.5, -0.25, 1.0]) if case.event_shape else 1.0


def expected(case, name, t):
    with np.errstate(divide="ignore"):
        return READS[name](case.reference(t, 1), argument(case, name))


def promised(case):
    """The methods that must have a formula."""
    reference = case.reference(T, 1)
    names = {"log_prob", "sample"} | (set() if case.event_shape else {"log_cdf"})
    names |= {"icdf"} if reference.icdf else set()
    if reference.mean is not None:
        names |= {"mean", "variance"} | ({"covariance"} if case.event_shape else set())
    return names | (set() if reference.entropy is None else {"entropy"})


def test_every_public_family_has_a_spec_that_checks_it_in_full():
    assert set(SPECS) == {name for name in dist.__all__ if name[0].isupper()} - BASES
    assert [name for name, spec in SPECS.items() if spec.main_case.is_variant] == []


@pytest.mark.parametrize("name", SPECS)
def test_density_tail_and_draws_match_scipy(name):
    """One small program for each family, which is all that the quick tier runs of most."""
    spec, draws = SPECS[name], 2000
    case = spec.main_case
    reference, point = case.reference(T, 1), argument(case, "log_prob")
    methods = ["log_prob"] if case.event_shape else ["log_prob", "log_sf"]

    def summary(t, x, key):
        d = case.make(t)
        assert type(d) is spec.family
        return [getattr(d, method)(x)[1] for method in methods], d.sample(key, draws)[:, 1]

    values, sample = run(summary, np.float32(T), np.float32(point), jax.random.key(spec.seed))
    assert_allclose(values, [expected(case, m, T) for m in methods], rtol=1e-5, atol=1e-6)
    if reference.icdf is None and reference.mean is not None:
        assert (
            abs(sample.mean(0) - reference.mean) <= 5 * np.sqrt(reference.variance / draws)
        ).all()
    for cut in map(reference.icdf, (0.2, 0.5, 0.8) if reference.icdf else ()):
        share = reference.cdf(cut)
        error = np.sqrt(share * (1 - share) / draws)
        assert (abs((sample <= cut).mean(0) - share) <= 5 * error).all()


@pytest.mark.parametrize(
    "name",
    [
        tiered("conformance" in spec.quick and not case.is_variant, name)
        for spec in WITH_USER_DEFINED
        for name, case in spec.cases.items()
    ],
)
def test_family_passes_the_check_matches_scipy_and_gives_nan_if_invalid(name, key):
    """One test, because the comparisons run on the programs that the check has compiled."""
    case = CASES[name]
    d = case.make(T)
    assert (d.batch_shape, d.event_shape) == ((2,), case.event_shape)
    assert d.dtype == (np.int32 if case.is_discrete else np.float32)
    assert d.reparameterized == case.reparameterized
    if not case.is_variant:
        check_distribution(d)

    before, member, after = (members_of(case.make(T + h), [(1,)])[0] for h in (-1 / 64, 0, 1 / 64))
    wanted = CHEAP if case.is_variant else tuple(DEPTH)
    methods = Methods(d, member, wanted)
    assert set(methods.names()) >= promised(case).intersection(wanted)
    rates = [32.0 * (b - a) for a, b in zip(before.arrays, after.arrays, strict=True)]
    for method in methods.names(READS):
        if not (case.event_shape and method in TAILS):  # The references have no joint tails.
            assert_matches_reference(case, methods, member, method, rates)
    if member.real_parameters():
        assert_invalid_member_is_marked_alone(methods, member, key)


def assert_matches_reference(case, methods, member, name, rates):
    weights = np.zeros((DEPTH[name], *GRID, *methods.result_shape(name)))
    weights[0, 0, 0] = np.random.default_rng(0).uniform(0.5, 1.5, weights.shape[3:])
    values, gradients, _ = methods.run(name, member.grid(), argument(case, name), weights)
    wanted = expected(case, name, T)
    atol = 1e-5 if name in QUANTILES else 1e-6  # A search ends within rounding of the level.
    assert_allclose(values[0, 0, 0], wanted, rtol=1e-5, atol=atol, err_msg=name)
    if gradients and np.isfinite(wanted).all():
        pairs = zip(gradients[:-1], rates, strict=True)
        slope = sum(np.sum(g[0, 0] * rate) for g, rate in pairs if g is not None)
        change = np.subtract(*(expected(case, name, T + h) for h in (1e-5, -1e-5)))
        wanted_slope = np.sum(weights[0, 0, 0] * change) / 2e-5
        assert_allclose(slope, wanted_slope, rtol=1e-4, atol=2e-5, err_msg=f"slope of {name}")


def assert_invalid_member_is_marked_alone(methods, member, key):
    arrays = member.grid()
    arrays[member.real_parameters()[-1].leaf][0, 0] = np.nan
    for name in methods.names():
        x = key if name in SAMPLERS else methods.placeholder(name)
        spoiled, sound = (methods.run(name, a, x).value for a in (arrays, member.grid()))
        is_integer = methods.is_discrete and name in ("mode", *SAMPLERS)
        marked = spoiled[:, 0, 0, :-1] if name == "sample_and_log_prob" else spoiled[:, 0, 0]
        assert_array_equal(marked, -1 if is_integer else np.nan, err_msg=name)
        assert_array_equal(spoiled[:, 1:], sound[:, 1:], err_msg=name)


@pytest.mark.parametrize(
    "name", [tiered(False, "gamma"), tiered(False, "mixture_of_families"), "user_exponential"]
)
def test_interval_found_by_search_has_the_gradient_of_the_reference(name):
    """The check leaves out this gradient, which the base class derives for every family alike."""
    case = CASES[name]

    def weighted(t):
        low, high = case.make(t).interval(1 - 2 * LEVEL)
        return jnp.sum(low[1] + 0.7 * high[1])

    def reference(t):
        return expected(case, "icdf", t) + 0.7 * expected(case, "isf", t)

    value, slope = run(jax.value_and_grad(weighted), np.float32(T))
    assert_allclose(value, reference(T), rtol=1e-5)
    assert_allclose(slope, (reference(T + 1e-5) - reference(T - 1e-5)) / 2e-5, rtol=1e-4)


@pytest.mark.exhaustive
def test_methods_run_on_an_empty_batch(key):
    """The check only traces them on one."""
    d = jax.vmap(CASES["mixture_of_vectors"].make)(jnp.zeros(0))
    found = run(lambda d: (*d.sample_and_log_prob(key, 5), d.mean(), d.median()), d)
    assert [a.shape for a in found] == [(5, 0, 2, 3), (5, 0, 2), (0, 2, 3), (0, 2, 3)]
