"""The relaxed one-hot categorical distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.constraints.vectors import log_weights, weights
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.distributions.base import Distribution
from vernal.distributions.multivariate.one_hot_categorical import OneHotCategorical
from vernal.distributions.multivariate.over_labels import OverLabels
from vernal.distributions.relaxed import Relaxed, unless_hard
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide, is_lost
from vernal.special.rows import log_sum_exp, row_peak, row_sum


class RelaxedOneHotCategorical(Relaxed, OverLabels):
    """The Gumbel-softmax, or concrete, distribution, which relaxes a one-hot label.

    A draw is softmax((logits + G) / temperature), for standard Gumbel noise G, so it has a
    gradient. A label that is ruled out has a coordinate of 0, and the density is that of the other
    coordinates.

    Args:
        temperature: Above 0. The lower it is, the nearer draws lie to a one-hot vector.
        probs: The probability that each coordinate is the largest. Give either this or `logits`, by
            keyword.
        logits: The log probabilities. Neither these nor `probs` have to be normalised.
        straight_through: If true, draws are rounded to one-hot floats but keep their gradient,
            which is then biased. Every other method is that of the `OneHotCategorical`.

    >>> d = dist.RelaxedOneHotCategorical(0.5, logits=[0.0, 99.0], straight_through=True)
    >>> print(d.sample(key))
    [0. 1.]
    """

    temperature: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _logits: Parameter[Float[Array, "*#batch classes"]] = parameter(log_weights, alternative=True)
    _probs: Parameter[Float[Array, "*#batch classes"]] = parameter(weights, alternative=True)
    straight_through: bool = field(static=True, default=False)

    __init__ = Relaxed.__init__

    @property
    def support(self) -> constraints.Constraint:
        return domains.Counts(1) if self.straight_through else constraints.simplex

    def _hard(self) -> OneHotCategorical:
        return OneHotCategorical(probs=self._probs, logits=self._logits)

    def _log_density(self, log_shares: Floats) -> Floats:
        """From logs that are finite for each label that is possible."""
        logits = self._one_draw()._log_weights()
        is_possible = logits > -jnp.inf
        log_shares = jnp.where(is_possible, log_shares, 0)
        scores = logits - self.temperature[..., None] * log_shares
        count = row_sum(is_possible).astype(logits.dtype)
        orders = [math.lgamma(max(k, 1)) for k in range(logits.shape[-1] + 1)]
        constant = jnp.asarray(orders, logits.dtype)[count.astype(jnp.int32)]
        scores = scores - row_peak(scores)
        total = row_sum(jnp.where(is_possible, scores - log_shares, 0))
        total -= count * jnp.log(row_sum(jnp.exp(scores)))
        return total + constant + (count - 1) * jnp.log(self.temperature)

    def _draw(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats, Floats]:
        waits = random.exponential(key, shape + self.event_shape, self._float_type)
        scores = self._one_draw()._log_weights() - jnp.log(waits)
        gaps = scores - row_peak(scores)
        is_possible = gaps > -jnp.inf
        gaps = divide(jnp.where(is_possible, gaps, 0), self.temperature[..., None])
        gaps = jnp.where(is_possible, gaps, -jnp.inf)
        log_shares = gaps - log_sum_exp(gaps)[..., None]
        hard = self._hard()._one_hot(scores.argmax(-1)).astype(scores.dtype)
        return jnp.exp(log_shares), self._log_density(log_shares), hard

    @unless_hard
    def _log_prob(self, x: Floats) -> Floats:
        is_possible = self._one_draw()._is_possible()
        is_zero = is_possible & is_lost(x)
        log_density = self._log_density(jnp.log(jnp.where(is_lost(x), 1, x)))
        # As shares shrink together, the density goes as this power of them.
        zeros = row_sum(is_zero)
        power = self.temperature * (row_sum(is_possible) - zeros) - zeros
        log_density = jnp.where(zeros > 0, jnp.where(power < 0, jnp.inf, -jnp.inf), log_density)
        # A draw is moved off 0 by the least normal float.
        is_ruled_out = row_sum(~is_possible & (x > jnp.finfo(x.dtype).tiny)) > 0
        return jnp.where(is_ruled_out, -jnp.inf, log_density)

    @unless_hard
    def _marginals(self) -> Distribution:
        return super()._marginals()

    @unless_hard
    def _mean(self) -> Floats:
        return super()._mean()

    @unless_hard
    def _variance(self) -> Floats:
        return super()._variance()

    @unless_hard
    def _covariance(self) -> Floats:
        return super()._covariance()

    @unless_hard
    def _mode(self) -> Array:
        return super()._mode()

    @unless_hard
    def _entropy(self) -> Floats:
        return super()._entropy()
