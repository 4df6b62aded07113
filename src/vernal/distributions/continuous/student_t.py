"""Student's t distribution."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.continuous.location_scale import LocationScaleUnits, standardized
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import student
from vernal.special.elementary import (
    HALF_LOG_2PI,
    LOG_2,
    Floats,
    divide,
    finite_above,
    is_lost,
    log1p,
    log_or_minus_inf,
    times_capped_exp,
)
from vernal.special.gamma import half_step_slope, log_half_step_ratio
from vernal.special.hoisting import lazily_hoisted
from vernal.special.logs import Positive, smaller_side
from vernal.special.partials import Sloped, with_partials


def _log_peak(df: Floats, scale: Floats) -> Floats:
    return log_half_step_ratio(df * 0.5) - jnp.log(scale) - HALF_LOG_2PI


@with_partials
def _log_prob(df: Floats, gap: Floats, scale: Floats) -> Sloped:
    width = scale * jnp.sqrt(df)
    w, _, width, log_peak = standardized(gap, width, width, _log_peak(df, scale))
    is_impossible = (abs(gap) == jnp.inf) | is_lost(width)
    log_kernel = student.log1p_square_ratio(gap, width, w)
    value = jnp.where(is_impossible, -jnp.inf, log_peak - (df + 1) * 0.5 * log_kernel)
    constants = lazily_hoisted(gap, lambda: (half_step_slope(df * 0.5), 1 / df, 1 / scale))

    def by_df() -> Floats:
        of_peak, inverse, _ = constants()
        return (of_peak + (1 + inverse) * student.share(w) - log_kernel) * 0.5

    partials = (
        by_df,
        lambda: -(df + 1) * student.pull(gap, width, w),
        lambda: (df * student.share(w) - 1 / (1 + student.capped(w) ** 2)) * constants()[2],
    )
    return Sloped(value, partials, is_impossible)


class StudentT(LocationScaleUnits):
    """Student's t distribution, whose heavy tails make a fit robust to outliers.

    p(x) ∝ (1 + z^2 / df)^(-(df + 1) / 2), z = (x - loc) / scale. The mean is NaN for df <= 1. The
    variance is infinite for df <= 2, and NaN for df <= 1. SciPy: `t(df, loc, scale)`.

    Args:
        df: The degrees of freedom, above 0. Smaller values give heavier tails.
        loc: The centre, which is the median.
        scale: The scale, above 0.

    >>> print(dist.StudentT(4.0).icdf(0.975).round(3))
    2.776
    """

    df: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=constraints.greater_than(2)
    )
    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.real

    def _distance(self, gap: Floats) -> tuple[Floats, Floats]:
        """w = gap / (scale sqrt(df)), and its log for where it is too large to square."""
        width = self.scale * jnp.sqrt(self.df)
        w = divide(gap, width)
        log_width = jnp.log(self.scale) + jnp.log(self.df) / 2
        return w, jnp.log(jnp.where(w > student.FAR, gap, 1)) - log_width

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.df, self.loc - x, self.scale)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        z, chi = random.normal_and_gamma(key, self.df / 2, shape)
        spread = self.scale * z * jnp.sqrt(divide(self.df / 2, chi.base))
        # In logs, because the chi-square underflows for small df.
        log_w = log_or_minus_inf(abs(z)) - (chi.positive().log + LOG_2) / 2
        log_kernel = student.log1p_square(Positive.from_log(log_w).value, log_w)
        log_prob = _log_peak(self.df, self.scale) - (self.df + 1) / 2 * log_kernel
        return self.loc + times_capped_exp(spread, -chi.exponent / 2), log_prob

    def _log_mass_below(self, gap: Floats) -> Floats:
        is_upper = gap > 0
        log_tail = student.log_tail(self.df, *self._distance(jnp.where(is_upper, gap, -gap)))
        return jnp.where(is_upper, log1p(-jnp.exp(log_tail)), log_tail)

    def _log_cdf(self, x: Floats) -> Floats:
        return self._log_mass_below(x - self.loc)

    def _log_sf(self, x: Floats) -> Floats:
        return self._log_mass_below(self.loc - x)

    @property
    def _log_cdf_gives_sf(self) -> bool:
        return type(self) is StudentT  # A subclass may have changed one tail.

    def _offset(self, q: Floats, solve: Callable[..., Floats] = student.tail_quantile) -> Floats:
        """icdf(q) - loc."""
        gap = solve(self.df, smaller_side(q), self.scale)
        return jnp.where(q > 0.5, gap, -gap)

    def _icdf(self, q: Floats) -> Floats:
        return self.loc + self._offset(q)

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self._offset(q)

    def _interval(self, tail: Floats) -> Floats:
        offset = self._offset(tail)
        return jnp.stack([self.loc + offset, self.loc - offset])

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        offset = self._offset(q, student.rough_tail_quantile)
        return self.loc - offset if upper else self.loc + offset

    def _mean(self) -> Floats:
        return jnp.where(self.df > 1, self.loc, jnp.nan)

    def _mode(self) -> Floats:
        return self.loc

    def _stddev(self) -> Floats:
        df = jnp.where(self.df > 2, self.df, 3)
        undefined = jnp.where(self.df > 1, jnp.inf, jnp.nan)
        return jnp.where(self.df > 2, self.scale * jnp.sqrt(df / (df - 2)), undefined)

    def _variance(self) -> Floats:
        stddev = self._stddev()
        return jnp.where(self.df > 2, jnp.where(self.df > 2, stddev, 0) ** 2, stddev)

    def _skewness_and_kurtosis(self) -> Standardized:
        undefined = jnp.where(self.df > 2, jnp.inf, jnp.nan)
        kurtosis = finite_above(4, self.df, lambda df: 6 / (df - 4), undefined)
        return jnp.where(self.df > 3, 0, jnp.nan), kurtosis

    def _entropy(self) -> Floats:
        a = self.df / 2
        # digamma(a + 1/2) - digamma(a), without its cancellation.
        difference = half_step_slope(a) + 0.5 / a
        return (a + 0.5) * difference - _log_peak(self.df, self.scale)
