"""`check_distribution` names each planted fault, and no other.

Families here write few hooks, since each one is a program to compile. Several faults share a family
where they cannot mask each other.
"""

import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import stop_gradient

import vernal as vn
from vernal import constraints
from vernal import distributions as dist
from vernal.testing import check_distribution

HALF_LOG_2PI = math.log(2 * math.pi) / 2


def report(d):
    with pytest.raises(AssertionError) as caught:
        check_distribution(d)
    return str(caught.value)


def failed(d):
    return set(re.findall(r"^- (.+?):", report(d), re.MULTILINE))


class Bell(dist.Distribution):
    """A sound normal, with a density alone."""

    loc: jax.Array = dist.parameter(constraints.real)
    scale: jax.Array = dist.parameter(constraints.positive)
    support = constraints.real

    def _log_prob(self, x):
        return -(((x - self.loc) / self.scale) ** 2) / 2 - jnp.log(self.scale) - HALF_LOG_2PI


class DrawnBell(Bell):
    def _sample(self, key, shape):
        return self.loc + self.scale * jax.random.normal(key, shape)


class Ball(dist.Distribution):
    """A sound normal vector with one scale."""

    loc: jax.Array = dist.parameter(constraints.real_vector)
    scale: jax.Array = dist.parameter(constraints.positive)
    support = constraints.real_vector

    def _log_prob(self, x):
        scale = self.scale[..., None]
        return (-(((x - self.loc) / scale) ** 2) / 2 - jnp.log(scale) - HALF_LOG_2PI).sum(-1)

    def _sample(self, key, shape):
        return self.loc + self.scale[..., None] * jax.random.normal(key, shape + self.event_shape)


def test_a_missing_constant_is_measured_and_not_blamed_on_other_methods():
    class Unnormalised(DrawnBell):
        def _log_prob(self, x):
            return super()._log_prob(x) + HALF_LOG_2PI

        def _mean(self):
            return self.loc

    assert report(Unnormalised([1.0, 300.0], 2.0)).splitlines() == [
        "Unnormalised fails 1 check.",
        "- normalisation: the density integrates to 2.5066, not 1 (d[0]: loc=1, scale=2).",
        "  _log_prob is off by 0.91894: a constant or a Jacobian is missing, or the support is "
        "wrong.",
    ]


@pytest.mark.exhaustive
def test_a_term_that_vanishes_at_the_given_parameters_is_missed_nearby():
    class NoJacobian(Bell):
        def _log_prob(self, x):
            return super()._log_prob(x) + jnp.log(self.scale)

    assert re.search(r"normalisation: .* \(near d: loc=", report(NoJacobian(0.0, 1.0)))


@pytest.mark.exhaustive
def test_wrong_statistics_are_each_named():
    class Careless(Bell):
        def _mean(self):
            return self.loc + self.scale / 20

        def _variance(self):
            return self.scale

        def _entropy(self):
            return jnp.log(self.scale) + HALF_LOG_2PI

        def _mode(self):
            return -self.loc

    assert failed(Careless(1.0, 2.0)) == {"mean", "variance", "entropy", "mode"}


def test_a_wrong_sampler_cdf_and_quantile_are_each_named():
    class Careless(Bell):
        def _sample(self, key, shape):
            return self.loc + self.scale**2 * jax.random.normal(key, shape)

        def _cdf(self, x):
            return jax.nn.sigmoid(1.702 * (x - self.loc) / self.scale)  # Off by 0.0095 at most.

        def _icdf(self, q):
            return self.loc + self.scale * jnp.log(q / (1 - q))

    assert failed(Careless(1.0, 1.25)) == {"sample", "cdf", "icdf"}


@pytest.mark.exhaustive
def test_a_discrete_cdf_must_include_its_argument():
    class Failures(dist.Distribution):
        probs: jax.Array = dist.parameter(constraints.unit_interval)
        support = constraints.nonnegative_integer

        def _log_prob(self, x):
            return jnp.log(self.probs) + x * jnp.log1p(-self.probs)

        def _cdf(self, x):
            return 1 - (1 - self.probs) ** x

        def _sf(self, x):
            return (1 - self.probs) ** (x + 1)

    assert failed(Failures(0.25)) == {"cdf", "cdf and sf", "icdf", "sample"}


@pytest.mark.exhaustive
def test_hooks_that_reduce_or_index_batch_axes_are_named():
    class Careless(Bell):
        def _mean(self):
            return self.loc.mean()

        def _stddev(self):
            return self.scale[0]

        def _sample(self, key, shape):
            return self.loc + self.scale.max() * jax.random.normal(key, shape)

    across = {f"{name} across a batch" for name in ("mean", "variance", "stddev", "sample")}
    assert failed(Careless(1.0, 2.0)) == across | {"no batch axes"}


@pytest.mark.exhaustive
def test_a_density_summed_over_every_axis_is_named():
    class Summed(Ball):
        def _log_prob(self, x):
            return super()._log_prob(x).sum()

    assert "log_prob across a batch" in failed(Summed(np.zeros(3), 1.0))


@pytest.mark.exhaustive
def test_a_hook_that_needs_parameters_of_one_shape_is_named():
    class Stacking(Bell):
        def _mean(self):
            return jnp.stack([self.loc, self.scale], -1)[..., 0]

    assert failed(Stacking(0.0, 1.0)) == {"empty, padded batch"}


def test_a_python_branch_on_a_parameter_is_named():
    class Branching(Bell):
        def _log_prob(self, x):
            return super()._log_prob(x) if (self.scale > 0).all() else -jnp.inf

    assert failed(Branching(0.0, 1.0)) == {"log_prob under jit"}


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("noise_shape", "where"),
    [
        (lambda shape: shape[:1] + (1,) * len(shape[1:]), "batch"),
        (lambda shape: shape[1:], "sample"),
    ],
)
def test_shared_noise_is_named_with_its_axis(noise_shape, where):
    class Shared(Bell):
        def _sample(self, key, shape):
            noise = jax.random.normal(key, noise_shape(shape))
            return self.loc + self.scale * jnp.broadcast_to(noise, shape)

    assert re.search(f"1 check.\n- shared noise: draws along .+ {where} axis", report(Shared(0, 1)))


def test_stopped_wrong_and_nan_gradients_are_each_named():
    @jax.custom_vjp
    def log(x):
        return jnp.log(x)

    log.defvjp(lambda x: (jnp.log(x), x), lambda x, g: (1.25 * g / x,))

    class Careless(Bell):
        def _log_prob(self, x):
            return super()._log_prob(stop_gradient(x))

        def _sample(self, key, shape):
            return self.loc + stop_gradient(self.scale) * jax.random.normal(key, shape)

        def _mean(self):
            return jnp.where(self.scale > 0, self.loc, jnp.sqrt(-self.scale))

        def _entropy(self):
            return log(self.scale) + HALF_LOG_2PI + 0.5

    text = report(Careless(1.0, 2.0))
    assert text.startswith("Careless fails 4 checks.")
    assert re.search("gradient of log_prob: .* a change in x has a derivative of -?0 by", text)
    assert re.search("gradient of sample: .* a change in scale has a derivative of 0 by", text)
    assert re.search("gradient of mean: .* derivative of nan .*\n.* jnp.where", text)
    assert "gradient of entropy: a change in scale" in text


def test_a_stored_shape_and_an_undeclared_array_are_named():
    class Stored(Bell):
        shape: tuple = vn.field(static=True)
        precision: jax.Array

        def __init__(self, loc, scale):
            self.loc, self.scale, self.shape, self.precision = loc, scale, loc.shape, 1 / scale

        @property
        def batch_shape(self):
            return self.shape

    d = Stored(jnp.zeros(2), jnp.ones(2))
    assert failed(d) == {"fields", "vmap", "scan", "stacking", "indexing"}
    assert "static fields: shape" in report(d)


@pytest.mark.exhaustive
def test_a_vector_density_without_its_determinant_and_wrong_moments_are_named():
    class Careless(Ball):
        def _log_prob(self, x):
            return super()._log_prob(x) + 2 * jnp.log(self.scale)

        def _mean(self):
            return -self.loc

        def _covariance(self):
            return self.scale[..., None, None] ** 2 * jnp.ones(self.event_shape * 2)

    d = Careless(np.ones(3), 1.5)
    assert failed(d) == {"normalisation", "mean", "covariance"}
    assert float(re.findall(r"is about ([\d.]+)", report(d))[0]) == pytest.approx(2.25, rel=0.05)


@pytest.mark.exhaustive
def test_coordinates_that_share_their_noise_are_blamed_on_the_sampler():
    class Shared(Ball):
        def _sample(self, key, shape):
            return self.loc + (self.scale * jax.random.normal(key, shape))[..., None]

    assert failed(Shared(np.ones(3), 1.5)) == {"sample"}


class Power(dist.Distribution):
    """Singular at 0 for a small power, where draws underflow, and bounded by a parameter."""

    power: jax.Array = dist.parameter(constraints.positive)
    high: jax.Array = dist.parameter(constraints.positive)

    @property
    def support(self):
        return constraints.interval(0, self.high)

    def _log_prob(self, x):
        return jnp.log(self.power) + self.power * jnp.log(x / self.high) - jnp.log(x)

    def _sample(self, key, shape):
        return self.high * jnp.exp(-jax.random.exponential(key, shape) / self.power)

    def _mean(self):
        return self.high * self.power / (self.power + 1)


class Pareto(dist.Distribution):
    """Has a mean only past an index of 1, and a variance past 2."""

    index: jax.Array = dist.parameter(constraints.positive)
    support = constraints.interval(1, math.inf)

    def _log_prob(self, x):
        return jnp.log(self.index) - (self.index + 1) * jnp.log(x)

    def _sample(self, key, shape):
        return jnp.exp(jax.random.exponential(key, shape) / self.index)

    def _mean(self):
        return jnp.where(self.index > 1, self.index / (self.index - 1), jnp.inf)

    def _variance(self):
        return jnp.where(self.index > 2, self._mean() ** 2 / self.index / (self.index - 2), jnp.inf)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "make",
    [
        lambda: Power([[1e-3], [0.3], [1], [300]], [1e-3, 5]),
        lambda: Pareto([0.05, 0.9, 1.05, 1.9, 2.1, 4]),
        lambda: Bell([0, 1e3, -1e4, 1e-6], [1e-9, 1e-2, 1e6, 1e-6]),
        lambda: dist.Categorical(probs=[[1, 0, 0], [0, 0.5, 0.5], [1e-6, 1, 1e-4]]),
    ],
    ids=["singular", "heavy_tails", "far_scales_and_no_sampler", "on_a_boundary"],
)
def test_hard_but_sound_families_pass(make):
    check_distribution(make(), key=jax.random.PRNGKey(1))


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(TypeError, match="takes a distribution"):
        check_distribution(Bell)
    with pytest.raises(TypeError, match="outside jit"):
        jax.eval_shape(check_distribution, Bell(0.0, 1.0))
    with pytest.raises(ValueError, match="is empty"):
        check_distribution(Bell(np.zeros(0), 1.0))
    with pytest.raises(ValueError, match=r"invalid \(d: loc=0, scale=-1\)"):
        check_distribution(jax.tree.map(lambda x: x - 2, Bell(2.0, 1.0)))
