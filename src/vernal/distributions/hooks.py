"""The hooks that a family writes, and the defaults that derive one from another."""

import abc
import dataclasses
import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from vernal import random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions import averaging, between, evaluation
from vernal.distributions.over_batch import OverBatch
from vernal.distributions.units import Units
from vernal.parameters.parametrized import Parametrized
from vernal.special.bounded import just_below, moved_inside
from vernal.special.elementary import (
    Floats,
    log1mexp,
    log1p,
    log_or_minus_inf,
    sqrt_or_zero,
    with_value,
)
from vernal.special.logs import on_step
from vernal.special.roots import first_integer, invert_increasing

_TAILS = ("_cdf", "_sf", "_log_cdf", "_log_sf", "_log_tails")

Standardized = tuple[Any, Any]  # The skewness, and the excess kurtosis.
_Hook = TypeVar("_Hook", bound=Callable[..., Any])


def forward_differentiable(log_prob: _Hook) -> _Hook:
    """Mark a `_log_prob` of scalars that has no `custom_vjp` in it, for a faster gradient.

    The mark is on the function, so a subclass keeps it exactly as long as it keeps the formula.
    """
    vars(log_prob)["is_forward_differentiable"] = True
    return log_prob


def tail_from_log_cdf(log_cdf: Floats, is_upper: Any) -> Floats:
    return jnp.where(is_upper, -jnp.expm1(log_cdf), jnp.exp(log_cdf))


class DistributionHooks(Parametrized):
    """The hooks of `Distribution`, and their defaults.

    A hook receives parameters in at least float32, and arguments inside the support. Its result
    need only broadcast to the right shape. Parameters are not broadcast, so compute on them as they
    are. Call the hooks of an inner distribution through its `_hooks`, since it may hold a network.
    """

    # A `Constraint`: a class attribute or a property.
    if TYPE_CHECKING:
        # A type checker would take an `AbstractVar` for an argument of the constructor.
        support: Any = dataclasses.field(init=False)
    else:
        support: eqx.AbstractVar[Any]
    # Whether `loc` and `scale` are all its parameters, and `-X` is of the family too.
    _is_symmetric: ClassVar[bool] = False
    # Whether it has `probs`, the mass of each of the values 0 to K - 1.
    _lists_masses: ClassVar[bool] = False
    # Whether `_log_prob` takes any x and any parameters, by handing them to another's `log_prob`.
    _masks_itself: ClassVar[bool] = False

    @property
    def _hooks(self) -> Any:
        """The hooks, for whole batches even if they are written for one event and one network."""
        return OverBatch(self) if self._held_ranks else self

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self | None:
        """The template that a head uses when given the class, if the class leaves sizes open."""
        return None

    @property
    def _is_discrete(self) -> bool:
        return self.support.is_discrete

    @property
    def _goes_by_partials(self) -> bool:
        """Whether forward mode is known to work, and every array is a parameter of rank 0."""
        is_marked = getattr(type(self)._log_prob, "is_forward_differentiable", False)
        ranks = self._core_ranks()
        is_plain = len(ranks) == len(self._declared()) and not any(ranks.values())
        return is_marked and is_plain and not (self._held_ranks or self.support.event_rank)

    def _point_masses(self) -> Sequence[Any]:
        """The values at which `_log_prob` is a log probability, for a continuous scalar."""
        return ()

    def _atoms(self) -> Sequence[Any]:
        """`_point_masses`, for the whole batch."""
        return self._hooks._point_masses() if self._defines("_point_masses") else ()

    @property
    def _has_atoms(self) -> bool:
        """Whether any single value may have a probability above 0."""
        return self._is_discrete or self._defines("_point_masses")

    @property
    def _has_likelihood(self) -> bool:
        """Whether `log_prob` is a fair likelihood of new data. An `Empirical`'s is not."""
        return all(part._has_likelihood for part in self._wrapped())

    def _atom_count(self, x: Floats) -> Any:
        """The number of coordinates of a possible x in which `log_prob` is a log probability."""
        if self._is_discrete:
            return math.prod(x.shape[x.ndim - self.support.event_rank :])
        return 1 * functools.reduce(operator.or_, (x == place for place in self._atoms()), False)

    def _wrapped(self) -> tuple[Any, ...]:
        """The distributions whose values this one passes on unchanged, if it has any."""
        return ()

    @property
    def _class_count(self) -> int | None:
        """K, if the values are among 0 to K - 1 whatever the parameters are."""
        if parts := self._wrapped():
            counts = [part._class_count for part in parts]
            return None if None in counts else max(counts)
        low, high = self.support.bounds
        is_known = all(isinstance(bound, numbers.Real) for bound in (low, high))
        is_finite = is_known and self._is_discrete and low >= 0 and high < math.inf
        return int(high) + 1 if is_finite else None

    @property
    def _has_labels(self) -> bool:
        """Whether the values name classes. They are assumed to if there is no mean or CDF."""
        if parts := self._wrapped():
            return all(part._has_labels for part in parts)
        return not self._defines("_mean", *_TAILS) and self._class_count is not None

    def _is_too_large(self, draws: Array) -> Any:
        """Where a sampler of counts has marked one as past int32; None for other families."""
        if not self._is_discrete:
            return None
        return (draws == -1) & (self.support.bounds[0] >= 0)

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        """Move draws that overflow, or round onto a bound, to the nearest float inside."""
        if self._has_atoms:  # The part that has a density moves its own draws.
            return draws
        return moved_inside(draws, self.support.bounds, dtype or draws.dtype, is_finite=True)

    @abc.abstractmethod
    def _log_prob(self, x: Floats) -> Floats:
        """The log density or log probability mass, at an x inside the support."""

    def _prob(self, x: Floats) -> Floats:
        return jnp.exp(self._log_prob(x))

    def _scaled(self, factor: Floats) -> Self:
        """The distribution of `factor * X`, for a factor above 0. For counts, it scales the mean.

        The bounds of censoring and truncation do not change, here or in `_shifted`, because they
        are given in the units of the data.
        """
        raise self._no_formula("change of scale", "Change the units of the data instead.")

    def _shifted(self, offset: Floats) -> Self:
        """The distribution of `offset + X`."""
        raise self._no_formula("shift", "Change the units of the data instead.")

    def _origin(self) -> Any:
        """The value that `_scaled` leaves where it is."""
        return 0

    def _exposed(self, factor: Floats) -> Self:
        """The distribution of the total over `factor` times the exposure."""
        return self._scaled(factor)

    @property
    def _sums_events(self) -> bool:
        """Whether a longer exposure holds more events, and so gives a more precise rate."""
        if parts := self._wrapped():
            return all(part._sums_events for part in parts)
        return self._is_discrete or self._defines("_exposed")

    @property
    def _units(self) -> Units:
        if not self._defines("_scaled"):
            return Units.FIXED
        return Units.SHIFT_AND_SCALE if self._defines("_shifted") else Units.SCALE

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        """Independent draws of shape `shape + event_shape`. `shape` ends with the batch axes."""
        if self.support.event_rank or not self._defines("_icdf", *_TAILS):
            raise self._no_formula("sampler", "Define _sample, or for scalars a cdf to invert.")
        tail, is_upper = random.uniform_tail(key, shape, self._float_type)
        if self._is_discrete or self._defines("_icdf", "_isf"):
            if not self._defines("_isf", *_TAILS):  # Then 1 - tail must not round to 1.
                tail = jnp.where(is_upper, jnp.maximum(tail, jnp.finfo(tail.dtype).epsneg), tail)
            return jnp.where(is_upper, self._isf(tail), self._icdf(tail))
        log_odds = jnp.where(is_upper, -1, 1) * (jnp.log(tail) - log1p(-tail))
        guesses = (self._rough_quantile(tail, upper) for upper in (True, False))
        return self._search_quantile(log_odds, jnp.where(is_upper, *guesses))

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        x = self._sample(key, shape)
        return x, self._log_prob(self._inside(x).astype(self._float_type))

    # Any one of these four gives the others. Define both logs for accuracy far in the tails.

    def _cdf(self, x: Floats) -> Floats:
        return jnp.exp(self._log_cdf(x))

    def _sf(self, x: Floats) -> Floats:
        return jnp.exp(self._log_sf(x))

    def _log_cdf(self, x: Floats) -> Floats:
        return self._derive_log_tail(x, "_cdf", "_sf")

    def _log_sf(self, x: Floats) -> Floats:
        return self._derive_log_tail(x, "_sf", "_cdf")

    def _log_tails(self, x: Floats) -> tuple[Floats, Floats]:
        """The log CDF and the log survival function, if one computation gives both."""
        return self._log_cdf(x), self._log_sf(x)

    @property
    def _has_both_tails(self) -> bool:
        """Whether one computation gives both logs, and nothing else does."""
        return self._defines("_log_tails") and not self._defines("_log_cdf", "_log_sf")

    def _derive_log_tail(self, x: Floats, same: str, other: str) -> Floats:
        if self._defines("_log_tails"):
            return self._log_tails(x)[same == "_sf"]
        if self._defines("_log" + other):
            return log1mexp(getattr(self, "_log" + other)(x))
        if self._defines(same):
            return log_or_minus_inf(getattr(self, same)(x))
        if self._defines(other):
            return log1p(-getattr(self, other)(x))
        raise self._no_cdf()

    @property
    def _log_cdf_gives_sf(self) -> bool:
        """Whether `log_cdf` is known to be accurate near 0, so that `sf` follows from it."""
        return False

    def _tail_mass(self, x: Floats, is_upper: Any) -> Floats:
        """`sf` where `is_upper` and `cdf` elsewhere, at any x, from one formula if that will do."""

        def tail(hook: str) -> Floats:
            return evaluation.tail(self, x, x.dtype, hook)

        if self._log_cdf_gives_sf:
            return tail_from_log_cdf(tail("_log_cdf"), is_upper)
        return jnp.where(is_upper, tail("_sf"), tail("_cdf"))

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        """The log probability of low <= X <= high, at any ends; `log_prob` where they are equal."""
        if self.support.event_rank:
            raise self._no_formula(
                "probability of a box", "Censored targets need independent coordinates."
            )
        return between.log_probability(self, low, high)

    def _no_cdf(self) -> NotImplementedError:
        return self._no_formula("cdf", "Estimate it as the fraction of draws that are at most x.")

    def _icdf(self, q: Floats) -> Floats:
        """The quantile function, for 0 < q < 1. The default searches the CDF."""
        if self.support.is_discrete:
            return self._first_integer(lambda k: self._cdf(k) >= on_step(q, -1), q)
        return self._search_quantile(jnp.log(q) - log1p(-q), self._rough_quantile(q, False))

    def _isf(self, q: Floats) -> Floats:
        """The inverse survival function, for 0 < q < 1."""
        if self._defines("_icdf") and not self._defines(*_TAILS):
            return self._icdf(1 - q)
        if self.support.is_discrete:
            return self._first_integer(lambda k: self._sf(k) <= on_step(q, 1), q)
        guess = self._rough_quantile(q, True)
        return self._search_quantile(log1p(-q) - jnp.log(q), guess, by_sf=True)

    def _interval(self, tail: Floats) -> Floats:
        """`_icdf(tail)` and `_isf(tail)`, stacked."""
        if self.support.is_discrete or self._defines("_icdf", "_isf"):
            return jnp.stack(jnp.broadcast_arrays(self._icdf(tail), self._isf(tail)))
        # One search for both ends takes half as long to compile.
        log_odds = jnp.log(tail) - log1p(-tail)
        guesses = jnp.stack([self._rough_quantile(tail, upper) for upper in (False, True)])
        return self._search_quantile(jnp.stack([log_odds, -log_odds]), guesses)

    def _extremes(self) -> tuple[Any, Any]:
        """The quantiles at 0 and 1: the bounds of the support, less any part of weight 0."""
        return self.support.bounds

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        """Where to start the search for `_isf(q)` if `upper`, else for `_icdf(q)`."""
        if self._defines("_isf" if upper else "_icdf"):
            return self._isf(q) if upper else self._icdf(q)
        return self.support._example((), q.dtype) + jnp.zeros_like(q)

    def _search_quantile(self, log_odds: Floats, guess: Floats, by_sf: bool = False) -> Floats:
        """Solve log(cdf / sf) = `log_odds`, which is nearly linear and accurate in both tails."""

        def odds_and_slope(x: Floats) -> tuple[Floats, Floats]:
            return self._odds_and_slope(x, log_odds, by_sf)

        guess = jnp.broadcast_to(guess, jnp.broadcast_shapes(log_odds.shape, self.batch_shape))
        low, high = self.support.bounds
        if self._has_atoms:  # The bound itself may be the root.
            guess, low = jnp.maximum(guess, low), just_below(jnp.asarray(low, guess.dtype))
        x = invert_increasing(odds_and_slope, log_odds, guess, low, high)
        return with_value(x, abs(x) <= jnp.finfo(x.dtype).tiny, 0.0)  # The root has underflowed.

    def _odds_and_slope(self, x: Floats, target: Floats, by_sf: bool) -> tuple[Floats, Floats]:
        """log(cdf / sf), accurate near `target` at least, and its derivative, or -1 if flat."""
        if self._defines("_log_tails"):  # Both stay finite, even where one has rounded to 0.
            lower, upper = self._log_tails(x)
        else:
            known = self._log_sf(x) if by_sf else self._log_cdf(x)
            lower, upper = (log1mexp(known), known) if by_sf else (known, log1mexp(known))
        log_prob = self._log_prob(x)
        return lower - upper, jnp.where(log_prob == -jnp.inf, -1, jnp.exp(log_prob - lower - upper))

    def _first_integer(self, reached: Callable[[Floats], Array], q: Floats) -> Floats:
        shape = jnp.broadcast_shapes(q.shape, self.batch_shape)
        low, high = (jnp.full(shape, bound, q.dtype) for bound in self.support.bounds)
        return first_integer(reached, *jax.lax.stop_gradient((low, high)))

    def _marginals(self) -> Any:
        """The distribution of each coordinate, with the event axes as last batch axes."""
        raise self._no_formula(
            "quantiles", "Estimate them as jnp.quantile(d.sample(key, n), q, 0)."
        )

    def _mean(self) -> Floats:
        raise self._no_formula("mean", "Estimate it as d.sample(key, n).mean(0).")

    def _variance(self) -> Floats:
        if self._defines("_stddev"):
            return self._stddev() ** 2
        raise self._no_formula("variance", "Estimate it as d.sample(key, n).var(0).")

    def _stddev(self) -> Floats:
        return sqrt_or_zero(self._variance())

    def _covariance(self) -> Floats:
        if self.support.event_rank == 0:
            return self._variance()
        raise self._no_formula("covariance", "Estimate it with jnp.cov of d.sample(key, n).")

    def _skewness_and_kurtosis(self) -> Standardized:
        """The skewness and the excess kurtosis. For a scalar, the default uses quadrature."""
        if self.support.event_rank:
            return self._marginals()._skewness_and_kurtosis()
        if not self._defines("_quadrature", "_icdf", *_TAILS):
            raise self._no_formula("skewness and kurtosis", "Estimate them from d.sample(key, n).")
        return averaging.Moments(self).skewness_and_kurtosis()

    def _skewness(self) -> Floats:
        return jnp.asarray(self._skewness_and_kurtosis()[0], self._float_type)

    def _kurtosis(self) -> Floats:
        return jnp.asarray(self._skewness_and_kurtosis()[1], self._float_type)

    def _mode(self) -> Array:
        raise self._no_formula("mode", "Use median(), or the draw with the highest log_prob.")

    def _entropy(self) -> Floats:
        raise self._no_formula(
            "entropy", "Estimate it as -d.sample_and_log_prob(key, n)[1].mean(0)."
        )

    def _spread(self) -> Floats:
        """A scale in the units of x. Define it if the standard deviation may be infinite."""
        return evaluation.statistic(self, "_stddev", (), self._float_type)

    def _partial_moments(self, low: Floats, high: Floats) -> tuple[Any, Any, Any, Any]:
        """The log probability of low < X < high, and the conditional mean, variance and entropy.

        The bounds may be infinite. Return None for the entropy if it has no formula.
        """
        raise self._no_formula("partial moments", "Estimate them from d.sample(key, n).")

    def _log_mass_ratio(self, k: Floats) -> Floats:
        """The log of P(k + 1) / P(k), for a unimodal distribution of counts."""
        raise self._no_formula("ratio of masses", "Subtract two values of log_prob.")

    def _corners(self) -> Sequence[Any]:
        """The values at which a scalar's density has a kink, where quadrature must be split."""
        return ()

    def _quadrature(self, low: Any, high: Any) -> averaging.Rule:
        """Points and weights that average a smooth function over low <= X <= high."""
        rule = averaging.over_counts if self._is_discrete else averaging.over_levels
        return rule(self, low, high)

    def _crps(self, y: Floats) -> Floats | None:
        """The continuous ranked probability score, if the family has a formula of its own."""
        return None

    def _as_normals(self) -> Floats | None:
        """If it is a mixture of normals: the weights, means and scales, with the normals last."""
        return None

    def _defines(self, *hooks: str) -> bool:
        return any(
            getattr(type(self), hook) is not getattr(DistributionHooks, hook) for hook in hooks
        )

    def _no_formula(self, what: str, way_out: str) -> NotImplementedError:
        return NotImplementedError(
            f"{type(self).__name__} has no formula for its {what}. {way_out}"
        )
