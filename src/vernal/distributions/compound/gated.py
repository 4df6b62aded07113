"""What distributions with a probability of their own for 0 have in common."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.distributions import evaluation
from vernal.distributions.averaging import Rule, joined, moments_about, point_mass, shape_of
from vernal.distributions.base import Distribution
from vernal.distributions.compound.demanding import Demanding
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide
from vernal.special.logs import Positive, and_complement, log_inflated, sigmoids, times_log


class Gated(Demanding):
    """0 with probability `gate`, and otherwise a draw from `_rest`, which is made from `base`."""

    _gate_logits: Parameter[Float[Array, "*#batch"]] = parameter(domains.logit, alternative=True)
    _gate: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.unit_interval, alternative=True
    )

    def __init__(
        self, base: Distribution, gate: Numeric | None = None, *, gate_logits: Numeric | None = None
    ) -> None:
        self.base, self._gate, self._gate_logits = base, gate, gate_logits

    @property
    def support(self) -> constraints.Constraint:
        return self.base.support._including(0)

    def _requirements(self) -> dict[str, Any]:
        fault = (
            "is a distribution of angles, which have no mean on the real line. Wrap it in "
            "Truncated to cut the circle at pi."
        )
        return {fault: False} if self._is_of_angles else {}

    @property
    def _is_discrete(self) -> bool:
        return self.base._is_discrete

    @property
    def reparameterized(self) -> bool:
        return False

    @property
    def gate(self) -> Float[Array, "..."]:
        """The probability of an extra zero."""
        return evaluation.statistic(self, "_gate_value", (), self._float_type)

    @property
    def gate_logits(self) -> Float[Array, "..."]:
        """The log odds of `gate`, `log(gate / (1 - gate))`."""
        return evaluation.statistic(self, "_log_odds", (), self._float_type)

    def _probabilities(self) -> tuple[Positive, Positive]:
        """The probabilities of an extra zero and of a draw from the base."""
        return sigmoids(self._gate_logits) if self._gate is None else and_complement(self._gate)

    def _gate_value(self) -> Floats:
        return self._probabilities()[0].value

    def _log_odds(self) -> Floats:
        gate, rest = self._probabilities()
        return self._gate_logits if self._gate is None else gate.log - rest.log

    @property
    def _rest(self) -> Distribution:
        return self.base

    def _log_with_zeros(self, log_base: Floats, counts_zeros: Any) -> Floats:
        gate, rest = self._probabilities()
        with_zeros = log_inflated(gate, rest, log_base)
        return jnp.where(counts_zeros, with_zeros, rest.log + log_base)

    def _point_masses(self) -> tuple[int]:
        return (0,)

    def _atom_count(self, x: Floats) -> Any:
        return jnp.where((x == 0) & (self._gate_value() > 0), 1, self._rest._atom_count(x))

    def _log_prob(self, x: Floats) -> Floats:
        # Beside a mass, a density counts for nothing.
        is_outweighed = self._atom_count(x) > self._rest._atom_count(x)
        return self._log_with_zeros(
            jnp.where(is_outweighed, -jnp.inf, self._rest.log_prob(x)), x == 0
        )

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        """From the base's, since the zeros would swamp both tails of an interval beside them."""
        is_outweighed = (low == high) & (self._atom_count(low) > self._rest._atom_count(low))
        log_base = jnp.where(is_outweighed, -jnp.inf, self._rest._log_between(low, high))
        return self._log_with_zeros(log_base, (low <= 0) & (high >= 0))

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        return jnp.where(draws == 0, 0, self._rest._inside(draws, dtype))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        gate_key, base_key = jax.random.split(key)
        gate, rest = self._probabilities()
        x, log_prob = self._rest._hooks._sample_and_log_prob(base_key, shape)
        is_extra = random.bernoulli(gate_key, gate.value, rest.value, shape) == 1
        x = jnp.where(is_extra, 0, self._rest._inside(x))
        return x, jnp.where(
            x == 0, self._log_prob(jnp.zeros((), log_prob.dtype)), rest.log + log_prob
        )

    def _tail(self, of_base: Floats, counts_zeros: Any) -> Floats:
        gate, rest = self._probabilities()
        mass = jnp.where(counts_zeros, gate.value, 0) + rest.value * of_base
        return jnp.where(mass > 1, 1, mass)

    def _cdf(self, x: Floats) -> Floats:
        return self._tail(self._rest.cdf(x), x >= 0)

    def _sf(self, x: Floats) -> Floats:
        return self._tail(self._rest.sf(x), x < 0)

    def _log_cdf(self, x: Floats) -> Floats:
        return self._log_with_zeros(self._rest.log_cdf(x), x >= 0)

    def _log_sf(self, x: Floats) -> Floats:
        return self._log_with_zeros(self._rest.log_sf(x), x < 0)

    def _icdf(self, q: Floats) -> Floats:
        if self.support.is_discrete:
            return super()._icdf(q)
        gate, rest = (probability.value for probability in self._probabilities())
        is_before = q <= rest * self._rest.cdf(0)
        return self._beside_zero(self._rest.icdf, q, is_before, ~is_before & (q <= gate), -1)

    def _isf(self, q: Floats) -> Floats:
        if self.support.is_discrete:
            return super()._isf(q)
        gate, rest = (probability.value for probability in self._probabilities())
        is_before = q < rest * self._rest.sf(0)
        return self._beside_zero(self._rest.isf, q, is_before, ~is_before & (q <= gate), 1)

    def _extremes(self) -> tuple[Any, Any]:
        has_zero, has_rest = (each.log > -jnp.inf for each in self._probabilities())
        low, high = (jnp.where(has_rest, end, 0) for end in self._rest._extremes())
        return jnp.where(has_zero & (low > 0), 0, low), jnp.where(has_zero & (high < 0), 0, high)

    def _beside_zero(
        self, invert: Any, q: Floats, is_before: Any, is_zero: Any, side: int
    ) -> Floats:
        """A quantile, for a tail that starts on `side` of 0 and takes in the gate on passing it."""
        gate, rest = (probability.value for probability in self._probabilities())
        level = divide(jnp.where(is_before, q, q - gate), jnp.where(is_zero, 1, rest))
        x = invert(jnp.where(is_zero, 0.5, jnp.minimum(level, 1)))
        return jnp.where(is_zero | ((side * x > 0) != is_before), 0, x)

    def _if_drawn(self, moment: Floats) -> Floats:
        return jnp.where(self._probabilities()[1].log == -jnp.inf, 0, moment)

    def _mean(self) -> Floats:
        return self._probabilities()[1].value * self._if_drawn(self._rest.mean())

    def _variance(self) -> Floats:
        gate, rest = self._probabilities()
        mean = self._if_drawn(self._rest.mean())
        between = gate.value * jnp.where(jnp.isinf(mean), 0, mean) ** 2
        return rest.value * (self._if_drawn(self._rest.variance()) + between)

    def _skewness_and_kurtosis(self) -> Standardized:
        (gate, rest), d, unit = self._probabilities(), self._rest, self._stddev()
        mean = d.mean() / unit
        zero = -rest.value * mean
        third, fourth = moments_about(
            gate.value * mean, d.stddev() / unit, d.skewness(), d.kurtosis()
        )
        return (
            rest.value * third + gate.value * zero**3,
            rest.value * fourth + gate.value * zero**4 - 3,
        )

    def _mode(self) -> Array:
        """Any mass outweighs a density."""
        mode = self._rest.mode()
        x, zero = mode.astype(self._float_type), jnp.zeros((), self._float_type)
        lead = self._atom_count(x) - self._atom_count(zero)
        is_higher = (lead > 0) | ((lead == 0) & (self._log_prob(x) > self._log_prob(zero)))
        return jnp.where(is_higher, mode, 0)

    def _entropy(self) -> Floats:
        """The mean of -log_prob: the base's, with its term for 0 changed."""
        (gate, rest), zero = self._probabilities(), jnp.zeros((), self._float_type)
        log_own = jnp.where(self._rest._atom_count(zero) > 0, self._rest.log_prob(0), -jnp.inf)
        own, log_zero = jnp.exp(log_own), log_inflated(gate, rest, log_own)
        others = rest.value * (self._rest.entropy() + times_log(own, log_own))
        return (
            others + times_log(*rest) * jnp.expm1(log_own) - times_log(jnp.exp(log_zero), log_zero)
        )

    def _quadrature(self, low: Any, high: Any) -> Rule:
        (gate, rest), shape = self._probabilities(), shape_of(self, low, high)
        zero = point_mass(0, gate.log).full(shape).between(low, high)
        return joined([zero, self._rest._quadrature(low, high).full(shape).times(rest.log)], shape)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(base=self.base._scaled(factor))

    def _exposed(self, factor: Floats) -> Self:
        return self.replace(base=self.base._exposed(factor))
