"""`fit` is at least as likely as SciPy's, and says what it cannot do."""

import warnings

import jax
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from tests.families.tiers import tiered
from tests.stats.test_names import DISCRETE, SCALARS
from vernal import stats

SHAPES = {
    name: tuple(s.stats.shapes.values()) for name, s in SCALARS.items() if name not in DISCRETE
}
SHAPES |= {"truncnorm": (-1.0, 2.0), "beta": (3.0, 4.0)}


def draws(name, *parameters, size=150):
    return getattr(scipy.stats, name).rvs(*parameters, size=size, random_state=1)


def assert_as_likely(name, data, **options):
    theirs, found = getattr(scipy.stats, name), getattr(stats, name).fit(data, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wanted = theirs.logpdf(data, *theirs.fit(data, **options)).sum()
    # Room for the widening that keeps the extremes inside the support in float32.
    assert wanted - 1e-3 <= theirs.logpdf(data, *found).sum() < np.inf
    return found


@pytest.mark.parametrize("name", [tiered(name == "gamma", name) for name in SHAPES])
def test_fit_is_as_likely_as_scipys_in_any_units(name):
    data = draws(name, *SHAPES[name])
    found = assert_as_likely(name, data)
    assert [type(value) for value in found] == [float] * (len(SHAPES[name]) + 2)
    assert assert_as_likely(name, data[:70], floc=0)[-2] == 0
    if name != "vonmises":
        theirs = getattr(scipy.stats, name)
        for unit in (1e-9, 1e9):
            moved = (data + 3) * unit
            likelihood = theirs.logpdf(moved, *getattr(stats, name).fit(moved)) + np.log(unit)
            assert_allclose(likelihood.sum(), theirs.logpdf(data, *found).sum(), atol=1e-3)


@pytest.mark.parametrize("fixed", [{"f0": 2}, {"fa": 2}, {"fix_a": 2}, {"fscale": 2}], ids=str)
def test_a_fixed_parameter_comes_back_as_given(fixed):
    assert 2 in assert_as_likely("gamma", draws("gamma", 2.5, 1, 2), **fixed)


def test_guesses_are_only_a_start_and_a_frozen_distribution_fits_alike():
    data = draws("gamma", 2.5, 1, 2)
    assert_allclose(stats.gamma(1.0).fit(data, 50, loc=9, scale=1e-3), stats.gamma.fit(data), 1e-4)


def test_a_new_number_of_rows_compiles_nothing(caplog):
    stats.gamma.fit(draws("gamma", 2.5))
    with jax.log_compiles():
        found = stats.gamma.fit(data := draws("gamma", 2.5, size=2500), floc=0)
    assert not caplog.records
    assert_allclose(found, scipy.stats.gamma.fit(data, floc=0), rtol=1e-5)


@pytest.mark.exhaustive
def test_ends_of_a_support_lie_on_the_data_and_hold_them_in_float32():
    assert stats.uniform.fit([0, 1, 4]) == (0, 4)
    assert stats.expon.fit([1, 2, 6])[0] == 1
    assert stats.pareto.fit([2, 3, 7], floc=0)[2] == 2
    for seed in range(8):
        data = np.random.default_rng(seed).uniform(3, 4, 20)
        assert np.isfinite(stats.uniform(*stats.uniform.fit(data)).logpdf(data)).all()


@pytest.mark.exhaustive
def test_hard_likelihoods():
    assert_as_likely("triang", draws("triang", 0.95, size=500))  # A maximum at many a datum.
    assert_as_likely("gennorm", draws("gennorm", 0.7))
    with warnings.catch_warnings(action="ignore"):  # The best shape is infinite.
        assert_as_likely("skewnorm", draws("halfnorm", size=30))
    assert_as_likely("genextreme", draws("genextreme", -0.7))
    assert_as_likely("lognorm", draws("lognorm", 0.1, 2, 3), fscale=3)
    assert_as_likely("gumbel_r", np.append(draws("gumbel_r"), -3e3))
    assert_as_likely("t", draws("t", 3, 0, 4).round())
    assert abs(assert_as_likely("vonmises", draws("vonmises", 4, np.pi))[1]) <= np.pi


def test_a_likelihood_without_a_maximum_is_reported():
    data = draws("gamma", 0.4, 1)
    with pytest.warns(RuntimeWarning, match="no maximum.*floc=0"):
        found = stats.gamma.fit(data)
    assert 0 < data.min() - found[1] < 1e-15


@pytest.mark.exhaustive
def test_a_search_that_does_not_converge_says_so():
    with pytest.warns(RuntimeWarning, match="t.fit did not converge"):
        stats.t.fit([0.0] * 30 + [1.0, -2.0], floc=0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: stats.norm.fit([1, np.nan, np.inf]), ValueError, "2 of the 3 values are NaN"),
        (lambda: stats.norm.fit([]), ValueError, "no data"),
        (lambda: stats.norm.fit([2, 2]), ValueError, "every value is 2"),
        (lambda: stats.gamma.fit([-1, 2], floc=0), ValueError, "outside the support when loc=0"),
        (lambda: stats.gamma.fit([0, 1, 2], floc=0), ValueError, "on or outside an end"),
        (lambda: stats.uniform.fit([0, 3], fscale=2), ValueError, "outside the support"),
        (lambda: stats.pareto.fit([1, 3], floc=0, fscale=2), ValueError, "outside the support"),
        (lambda: stats.norm.fit([1, 2], floc=0, fscale=1), ValueError, "every parameter is fixed"),
        (lambda: stats.gamma.fit([1, 2], f0=1, fa=1), ValueError, "a is fixed twice"),
        (lambda: stats.gamma.fit([1, 2], fa=-1), ValueError, "gamma.fit: a must be"),
        (lambda: stats.gamma.fit([1, 2], floc=[0, 0]), ValueError, "Give one number"),
        (lambda: stats.gamma.fit([1, 2], method="MM"), ValueError, "only the method 'MLE'"),
        (lambda: stats.gamma.fit([1, 2], fb=1), TypeError, "takes no fb.* fix_a"),
        (lambda: stats.norm.fit([1, 2], 0.0), TypeError, "as loc= and scale="),
        (lambda: jax.eval_shape(stats.norm.fit, np.ones(2)), TypeError, "outside jit"),
    ],
)
def test_what_cannot_be_fitted_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
