import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scoringrules

from tests.metrics import predictions as p
from tests.metrics.crps_cases import CASES, by_quadrature
from vernal import constraints, metrics
from vernal import distributions as dist


def test_the_closed_form_matches_scoringrules_however_the_normals_are_nested():
    first, rest = dist.Normal(p.LOC[:, 0], p.SCALE[:, 0]), dist.Normal(p.LOC[:, 1:], p.SCALE[:, 1:])
    halves = dist.Categorical(probs=[1, 1])
    forms = (
        p.mixed(dist.Normal(p.LOC, p.SCALE)),
        dist.Mixture(halves, [first, dist.Mixture(halves, rest)]),
    )
    weights = np.broadcast_to(p.WEIGHTS, p.LOC.shape)
    expected = scoringrules.crps_mixnorm(p.Y, p.LOC, p.SCALE, weights).mean()
    for pred in forms:
        assert metrics.crps(pred, p.Y) == pytest.approx(expected, rel=1e-6)


def test_a_narrow_normal_scores_its_absolute_error():
    value, slope = jax.jit(jax.value_and_grad(lambda m: metrics.crps(dist.Normal(m, 1e-30), 3e9)))(
        0.0
    )
    assert (value, slope) == (3e9, -1)


def test_the_integral_matches_scoringrules_over_several_chunks():
    loc, y = np.random.default_rng(0).normal(size=(2, 515))
    expected = scoringrules.crps_logistic(y, loc, 0.5).mean()
    assert metrics.crps(dist.Logistic(loc, 0.5), y) == pytest.approx(expected, rel=1e-6)


# The rest take long to compile. Running crps_cases scores them all.
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "name", ["Student-t mixture", "Weibull", "Geometric mixture", "counts among numbers"]
)
def test_hard_cases_match_scipy(name):
    np.testing.assert_allclose(CASES[name].actual(), CASES[name].expected(), rtol=3e-5)


def test_ordered_labels_get_the_ranked_probability_score():
    probs = np.random.default_rng(0).dirichlet(np.full(300, 0.02), 4)
    y = np.array([0, 17, 150, 299])
    expected = ((probs.cumsum(1) - (y[:, None] <= np.arange(300))) ** 2).sum(1).mean()
    assert metrics.crps(dist.Categorical(probs=probs), y) == pytest.approx(expected, rel=1e-5)


@pytest.mark.exhaustive
def test_in_float64_values_and_gradients_match_scipy_across_point_masses(x64):
    case = CASES["ZeroInflated"]
    rows = np.array([(0.25, 0, -1.5), (0.25, 0, 0.3), (0.5, -20, -40), (0.99, 300, 7)])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(case.score)))(rows)

    def reference(row):
        return by_quadrature(case.reference(*row[:-1]), row[-1])

    np.testing.assert_allclose(values, [reference(row) for row in rows], rtol=1e-9)
    for row, gradient in zip(rows, np.asarray(gradients), strict=True):
        slopes = [(reference(row + h) - reference(row - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
        np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-6)


@pytest.mark.exhaustive
def test_point_predictions_get_the_score_of_a_sample_and_its_gradient():
    def by_pairs(points):
        gaps = points[:, None] - points[:, :, None]
        spread = (jnp.sign(gaps) * gaps) @ p.WEIGHTS @ p.WEIGHTS
        return (abs(points - p.Y[:, None]) @ p.WEIGHTS - spread / 2).mean()

    def score(points):
        return metrics.crps(p.mixed(dist.Delta(points)), p.Y)

    actual, expected = (jax.jit(jax.value_and_grad(f))(p.LOC) for f in (score, by_pairs))
    assert actual[0] == pytest.approx(float(expected[0]), rel=1e-6)
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-7)


@pytest.mark.exhaustive
def test_a_tail_too_heavy_is_infinite_and_what_is_invalid_is_nan():
    score = jax.jit(jax.vmap(lambda df, y: metrics.crps(dist.StudentT(df), y)))
    cases = np.array([(1, 0), (0.5, 0), (0.1, 0), (3, np.inf), (-1, 0), (3, np.nan)])
    expected = [np.log(4) / np.pi, np.inf, np.inf, np.inf, np.nan, np.nan]
    np.testing.assert_allclose(score(*cases.T), expected, rtol=1e-5)


def test_the_upper_tail_of_a_family_of_ones_own_comes_from_its_own_formula():
    class Lomax(dist.Distribution):
        shape: jax.Array = dist.parameter(constraints.positive)
        support = constraints.nonnegative

        def _log_prob(self, x):
            return jnp.log(self.shape) - (self.shape + 1) * jnp.log1p(x)

        def _log_sf(self, x):
            return -self.shape * jnp.log1p(x)

        def _log_cdf(self, x):
            return jnp.log(-jnp.expm1(self._log_sf(x)))  # It rounds to 0 far out.

    # At y = 0 the score is the integral of sf^2.
    assert metrics.crps(Lomax([0.6]), [0.0]) == pytest.approx(1 / (2 * 0.6 - 1), rel=1e-4)
    assert metrics.crps(Lomax([0.5]), [0.0]) == np.inf
