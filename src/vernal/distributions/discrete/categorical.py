"""The categorical distribution."""

import jax.numpy as jnp
from jax.lax import select_n
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints.vectors import log_weights, weights
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.divergences import between_rates
from vernal.special.elementary import (
    LOG_2,
    Floats,
    divide,
    log1p,
    log_or_minus_inf,
    with_value,
)
from vernal.special.logs import Positive, times_exp
from vernal.special.rows import log_sum_exp, row_max, row_peak, row_sum
from vernal.special.sums import running_log_sum, running_sum

_FEW_LABELS = 8  # Choosing among so few shared entries is faster than looking one up.


class Categorical(Distribution):
    """The categorical distribution over the labels 0 to K - 1, such as a classifier predicts.

    Neither `probs` nor `logits` has to be normalised.

    Args:
        probs: The probability of each label, along the last axis. Give either this or `logits`, by
            keyword.
        logits: The log probabilities. A logit of -inf, like a probability of 0, rules a label out.

    >>> print(dist.Categorical(probs=[1, 3]).probs)
    [0.25 0.75]
    """

    _logits: Parameter[Float[Array, "*batch classes"]] = parameter(log_weights, alternative=True)
    _probs: Parameter[Float[Array, "*batch classes"]] = parameter(weights, alternative=True)
    _has_labels = True  # pyright: ignore
    _lists_masses = True

    @alternatives_by_keyword
    def __init__(self, *, probs: Numeric | None = None, logits: Numeric | None = None) -> None:
        self._probs, self._logits = probs, logits

    @property
    def num_classes(self) -> int:
        """The number of labels."""
        return (self._probs if self._logits is None else self._logits).shape[-1]

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.num_classes - 1)

    @property
    def probs(self) -> Float[Array, "..."]:
        """The probability of each label, normalised."""
        return evaluation.statistic(self, "_masses", (self.num_classes,), self._float_type)

    @property
    def logits(self) -> Float[Array, "..."]:
        """The log of `probs`."""
        return evaluation.statistic(self, "_log_masses", (self.num_classes,), self._float_type)

    def _weights(self) -> Floats:
        """The masses, scaled so that the largest is 1 and their sum cannot overflow."""
        if self._logits is None:
            peak = row_max(self._probs)[..., None]
            return with_value(divide(self._probs, peak), self._probs == peak, 1.0)
        return jnp.exp(self._log_weights())

    def _log_weights(self) -> Floats:
        if self._logits is None:
            weights, logs = self._weights(), log_or_minus_inf(self._probs)
            is_lost = weights == 0  # The ratio may underflow where neither probability does.
            return jnp.where(is_lost, logs - row_peak(logs), log_or_minus_inf(weights))
        # A logit of +inf is spelled as -inf for all the other labels.
        peak = row_max(self._logits)[..., None]
        return jnp.where(self._logits == jnp.inf, 0, self._logits - peak)

    def _masses(self) -> Floats:
        weights = self._weights()
        return weights / row_sum(weights)[..., None]

    def _log_total(self) -> Floats:
        weights = self._weights()
        # The sum less 1, in an order that keeps small weights beside a nearly certain label.
        ones = (weights > 0.5).astype(weights.dtype)
        return log1p(row_sum(weights - ones) + (row_sum(ones) - 1))

    def _log_masses(self) -> Floats:
        return self._log_weights() - self._log_total()[..., None]

    def _is_possible(self) -> Array:
        return self._log_weights() > -jnp.inf

    def _labels(self) -> Floats:
        return jnp.arange(self.num_classes, dtype=self._float_type)

    def _average(self, values: Floats) -> Floats:
        """E[values[..., label]]. A label of probability 0 adds nothing, even an infinity."""
        is_finite = jnp.isfinite(values)
        # A mass that underflows still passes an infinity on.
        unbounded = jnp.where(is_finite | ~self._is_possible(), 0, values)
        return (self._masses() * jnp.where(is_finite, values, 0) + unbounded).sum(-1)

    def _log_average(self, log_values: Floats) -> Floats:
        """log E[exp(log_values[..., label])]."""
        log_masses = self._log_masses()
        is_possible = log_masses > -jnp.inf
        terms = jnp.where(is_possible, log_masses + log_values, -jnp.inf)
        if self._logits is not None:
            return log_sum_exp(terms)
        peak = row_peak(terms)
        total = row_sum(times_exp(Positive(self._masses(), log_masses), log_values - peak))
        return log_or_minus_inf(total) + peak[..., 0]

    def _log_average_probability(self, log_values: Floats) -> Floats:
        """`_log_average` of probabilities, accurate also where the average rounds to 1."""
        direct = self._log_average(log_values)
        is_high = direct > -LOG_2
        shortfall = jnp.where(is_high, self._average(jnp.expm1(log_values)), 0)
        return jnp.where(is_high, log1p(shortfall), direct)

    def _log_prob(self, x: Floats) -> Floats:
        return at_label(self._log_weights(), x) - self._log_total()

    def _prob(self, x: Floats) -> Floats:
        return at_label(self._masses(), x)  # Unlike its log, a mass of 0 has a gradient.

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return random.categorical(key, self._weights(), shape)

    def _shares(self, x: Floats) -> tuple[Floats, Floats]:
        """The probabilities of the labels up to x, and of the rest."""
        # Equal weights sum exactly, so that a quantile at k / K falls on the right label.
        weights = self._weights()
        below = at_label(running_sum(weights), x)
        above = at_label(_after_each(running_sum(weights, reverse=True), 0), x)
        return below / (below + above), above / (below + above)  # Exactly 1 if nothing is left.

    def _cdf(self, x: Floats) -> Floats:
        return self._shares(x)[0]

    def _sf(self, x: Floats) -> Floats:
        return self._shares(x)[1]

    def _log_cdf(self, x: Floats) -> Floats:
        return _log_share(*self._shares(x), at_label(running_log_sum(self._log_masses()), x))

    def _log_sf(self, x: Floats) -> Floats:
        below, above = self._shares(x)
        logs = _after_each(running_log_sum(self._log_masses(), reverse=True), -jnp.inf)
        return _log_share(above, below, at_label(logs, x))

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        is_inside = (low[..., None] <= self._labels()) & (self._labels() <= high[..., None])
        return self._log_average(jnp.where(is_inside, jnp.zeros((), low.dtype), -jnp.inf))

    def _mean(self) -> Floats:
        return self._average(self._labels())

    def _variance(self) -> Floats:
        return self._average((self._labels() - self._mean()[..., None]) ** 2)

    def _skewness_and_kurtosis(self) -> Standardized:
        z = (self._labels() - self._mean()[..., None]) / jnp.sqrt(self._variance())[..., None]
        return self._average(z**3), self._average(z**4) - 3

    def _mode(self) -> Int[Array, "..."]:
        return (self._probs if self._logits is None else self._logits).argmax(-1)

    def _entropy(self) -> Floats:
        return self._average(-self._log_masses())


def _after_each(table: Floats, last: float) -> Floats:
    return jnp.concatenate([table[..., 1:], jnp.full_like(table[..., :1], last)], -1)


def _log_share(share: Floats, rest: Floats, log_sum: Floats) -> Floats:
    """`log(share)`, which is `log_sum` where masses that have underflowed might count."""
    limits = jnp.finfo(share.dtype)
    is_high, is_tiny = share > 0.5, share < float(limits.tiny / limits.eps)
    low = jnp.where(is_tiny, log_sum, jnp.log(jnp.where(is_tiny, 1, share)))
    return jnp.where(is_high, log1p(-jnp.where(is_high, rest, 0)), low)


def at_label(table: Floats, label: Array) -> Floats:
    if table.size == table.shape[-1] <= _FEW_LABELS:
        entries = [jnp.broadcast_to(entry, label.shape) for entry in jnp.unstack(table.ravel())]
        return select_n(label.astype(jnp.int32), *entries)
    index = label.astype(jnp.int32)[..., None]
    rank = max(table.ndim, index.ndim)
    table, index = (jnp.expand_dims(a, range(rank - a.ndim)) for a in (table, index))
    options = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    return jnp.take_along_axis(table, index, -1, **options)[..., 0]


@register_kl(Categorical, Categorical)
def kl_of_one_label(p: Categorical, q: Categorical) -> Floats:
    first, second = (Positive(d._masses(), d._log_masses()) for d in (p, q))
    if first.value.shape[-1] != second.value.shape[-1]:
        raise ValueError(
            f"p has {first.value.shape[-1]} labels but q has {second.value.shape[-1]}. "
            "Give both the same labels, with probability 0 for those that one lacks."
        )
    return between_rates(first, second).sum(-1)
