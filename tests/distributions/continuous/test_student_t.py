import jax
import mpmath
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.distributions.families import run
from vernal.distributions import StudentT


def exact_log_prob(df, x):
    df, x = mpmath.mpf(float(df)), mpmath.mpf(float(x))
    front = mpmath.loggamma((df + 1) / 2) - mpmath.loggamma(df / 2) - mpmath.log(df * mpmath.pi) / 2
    return front - (df + 1) / 2 * mpmath.log1p(x * x / df)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_prob_matches_mpmath_for_any_df_and_distance(dtype, x64):
    df = np.array([1e-3, 0.5, 1, 7.9, 8, 23.9, 24, 1e3, 1e12], dtype)[:, None]
    x = np.array([0, 1e-3, -1, 6, 1e5, -1e25], dtype)
    with mpmath.workdps(50):
        wanted = np.vectorize(lambda *a: float(exact_log_prob(*a)))(df, x)
    found = run(lambda df, x: StudentT(df).log_prob(x), df, x)
    assert_allclose(found, wanted, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.exhaustive
def test_quantiles_match_scipy_in_both_tails():
    df, q = np.array([1, 2.5, 30, 1e6])[:, None], np.array([2.0**-60, 2.0**-10, 0.375, 0.5, 0.875])
    icdf, isf = run(lambda df, q: (StudentT(df, 1, 2).icdf(q), StudentT(df, 1, 2).isf(q)), df, q)
    assert_allclose(icdf - 1, 2 * stats.t.ppf(q, df), rtol=2e-5, atol=1e-12)
    assert_allclose(isf - 1, -2 * stats.t.ppf(q, df), rtol=2e-5, atol=1e-12)


def test_moments_that_do_not_exist_are_nan_or_infinite():
    def moments(df):
        d = StudentT(df, 1, 2)
        return d.mean(), d.variance(), d.stddev(), d.mode()

    mean, variance, stddev, mode = run(moments, np.array([0.5, 1, 1.5, 2, 4]))
    assert_array_equal(mean, [nan, nan, 1, 1, 1])
    assert_allclose([variance, stddev**2], [[nan, nan, inf, inf, 8]] * 2, rtol=1e-6)
    assert_array_equal(mode, 1)


def test_entropy_does_not_cancel_at_large_df():
    df = np.array([0.1, 1, 50, 1e4, 1e9])
    assert_allclose(run(lambda df: StudentT(df).entropy(), df), stats.t.entropy(df), rtol=1e-6)


def test_curvature_at_the_mode_is_right():
    assert_allclose(run(jax.grad(jax.grad(StudentT(4.0).log_prob)), 0.0), -5 / 4, rtol=1e-6)


@pytest.mark.exhaustive
def test_draws_at_tiny_df_stay_finite_and_keep_the_true_share_beyond_the_floats(key):
    def draws(df):
        x, unrounded = StudentT(df).sample_and_log_prob(key, 4000)
        return x, unrounded, StudentT(df).log_prob(x)

    x, *log_probs = run(draws, 0.01)
    assert np.isfinite([x, *log_probs]).all()
    assert_allclose((abs(x) > 1e30).mean(), 2 * stats.t.sf(1e30, 0.01), atol=0.035)
