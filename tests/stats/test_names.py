"""Each name means what it means in SciPy. The families' own numerics are tested elsewhere."""

import jax
import numpy as np
import pytest
import scipy.stats

from tests.distributions.families import run
from tests.families.catalog import SPECS
from tests.families.tiers import tiered
from vernal import stats

NAMES = {spec.stats.name: spec for spec in SPECS.values() if spec.stats}
SCALARS = {name: spec for name, spec in NAMES.items() if not spec.main_case.event_shape}
DISCRETE = {name for name, spec in SCALARS.items() if spec.main_case.is_discrete}
POINTS = np.array([-4.0, -2.0, -1.0, -0.5, 0.0, 1.0, 3.0])
LEVELS = np.array([-0.5, 0.0, 0.01, 0.3, 0.9, 1.0])


def in_scipy(name, *args, **kwargs):
    return (NAMES[name].stats.scipy or getattr(scipy.stats, name))(*args, **kwargs)


def placed(name):
    place = {"loc": -2} if name in DISCRETE else {"loc": -1.5, "scale": 2.25}
    return SCALARS[name].stats.shapes | place


def assert_close(actual, expected):
    for key, value in expected.items():
        assert np.shape(actual[key]) == np.shape(value), key
        np.testing.assert_allclose(actual[key], value, rtol=2e-5, atol=1e-6, err_msg=key)


def test_the_names_are_the_only_exports():
    assert set(stats.__all__) == set(NAMES)


@pytest.mark.parametrize("name", [tiered("stats" in s.quick, name) for name, s in SCALARS.items()])
def test_parameters_have_scipys_names_order_and_meaning(name):
    density, params = "logpmf" if name in DISCRETE else "logpdf", placed(name)

    def summary(d):
        return {density: getattr(d, density)(POINTS), "mean": d.mean(), "support": d.support()}

    by_position = getattr(stats, name)(*params.values())
    assert repr(by_position) == repr(getattr(stats, name)(**params))
    assert_close(run(summary, by_position), summary(in_scipy(name, **params)))
    if not SCALARS[name].stats.scipy:
        assert in_scipy(name, *params.values()).median() == in_scipy(name, **params).median()


@pytest.mark.parametrize("name", [name for name, spec in SCALARS.items() if spec.stats.is_plain])
def test_without_loc_the_distribution_is_the_plain_family_even_under_jit(name):
    params, family = SCALARS[name].stats.shapes, SCALARS[name].family
    assert type(jax.eval_shape(lambda d: d.distribution, getattr(stats, name)(**params))) is family


@pytest.mark.parametrize("name", ["uniform", "truncnorm"])
def test_bounds_of_the_family_are_in_the_units_of_x(name):
    family = run(lambda d: d.distribution, getattr(stats, name)(**placed(name)))
    assert (family.low, family.high) == in_scipy(name, **placed(name)).support()


@pytest.mark.parametrize(
    ("name", "is_placed"), [("expon", 1), tiered(False, "logistic", 0), tiered(False, "geom", 0)]
)
def test_every_method_agrees_with_scipy(name, is_placed):
    params = placed(name) if is_placed else SCALARS[name].stats.shapes
    density = ("pmf", "logpmf") if name in DISCRETE else ("pdf", "logpdf")
    calls = dict.fromkeys((*density, "cdf", "logcdf", "sf", "logsf"), (POINTS,))
    calls |= {"ppf": (LEVELS,), "isf": (LEVELS,), "interval": ([0.0, 0.9, 1.0],)}
    calls |= dict.fromkeys(("mean", "var", "std", "median", "entropy", "support"), ())

    def unfrozen(module, params):
        family = getattr(module, name)
        return {method: getattr(family, method)(*args, **params) for method, args in calls.items()}

    assert_close(run(lambda p: unfrozen(stats, p), params), unfrozen(scipy.stats, params))


def test_a_discrete_loc_broadcasts_in_every_result(key):
    def summary(d):
        return {"var": d.var(), "entropy": d.entropy(), "ppf": d.ppf([[0], [0.5], [0.8], [1]])}

    loc = np.array([-3, 0, 10])
    d = stats.bernoulli(0.25, loc)
    actual, draws = run(lambda d: (summary(d), d.rvs((200, 3), key)), d)
    assert_close(actual, summary(scipy.stats.bernoulli(0.25, loc)))
    assert draws.dtype == np.int32
    assert (draws.min(0).tolist(), draws.max(0).tolist()) == ([-3, 0, 10], [-2, 1, 11])


def test_parameters_lose_no_digits_on_the_way_to_the_family():
    def values(module, p, loc, scale):
        return {
            "nbinom": module.nbinom.logpmf(3, 2.0, p),
            "uniform": module.uniform.pdf(loc, loc, scale),
            "interval": module.norm.interval(1 - 1e-12)[1],
        }

    inputs = (1e-10, 1e6, 1e-3)  # In float32, 1 - p is 1 and loc + scale is loc.
    assert_close(run(lambda *a: values(stats, *a), *inputs), values(scipy.stats, *inputs))


def test_dirichlet_takes_shares_along_the_first_axis_with_or_without_the_last():
    x = np.array([[0.25, 0.125], [0.25, 0.75], [0.5, 0.125]])

    def summary(d, x):
        moments = {method: getattr(d, method)() for method in ("mean", "var", "cov")}
        return {"whole": d.logpdf(x), "short": d.logpdf(x[:2]), **moments}

    alpha = [1.5, 2.0, 4.0]
    assert_close(run(summary, stats.dirichlet(alpha), x), summary(scipy.stats.dirichlet(alpha), x))


def test_multinomial_takes_counts_along_the_last_axis():
    def summary(d):
        return {"pmf": d.pmf([[1, 1, 3], [0, 5, 0], [1, 1, 1]]), "mean": d.mean(), "cov": d.cov()}

    params = {"n": 5, "p": [0.125, 0.5, 0.375]}
    assert_close(
        run(summary, stats.multinomial(**params)), summary(in_scipy("multinomial", **params))
    )


@pytest.mark.parametrize(
    "args",
    [(), (1.0, 2.0), ([0, 1],), ([0, 1], 2), ([0, 1], [2, 3]), (None, [[2, 1], [1, 3]])],
    ids=str,
)
def test_multivariate_normal_completes_its_mean_and_cov(args):
    ours, theirs = stats.multivariate_normal(*args), scipy.stats.multivariate_normal(*args)
    assert (ours.mean.tolist(), ours.cov.tolist()) == (theirs.mean.tolist(), theirs.cov.tolist())


@pytest.mark.parametrize(
    ("x", "mean", "cov"),
    [([1.0, 2.0, 3.0], 1.0, 2.0), (np.eye(3, 2), np.ones(2), np.array([2, 3]))],
)
def test_multivariate_normal_density_with_traced_short_forms(x, mean, cov):
    def density(module, mean, cov):
        return {"logpdf": module.multivariate_normal.logpdf(x, mean, cov)}

    assert_close(run(lambda *a: density(stats, *a), mean, cov), density(scipy.stats, mean, cov))


@pytest.mark.exhaustive
def test_vonmises_repeats_and_its_cdf_counts_turns(key):
    def summary(d):
        methods = {m: getattr(d, m)(3 * POINTS) for m in ("pdf", "cdf", "sf")}
        return methods | {"logcdf": d.logcdf(POINTS[3:]), "ppf": d.ppf(LEVELS), "var": d.var()}

    ours, theirs = stats.vonmises(2.0, 2.5), scipy.stats.vonmises(2.0, 2.5)
    found, draws = run(lambda d: (summary(d), d.rvs(200, key)), ours)
    with np.errstate(invalid="ignore"):
        assert_close(found, summary(theirs))
    assert abs(draws).max() <= np.float32(np.pi)
    ends = {"lb": -np.pi, "ub": np.pi}
    np.testing.assert_allclose(ours.expect(**ends), theirs.expect(**ends), rtol=1e-5)


MATRIX = np.array([[2.0, 0.5], [0.5, 1.0]])


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("name", ["wishart", "invwishart"])
def test_matrices_lie_along_the_first_two_axes(name):
    def summary(module):
        family, stack = getattr(module, name), np.stack([MATRIX, 2 * MATRIX, np.eye(2)], -1)
        moments = {m: getattr(family, m)(6.5, MATRIX) for m in ("mean", "mode", "var")}
        return moments | {"stack": family.logpdf(stack, 6.5, [1, 2])}

    assert_close(run(lambda: summary(stats)), summary(scipy.stats))


@pytest.mark.exhaustive
def test_the_other_vectors_take_scipys_arguments():
    def summary(module):
        counts = module.dirichlet_multinomial([1.5, 2.0], 4)
        return {
            "t": module.multivariate_t.logpdf(MATRIX, [0, 1], MATRIX, 3),
            "t by default": module.multivariate_t.pdf([0.5, 2.0]),
            "directions": module.vonmises_fisher.logpdf(np.eye(2), [0.6, 0.8], 3),
            "counts": counts.pmf([[1, 3], [4, 0]]),
            "cov": counts.cov(),
            "numbers": module.wishart.pdf([1.0, 2.0], 3, 2.0),
        }

    assert_close(run(lambda: summary(stats)), summary(scipy.stats))
