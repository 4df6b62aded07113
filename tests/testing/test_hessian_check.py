"""`check_distribution` names a second derivative that is wrong where the first is right."""

import re

import jax
import jax.numpy as jnp
import pytest
from jax.lax import stop_gradient

from tests.testing.test_distribution_check import HALF_LOG_2PI, Ball, Bell, failed, report
from vernal import constraints
from vernal import distributions as dist
from vernal.testing import check_distribution


def bell_with(log):
    class Custom(Bell):
        def _log_prob(self, x):
            return -(((x - self.loc) / self.scale) ** 2) / 2 - log(self.scale) - HALF_LOG_2PI

    return Custom(1.0, 2.0)


def log_by_jvp(reciprocal):
    log = jax.custom_jvp(jnp.log)
    log.defjvp(lambda x, dx: (log(*x), dx[0] * reciprocal(*x)))
    return log


def log_by_vjp(reciprocal):
    log = jax.custom_vjp(lambda x: jnp.log(x))
    log.defvjp(lambda x: (jnp.log(x), x), lambda x, g: (g * reciprocal(x),))
    return log


def reciprocal_by_vjp(factor):
    """It has no forward mode."""
    reciprocal = jax.custom_vjp(lambda x: 1 / x)
    reciprocal.defvjp(lambda x: (1 / x, x), lambda x, g: (-factor * g / x**2,))
    return reciprocal


def test_a_stopped_gradient_in_a_custom_rule_is_named():
    text = report(bell_with(log_by_jvp(lambda x: 1 / stop_gradient(x))))
    assert re.search(
        "1 check.\n- Hessian of log_prob: .* a change in scale changes the derivative with "
        "respect to scale .* by jax.hessian .*\n.* stop_gradient",
        text,
    )


def test_a_nan_that_only_reverse_mode_meets_is_named():
    text = report(bell_with(log_by_jvp(lambda x: jnp.where(x > 0, 1 / x, jnp.sqrt(-x)))))
    assert re.search("1 check.\n.* nan by jax.grad of jax.grad .*\n.* jnp.where", text)


@pytest.mark.exhaustive
def test_a_mode_that_jax_refuses_is_skipped_and_the_other_is_checked():
    check_distribution(bell_with(log_by_vjp(reciprocal_by_vjp(1))))
    assert "by jax.grad of jax.grad" in report(bell_with(log_by_vjp(reciprocal_by_vjp(2))))


@pytest.mark.exhaustive
def test_a_rule_with_no_derivative_in_either_mode_is_skipped():
    def reciprocal(x):
        like = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return jax.pure_callback(lambda x: 1 / x, like, x, vmap_method="broadcast_all")

    check_distribution(bell_with(log_by_vjp(reciprocal)))


@pytest.mark.exhaustive
def test_a_missing_mixed_term_of_a_vector_is_named():
    @jax.custom_jvp
    def squared_distance(x, loc):
        return (x - loc) ** 2

    @squared_distance.defjvp
    def _(primals, tangents):
        (x, loc), (dx, dloc) = primals, tangents
        change = 2 * (x - loc) * dx - 2 * (stop_gradient(x) - loc) * dloc
        return squared_distance(x, loc), change

    class Careless(Ball):
        def _log_prob(self, x):
            squares = squared_distance(x, self.loc).sum(-1) / self.scale**2
            return -squares / 2 - 3 * (jnp.log(self.scale) + HALF_LOG_2PI)

    text = report(Careless(jnp.ones(3), 1.5))
    assert re.search("Hessian of log_prob: .* a change in x .* with respect to loc", text)


@pytest.mark.exhaustive
def test_the_hessian_of_a_tail_is_named():
    log = log_by_jvp(lambda x: 1 / stop_gradient(x))

    class Careless(dist.Distribution):
        rate: jax.Array = dist.parameter(constraints.positive)
        support = constraints.nonnegative

        def _log_prob(self, x):
            return jnp.log(self.rate) - self.rate * x

        def _log_cdf(self, x):
            return log(-jnp.expm1(-self.rate * x))

    assert failed(Careless(2.0)) == {"Hessian of log_cdf"}


@pytest.mark.exhaustive
def test_a_family_with_nothing_to_differentiate_passes():
    class Die(dist.Distribution):
        sides: jax.Array = dist.parameter(constraints.nonnegative_integer)

        @property
        def support(self):
            return constraints.integer_interval(1, self.sides)

        def _log_prob(self, x):
            return -jnp.log(self.sides)

    check_distribution(Die(6))
