"""Angles and unit vectors."""

import jax
import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from tests.distributions.families import run
from vernal import distributions as dist
from vernal import metrics
from vernal.data import Between


def test_an_angle_has_one_density_however_it_is_written_also_in_a_mixture():
    each = dist.VonMises([3.0, -3.0], 4.0)
    x = np.float32([-2.5, 2 * np.pi - 2.5, -2.5 - 4 * np.pi])
    found = run(dist.Mixture(dist.Categorical(probs=[1, 3]), each).prob, x)
    assert_allclose(found, stats.vonmises.pdf(-2.5, 4, [3, -3]) @ [0.25, 0.75], rtol=1e-5)


def test_members_on_both_sides_of_pi_average_to_near_pi():
    def results(loc):
        d = dist.Mixture(dist.Categorical(probs=[1, 3]), dist.VonMises(loc, [4.0, 9.0]))
        return d.mean(), d.variance(), d.stddev() ** 2

    lengths = special.i1([4, 9]) / special.i0([4, 9])
    resultant = lengths * np.exp([3j, -3j]) @ [0.25, 0.75]
    wanted = [np.angle(resultant), 1 - abs(resultant), 1 - abs(resultant)]
    assert_allclose(run(results, np.float32([3, -3])), wanted, rtol=1e-5)


@pytest.mark.exhaustive
def test_the_tails_of_a_narrow_angle_match_an_integral():
    concentration, x = np.float32([300, 300, 1e6, 1e6]), np.float32([0.4, -1, 0.499, 0.49])
    found = run(lambda c: dist.VonMises(0.5, c).log_cdf(x), concentration)
    for value, c, end in zip(found, concentration.astype(float), x.astype(float), strict=True):
        d = stats.vonmises(c, 0.5)
        wanted = integrate.tanhsinh(d.logpdf, end - 10 / c**0.5, end, log=True).integral
        assert_allclose(value, wanted, rtol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("size", [2, 200])
def test_directions_have_the_mean_cosine_and_its_derivative_in_any_dimension(size, key):
    concentration, mode = np.float32([0.5, 30, 1e4]), -np.eye(size, dtype=np.float32)[0]

    def cosines(c):
        d = dist.VonMisesFisher(mode, c)
        x = d.sample(key, 3000)
        return (x @ mode).mean(0).sum(), (x, d.mean() @ mode)

    slope, (x, mean) = run(jax.grad(cosines, has_aux=True), concentration)
    c = concentration.astype(float)
    cosine = np.array([float(mp.besseli(size / 2, k) / mp.besseli(size / 2 - 1, k)) for k in c])
    variance = 1 - cosine**2 - (size - 1) * cosine / c
    assert_allclose(np.linalg.norm(x, axis=-1), 1, rtol=1e-6)
    assert_allclose(mean, cosine, rtol=1e-5)
    assert (abs((x.astype(float) @ mode).mean(0) - cosine) < 5 * np.sqrt(variance / 3000)).all()
    assert_allclose(slope, variance, rtol=0.1)


@pytest.mark.exhaustive
def test_an_interval_of_angles_may_cross_pi():
    low, high = np.float32([3, 3.5, -9]), np.float32([4.5, 4.5, 9])
    found = run(
        lambda loc: metrics.nll(dist.VonMises(loc, 4.0), Between(low, high)), np.full(3, 4.0)
    )
    masses = np.diff(stats.vonmises(4, 4).cdf([low, high]), axis=0).clip(0, 1)
    assert_allclose(found, -np.log(masses).mean(), rtol=1e-5)


def test_compounds_on_a_line_reject_what_would_cut_an_angle():
    with pytest.raises(ValueError, match="Give bounds between those"):
        dist.Truncated(dist.VonMises(4.0, 4.0), 2.0, 5.0)
    with pytest.raises(ValueError, match="is a distribution of angles"):
        dist.ZeroInflated(dist.VonMises(4.0, 4.0), gate=0.1)


def test_a_uniform_background_leaves_the_gradient_of_a_mixture_finite():
    def variance(concentration):
        return dist.Mixture(
            dist.Categorical(probs=[1, 1]), dist.VonMises([0.0, 1.0], concentration)
        ).variance()

    assert_allclose(run(jax.grad(variance), np.float32([0, 1]))[0], -np.cos(1) / 4, rtol=1e-5)
