"""The relaxed Bernoulli distribution."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.distributions.averaging import Moments, Rule, over_pieces, shape_of
from vernal.distributions.continuous.logistic import Logistic
from vernal.distributions.discrete.bernoulli import Bernoulli
from vernal.distributions.discrete.probs_or_logits import ProbsOrLogits
from vernal.distributions.relaxed import Relaxed, unless_hard
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, clip, divide, is_lost, log1p, log_sigmoid, logit
from vernal.special.logs import Tails, sigmoids
from vernal.special.partials import Sloped, with_partials


@with_partials
def _log_prob(temperature: Floats, logits: Floats, x: Floats) -> Sloped:
    is_inner = ~is_lost(x) & (x < 1)
    inner = jnp.where(is_inner, x, 0.5)
    log_x, log_rest = jnp.log(inner), log1p(-inner)
    noise = temperature * (log_x - log_rest) - logits
    above, below = sigmoids(noise)
    value = jnp.log(temperature) + above.log + below.log - log_x - log_rest
    limit = jnp.where(x < 1, -logits, logits)
    edge = jnp.where(temperature == 1, limit, jnp.where(temperature < 1, jnp.inf, -jnp.inf))
    pull = jnp.where(is_inner, below.value - above.value, 0)
    partials = (
        lambda: 1 / temperature + pull * (log_x - log_rest),
        lambda: -pull,
        lambda: (temperature * pull + (2 * inner - 1)) / (inner * (1 - inner)),
    )
    return Sloped(jnp.where(is_inner, value, edge), partials)


class RelaxedBernoulli(Relaxed, ProbsOrLogits):
    """The binary concrete distribution on (0, 1), a differentiable relaxation of a `Bernoulli`.

    A draw is sigmoid((logits + L) / temperature), for standard logistic noise L, so it has a
    gradient.

    Args:
        temperature: Above 0. The lower it is, the nearer draws lie to 0 and 1.
        probs: The probability of a draw above 1/2. Give either this or `logits`, by keyword.
        logits: The log odds of that probability.
        straight_through: If true, draws are rounded to 0.0 or 1.0 but keep their gradient, which
            is then biased. Every other method is that of the `Bernoulli`.

    >>> round(float(dist.RelaxedBernoulli(0.5, probs=0.3).sf(0.5)), 4)
    0.3
    """

    temperature: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _logits: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, alternative=True)
    _probs: Parameter[Float[Array, "*#batch"]] = parameter(
        domains.open_unit_interval, alternative=True
    )
    straight_through: bool = field(static=True, default=False)

    __init__ = Relaxed.__init__

    @property
    def support(self) -> constraints.Constraint:
        return (
            constraints.integer_interval(0, 1)
            if self.straight_through
            else constraints.unit_interval
        )

    def _hard(self) -> Bernoulli:
        return Bernoulli(probs=self._probs, logits=self._logits)

    def _of_logits(self) -> Logistic:
        return Logistic(divide(self._log_odds(), self.temperature), 1 / self.temperature)

    def _draw(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats, Floats]:
        noise = random.logistic(key, shape, self._float_type)
        x, rest = sigmoids(divide(self._log_odds() + noise, self.temperature))
        log_prob = log_sigmoid(noise) + log_sigmoid(-noise) + jnp.log(self.temperature)
        return x.value, log_prob - x.log - rest.log, (x.log > rest.log).astype(noise.dtype)

    def _log_prob(self, x: Floats) -> Floats:
        if self.straight_through:  # Linear in x, so that the draw's gradient comes through.
            p, q = self._probabilities()
            return x * p.log + (1 - x) * q.log
        return _log_prob(self.temperature, self._log_odds(), x)

    @unless_hard
    def _log_tails(self, x: Floats) -> Tails:
        noise = self.temperature * logit(x) - self._log_odds()
        return log_sigmoid(noise), log_sigmoid(-noise)

    @unless_hard
    def _icdf(self, q: Floats) -> Floats:
        return sigmoids(divide(self._log_odds() + logit(q), self.temperature))[0].value

    @unless_hard
    def _isf(self, q: Floats) -> Floats:
        return sigmoids(divide(self._log_odds() - logit(q), self.temperature))[0].value

    def _logit_rule(self, low: Floats, high: Floats) -> Rule:
        """It is cut where the sigmoid turns, which at a low temperature is a step."""
        middle, shape = clip(jnp.zeros_like(low), low, high), shape_of(self, low, high)
        return over_pieces(self._of_logits(), [low, middle, high], shape)

    @unless_hard
    def _quadrature(self, low: Any, high: Any) -> Rule:
        low, high = (logit(clip(jnp.asarray(end, self._float_type), 0, 1)) for end in (low, high))
        rule = self._logit_rule(low, high)
        return rule._replace(points=sigmoids(rule.points)[0].value, is_far=False)

    @unless_hard
    def _mean(self) -> Floats:
        return Moments(self).mean()

    @unless_hard
    def _stddev(self) -> Floats:
        return Moments(self).stddev()

    @unless_hard
    def _entropy(self) -> Floats:
        y, logs, _ = self._logit_rule(*jnp.array([-jnp.inf, jnp.inf], self._float_type))
        log_slopes = jnp.exp(logs) * (log_sigmoid(y) + log_sigmoid(-y))
        return 2 - jnp.log(self.temperature) + log_slopes.sum(0)

    @unless_hard
    def _mode(self) -> Array:
        return super()._mode()
