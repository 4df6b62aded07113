"""A distribution whose zeros have a probability of their own."""

from typing import Any

import jax.numpy as jnp

from vernal.core.module import copy_with
from vernal.distributions.compound.gated import Gated
from vernal.distributions.compound.truncated import Truncated
from vernal.distributions.continuous.exponential import Exponential
from vernal.special.elementary import Floats, log1mexp, sqrt_or_zero


class _AboveZero(Truncated):
    """A base that starts at 0, without its mass there."""

    def _log_mass(self) -> Floats:
        is_atom = self.base._atom_count(jnp.zeros((), self._float_type)) > 0
        return log1mexp(jnp.where(is_atom, self.base.log_prob(0), -jnp.inf))

    def _mean(self) -> Floats:
        return self.base.mean() * jnp.exp(-self._log_mass())

    def _stddev(self) -> Floats:
        excess = jnp.expm1(self._log_mass()) * self._mean() ** 2
        return sqrt_or_zero(
            jnp.maximum(self.base.variance() * jnp.exp(-self._log_mass()) + excess, 0)
        )


class Hurdle(Gated):
    """A hurdle model: 0 with probability `gate`, and otherwise a nonzero draw from `base`.

    Unlike in a `ZeroInflated`, `gate` is the whole probability of 0, so it may be lower than the
    base's. If the base has no point mass at 0, the two are the same.

    Args:
        base: A scalar distribution. If it has point masses, it must have no negative values.
        gate: The probability of 0.
        gate_logits: The log odds of a zero, in place of `gate`.

    >>> [round(float(p), 4) for p in dist.Hurdle(dist.Poisson(1.0), gate=0.25).prob([0, 1])]
    [0.25, 0.4365]
    """

    __init__ = Gated.__init__

    def _requirements(self) -> dict[str, Any]:
        fault = (
            "has point masses, so its values must be at least 0. Truncate or censor it at 0, or "
            "use ZeroInflated."
        )
        own = {fault: self.base.support.bounds[0] >= 0} if self.base._has_atoms else {}
        return super()._requirements() | own

    @property
    def _rest(self) -> Any:
        if not self.base._has_atoms:
            return self.base
        dtype, shape = self._float_type, (1,) * len(self.batch_shape)
        low = jnp.full(shape, 1 if self._is_discrete else jnp.finfo(dtype).tiny, dtype)
        # Not through the constructor, which would reject a NaN.
        fields = {"base": self.base, "low": low, "high": jnp.full(shape, jnp.inf, dtype)}
        return copy_with(_AboveZero(Exponential()), fields)

    def _log_prob(self, x: Floats) -> Floats:
        if not self._is_discrete:
            return super()._log_prob(x)
        gate, rest = self._probabilities()
        above = rest.log - self._rest._log_mass() + self.base.log_prob(x)
        return jnp.where(x == 0, gate.log, above)
