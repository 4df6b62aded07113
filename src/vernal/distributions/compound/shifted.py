"""SciPy's `loc` for a discrete family."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, Real

from vernal import constraints
from vernal.core.batched import Shape
from vernal.core.precision import at_least_float32
from vernal.core.trees import is_traced
from vernal.distributions.averaging import Rule
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import kl_divergence, no_rule, reduction, register_kl
from vernal.distributions.wrapper import Wrapper
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats
from vernal.special.logs import Tails

whole = constraints.integer_interval(-jnp.inf, jnp.inf)


class Shifted(Wrapper):
    """The distribution of `loc + K`, for a count K ~ `base` and a whole number `loc`."""

    loc: Parameter[Real[Array, "*#batch"]] = parameter(whole)
    _never_learned = ("loc",)

    @property
    def support(self) -> constraints.Constraint:
        low, high = self.base.support.bounds
        return constraints.integer_interval(low + self._shift, high + self._shift)

    def _wrapped(self) -> tuple[()]:
        return ()

    @property
    def _shift(self) -> Floats:
        return self.loc.astype(at_least_float32(self._float_type))

    def _log_prob(self, x: Floats) -> Floats:
        return self.base._hooks._log_prob(x - self._shift)

    def _prob(self, x: Floats) -> Floats:
        return self.base._hooks._prob(x - self._shift)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        count = self.base._hooks._sample(key, shape).astype(jnp.int32)
        x = count + self.loc.astype(jnp.int32)
        has_overflowed = (count < 0) | (x < self.loc) | (self.loc.astype(jnp.int32) != self.loc)
        return jnp.where(has_overflowed, self._overflow_mark, x)

    @property
    def _overflow_mark(self) -> Array:
        return jnp.where(self.loc < 0, jnp.iinfo(jnp.int32).min, jnp.int32(-1))

    def _is_too_large(self, draws: Array) -> Any:
        return draws == self._overflow_mark

    def _cdf(self, x: Floats) -> Floats:
        return self.base._hooks._cdf(x - self._shift)

    def _sf(self, x: Floats) -> Floats:
        return self.base._hooks._sf(x - self._shift)

    def _log_tails(self, x: Floats) -> Tails:
        return self.base._hooks._log_tails(x - self._shift)

    def _icdf(self, q: Floats) -> Floats:
        return self.base._hooks._icdf(q) + self._shift

    def _isf(self, q: Floats) -> Floats:
        return self.base._hooks._isf(q) + self._shift

    def _mean(self) -> Floats:
        return self.base.mean() + self._shift

    def _mode(self) -> Floats:
        return self.base._mode() + self._shift

    def _variance(self) -> Floats:
        return self.base.variance()

    def _skewness_and_kurtosis(self) -> Standardized:
        return self.base.skewness(), self.base.kurtosis()

    def _entropy(self) -> Floats:
        return self.base.entropy()

    def _quadrature(self, low: Any, high: Any) -> Rule:
        rule = self.base._quadrature(low - self._shift, high - self._shift)
        return rule._replace(points=rule.points + self._shift)


@register_kl(Shifted, Shifted)
@reduction
def _kl(p: Shifted, q: Shifted) -> Floats:
    is_same = p.loc == q.loc
    if not is_traced(is_same) and not is_same.all():
        raise no_rule(p, q, ", which are counts with different values of loc")
    return kl_divergence(p.base, q.base) * jnp.where(is_same, 1.0, jnp.nan)


def shifted(base: Distribution, loc: Any) -> Distribution:
    return base if loc is None else Shifted(base, loc)
