import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from tests.distributions.families import run
from vernal.special import elementary, gamma, linalg, normal, roots, rows, student


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request, x64):
    return request.param


def exact(function, *arrays):
    with mpmath.workdps(60):
        return np.vectorize(lambda *a: float(function(*(mpmath.mpf(float(v)) for v in a))))(*arrays)


def assert_within_roundings(found, wanted, count, floor=0):
    eps = np.finfo(found.dtype).eps
    assert_allclose(found, wanted, rtol=count * eps, atol=count * eps * floor)


def test_log1p_and_its_derivative_are_accurate_everywhere(dtype):
    x = np.concatenate([np.linspace(-0.999, 1, 800), np.logspace(-30, 30, 40), [-1e-20]])
    x = x.astype(dtype)
    value, slope = jax.jit(jax.vmap(jax.value_and_grad(elementary.log1p)))(x)
    assert_within_roundings(value, exact(mpmath.log1p, x), 2)
    assert_within_roundings(slope, 1 / (1 + x.astype(float)), 2)


def test_log1p_at_its_limits(x64):
    assert_array_equal(run(elementary.log1p, np.array([-1, -2, inf, nan])), [-inf, nan, inf, nan])


def test_log1mexp_is_accurate_at_both_ends(dtype):
    x = -np.concatenate([np.logspace(-30, 1.5, 60), np.linspace(0.6, 1.3, 50)]).astype(dtype)
    wanted = exact(lambda x: mpmath.log(-mpmath.expm1(x)), x)
    assert_within_roundings(run(elementary.log1mexp, x), wanted, 4)


def test_guarded_functions_have_gradient_zero_where_the_plain_ones_give_nan():
    def results(zero, impossible):
        return [
            jax.value_and_grad(elementary.log_or_minus_inf)(zero),
            jax.value_and_grad(elementary.sqrt_or_zero)(zero),
            jax.value_and_grad(lambda x: rows.log_sum_exp(x + impossible))(zero),
        ]

    assert_array_equal(run(results, 0.0, np.full(2, -inf)), [[-inf, 0], [0, 0], [-inf, 0]])


def test_the_gradient_of_divide_does_not_square_the_divisor():
    assert_allclose(run(jax.grad(elementary.divide, (0, 1)), 1e-30, 1e-25), [1e25, -1e20], 1e-6)


def test_the_half_step_gamma_ratio_matches_mpmath(dtype):
    a = np.concatenate([np.logspace(-20, 20, 41), np.linspace(0.1, 13, 130)]).astype(dtype)
    wanted = exact(lambda a: mpmath.loggamma(a + 0.5) - mpmath.loggamma(a) - mpmath.log(a) / 2, a)
    # It is a term of a log density, so its absolute error is what counts.
    assert_within_roundings(run(gamma.log_half_step_ratio, a), wanted, 4, floor=1)


def test_erfcx_and_the_normal_log_cdf_have_no_seam_between_their_regimes(dtype):
    x = np.concatenate([np.linspace(0, 30, 121), [1e3, 1e15]]).astype(dtype)
    erfcx, log_cdf = run(lambda x: (normal.erfcx(x), normal.log_cdf(-x)), x)
    # Squares of these quarters are exact, so exp(x^2) adds no error of its own.
    assert_within_roundings(erfcx, special.erfcx(x.astype(float)), 16)
    assert_within_roundings(log_cdf, special.log_ndtr(-x.astype(float)), 8)


def test_students_tail_matches_mpmath(dtype):
    df = np.array([0.01, 1, 2.5, 9, 40, 300], dtype)[:, None]
    w = np.array([0, 1e-6, 0.03, 0.2, 0.7, 1.3, 4, 50, 1e10, 1e30], dtype)

    def log_tail(df, w):
        return mpmath.log(mpmath.betainc(df / 2, 0.5, 0, 1 / (1 + w * w), regularized=True) / 2)

    found = run(lambda df, w: student.log_tail(df, w, jnp.log(w)), df, w)
    assert_within_roundings(found, exact(log_tail, df, w), 16)


def test_roots_are_found_from_a_bad_guess_with_implicit_derivatives():
    def root(target):
        guess = jnp.float32(-1e30)
        return roots.invert_increasing(
            lambda x: (jnp.arcsinh(x), 1 / jnp.hypot(1, x)), target, guess, -inf, inf
        )

    target = np.array([-3, 0.5, 10, 200, -200, nan])
    x, slope = run(jax.vmap(jax.value_and_grad(root)), target)
    assert_allclose(x, [*np.sinh(target[:3]), inf, -inf, nan], rtol=1e-5)
    assert_allclose(slope[:3], np.cosh(target[:3]), rtol=1e-5)


def test_the_first_integer_is_found_in_an_unbounded_range():
    def first(edge):
        return roots.first_integer(lambda k: k >= edge, jnp.zeros(5), jnp.full(5, inf))

    assert_array_equal(run(first, np.array([-4, 0.5, 7, 1e7, nan])), [0, 1, 7, 1e7, inf])


@pytest.mark.parametrize(
    ("matrices", "vectors"), [((), ()), ((2, 1), (4, 1, 5)), ((1, 3), (2, 3)), ((2,), (0, 1))]
)
def test_solve_lower_broadcasts_like_numpy(matrices, vectors):
    rng = np.random.default_rng(0)
    factor = np.tril(rng.normal(size=(*matrices, 3, 3))) + 4 * np.eye(3)
    x = rng.normal(size=(*vectors, 3))
    found = run(lambda f, x: [linalg.solve_lower(f, x, flag) for flag in (False, True)], factor, x)
    wanted = [np.linalg.solve(f, x[..., None])[..., 0] for f in (factor, factor.mT)]
    assert np.shape(found) == np.shape(wanted)
    assert_allclose(found, wanted, atol=1e-6)
