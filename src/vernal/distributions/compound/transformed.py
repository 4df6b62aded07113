"""A distribution seen through a bijector."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
from jax import ensure_compile_time_eval, vmap
from jax.lax import stop_gradient
from jaxtyping import Array, Bool, PRNGKeyArray

from vernal import constraints
from vernal.bijectors import Affine, Bijector, Chain
from vernal.bijectors.compound import Block, check_same_kind, checked_bijector, consumed
from vernal.bijectors.image import pull_back_and_check
from vernal.constraints import Constraint
from vernal.constraints.base import over_axes
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.core.module import copy_with, field
from vernal.core.precision import at_least_float32
from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced
from vernal.distributions.base import Distribution, checked_distribution
from vernal.distributions.compound.bent_normal import BentNormal
from vernal.distributions.compound.independent import Independent
from vernal.distributions.hooks import Standardized
from vernal.distributions.units import Units
from vernal.distributions.wrapper import Wrapper
from vernal.special import linalg
from vernal.special.bounded import is_unbounded, moved_inside
from vernal.special.elementary import Floats, select


class Transformed(Wrapper):
    """The distribution of `bijector.forward(X)`, for a continuous X ~ `base`.

    The CDF, the survival function and the quantiles need an elementwise bijector. The moments, the
    mode and the entropy need an affine one, except that a normal transformed by splines has moments
    by quadrature.

    Args:
        base: A distribution without point masses.
        bijector: The transformation. An elementwise bijector acts on each coordinate, and its last
            batch axes line up with the event axes. A bijector of vectors joins the last batch axis
            of a scalar `base` into an event.

    >>> d = dist.Transformed(dist.Normal(0.0, 2.0), bijectors.Exp())
    >>> float(d.median())
    1.0
    """

    bijector: Bijector
    _joined_rank: int = field(static=True, repr=False)

    def __init__(self, base: Distribution, bijector: Bijector) -> None:
        self.base = checked_distribution(base, "Transformed")
        self.bijector, self._joined_rank = checked_bijector(bijector, "Transformed"), 0

    def _prepare(self) -> None:
        base = checked_distribution(self.base, "Transformed")
        bijector = checked_bijector(self.bijector, "Transformed")
        if base._has_atoms:
            raise ValueError(
                f"Transformed needs a base with a density, but this {type(base).__name__} has "
                "point masses. Transform its draws, or transform first and then censor or mix."
            )
        check_same_kind(base.support, bijector, type(base).__name__)
        rank = len(base.event_shape) - bijector.domain.event_rank
        if len(base.batch_shape) < -rank:
            raise ValueError(
                f"Transformed: the bijector maps arrays, but the base has batch_shape "
                f"{base.batch_shape} and event_shape {base.event_shape}. Give it an axis of "
                "coordinates with base.expand(size)."
            )
        block, base = Block(bijector, max(rank, 0)), base.to_event(max(-rank, 0))
        block._forward_shape(base.event_shape)
        vars(self).update(base=base, bijector=block.base, _joined_rank=block.n)
        super()._prepare()
        with ensure_compile_time_eval():
            fits = self._fits_domain()
            if not is_traced(fits) and not jnp.all(fits):
                raise ValueError(
                    f"Transformed: the support of this {type(base).__name__} reaches outside the "
                    "domain of the bijector. Choose a base that lies inside it."
                )

    def _core_ranks(self) -> dict[str, int]:
        return {"base": 0} | consumed({"bijector": (self.bijector, self._joined_rank)})

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        return self.base.event_shape[: len(own)]

    def _dtype_leaves(self) -> list[Any]:
        return self.base._dtype_leaves() + self.bijector._dtype_leaves()

    def _is_valid(self) -> Bool[Array, "..."]:
        return super()._is_valid() & self._fits_domain()

    def _fits_domain(self) -> Any:
        """Follow the bounds through each step of the bijector."""
        steps, fits = self._shaping_steps(), True
        while steps and is_unbounded(steps[-1].domain.bounds):
            steps.pop()
        ends = stop_gradient(self.base.support.bounds) if steps else ()
        for step in _without_gradient(steps):
            ends, (low, high) = [jnp.asarray(e, self._float_type) for e in ends], step.domain.bounds
            for is_inside in ((low <= end) & (end <= high) for end in ends):
                fits &= is_inside.all(tuple(range(len(self.batch_shape), is_inside.ndim)))
            ends = map(step._hooks._forward, ends) if step._is_elementwise else step.codomain.bounds
        return fits

    def _shaping_steps(self) -> list[Bijector]:
        """The steps that decide the support: not the first ones, while it stays the whole line."""
        steps = self.bijector._steps()
        if not is_unbounded(self.base.support.bounds):
            return steps
        return list(itertools.dropwhile(lambda step: step._fills_the_line, steps))

    def _wrapped(self) -> tuple[()]:
        return ()

    @property
    def _map(self) -> Block:
        """The bijector as a map of whole events."""
        return Block(self.bijector, self._joined_rank)

    @property
    def _is_monotone(self) -> bool:
        return all(step._is_elementwise for step in self.bijector._steps())

    @property
    def event_shape(self) -> Shape:
        return self._map._forward_shape(self.base.event_shape)

    @property
    def _is_discrete(self) -> bool:
        return False

    @property
    def support(self) -> constraints.Constraint:
        """For a bijector of vectors this is its whole codomain, which the draws may not fill."""
        if not self._is_monotone or self._is_onto_all():
            return self._map.codomain
        with standard_promotion():
            ends = self._ends()
            low, high = select(self._shaping_map()._is_increasing(), ends, ends[::-1])
        return over_axes(constraints.interval(low, high), len(self.event_shape))

    def _is_onto_all(self) -> bool:
        return is_unbounded(self.base.support.bounds) and not self._shaping_steps()

    def _reaches_bounds(self) -> bool:
        """Whether the steps that set the bounds have a finite x for them."""
        return all(step._scores_bounds for step in self._shaping_steps())

    def _shaping_map(self) -> Bijector:
        steps = self._shaping_steps()
        return steps[0] if len(steps) == 1 else Chain(steps[::-1])

    def _ends(self) -> list[Floats]:
        """Where the base's two bounds go, or for an unbounded base the same in either order."""

        def image(bound: Any) -> Floats:
            x = jnp.asarray(bound, dtype)
            limit = stop_gradient(bijector._forward(x))
            # An infinity must stay out of what is differentiated.
            is_finite = jnp.isfinite(x) & jnp.isfinite(limit)
            inner = jnp.where(is_finite, x, self.base.support._example((), dtype))
            return jnp.where(is_finite, bijector._forward(inner), limit)

        dtype = at_least_float32(self._float_type)
        bijector = self._shaping_map()._cast(dtype)._hooks
        return list(map(image, self.base.support.bounds))

    def _on_numbers(self) -> Bijector:
        """A monotone bijector, without the event axes that it may have been given."""
        return (
            self.bijector if self.bijector._is_elementwise else Chain(self.bijector._steps()[::-1])
        )

    def _is_increasing(self) -> Any:
        return self._on_numbers()._is_increasing()

    def _pulled_back(self, y: Floats) -> tuple[Floats, Floats]:
        """The x of a y in the support, on the same side of each bound however it has rounded."""
        return self._inside_base(y, *self._map._pull_back(y))

    def _inside_base(self, y: Floats, x: Floats, log_det: Floats) -> tuple[Floats, Floats]:
        bounds = self.base.support.bounds
        if is_unbounded(bounds):
            return x, log_det
        (low, high), inside = bounds, moved_inside(x, bounds, x.dtype)
        if not self._is_monotone:
            return jnp.where((x == low) | (x == high), inside, x), log_det
        at_low, at_high = (y == end for end in self._ends())
        nearest = jnp.where(at_low, low, jnp.where(at_high, high, inside))
        return jnp.where(nearest == x, x, nearest), log_det

    def _is_at_infinity(self, y: Floats) -> Any:
        """Whether y is on a bound that only an infinite x reaches."""
        if self._reaches_bounds():
            return False
        if self._is_monotone:
            (low, high), ends = self.base.support.bounds, self._ends()
            is_on_bound = (jnp.isinf(low) & (y == ends[0])) | (jnp.isinf(high) & (y == ends[1]))
        else:
            is_on_bound = y == self._map.codomain.bounds[0]
        return is_on_bound.any(tuple(range(-len(self.event_shape), 0)))

    def _log_prob(self, x: Floats) -> Floats:
        if self._is_monotone:
            (source, log_det), misses = self._pulled_back(x), False
        else:
            source, log_det, misses = pull_back_and_check(self._map, x)
            source, log_det = self._inside_base(x, source, log_det)
        log_prob = self.base.log_prob(source)
        is_impossible = self._is_at_infinity(x) | (log_prob == -jnp.inf) | misses
        return jnp.where(is_impossible, -jnp.inf, log_prob + log_det)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self.bijector._hooks._forward(
            self.base._inside(self.base._hooks._sample(key, shape))
        )

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        raw, log_prob = self.base._hooks._sample_and_log_prob(key, shape)
        x = self.base._inside(raw)
        if not (self.bijector._is_affine or is_unbounded(self.base.support.bounds)):
            # The density and the Jacobian must be those of one point.
            is_moved = (x != raw).any(tuple(range(len(shape), x.ndim)))
            log_prob = jnp.where(is_moved, self.base.log_prob(x), log_prob)
        y, log_det = self._map._forward_and_log_det(x)
        return y, log_prob - log_det

    def _tail(self, y: Floats, same: str, other: str) -> Floats:
        if self.event_shape:
            if not (self._is_monotone and isinstance(self.base, Independent)):
                raise self._no_cdf()
            return getattr(self._marginals().to_event(len(self.event_shape)), same)(y)
        x, is_increasing = self._pulled_back(y)[0], self._is_increasing()
        if is_increasing is True:
            return getattr(self.base, same)(x)
        return jnp.where(is_increasing, getattr(self.base, same)(x), getattr(self.base, other)(x))

    def _cdf(self, x: Floats) -> Floats:
        return self._tail(x, "cdf", "sf")

    def _sf(self, x: Floats) -> Floats:
        return self._tail(x, "sf", "cdf")

    def _log_cdf(self, x: Floats) -> Floats:
        return self._tail(x, "log_cdf", "log_sf")

    def _log_sf(self, x: Floats) -> Floats:
        return self._tail(x, "log_sf", "log_cdf")

    def _icdf(self, q: Floats) -> Floats:
        if self._is_increasing() is True:
            return self.bijector._hooks._forward(self.base._hooks._icdf(q))
        return self._interval(q)[0]

    def _isf(self, q: Floats) -> Floats:
        if self._is_increasing() is True:
            return self.bijector._hooks._forward(self.base._hooks._isf(q))
        return self._interval(q)[1]

    def _interval(self, tail: Floats) -> Floats:
        ends = self.bijector._hooks._forward(self.base._hooks._interval(tail))
        return jnp.where(self._is_increasing(), ends, ends[::-1])

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        same, other = (self.base._hooks._rough_quantile(q, side) for side in (upper, not upper))
        return self.bijector._hooks._forward(jnp.where(self._is_increasing(), same, other))

    def _corners(self) -> list[Floats]:
        return [self.bijector._hooks._forward(x) for x in self.base._corners()]

    def _marginals(self) -> Distribution:
        if not self._is_monotone:
            return super()._marginals()
        parts = {"base": self.base._coordinates(), "bijector": self._on_numbers()}
        return copy_with(self, parts | {"_joined_rank": 0})

    def _bent_normal(self) -> BentNormal | None:
        """For each coordinate, if it is a normal that splines have reshaped."""
        if not self._is_monotone or self.bijector._is_affine:
            return None
        if self.event_shape and not isinstance(self.base, Independent):
            return None
        return BentNormal.of(self.base._coordinates(), self._on_numbers())

    def _mean(self) -> Floats:
        if bent := self._bent_normal():
            return bent.mean()
        if not self.bijector._is_affine:
            return super()._mean()
        return self.bijector._hooks._forward(self.base.mean())

    def _mode(self) -> Floats:
        if not self.bijector._is_affine:
            return super()._mode()
        return self.bijector._hooks._forward(self.base.mode())

    def _entropy(self) -> Floats:
        if not self.event_shape and (bent := self._bent_normal()):
            return bent.entropy()
        if not self.bijector._is_affine:
            return super()._entropy()
        origin = jnp.zeros(self.base.event_shape, self._float_type)
        return self.base.entropy() + self._map._forward_log_det(origin)

    def _stddev(self) -> Floats:
        if bent := self._bent_normal():
            return bent.stddev()
        if not self.bijector._is_affine:
            raise self._no_formula("variance", "Estimate it as d.sample(key, n).var(0).")
        if self._is_monotone:
            return abs(self.bijector._linear(self.base.stddev()))
        size = math.prod(self.event_shape)
        variances = linalg.diagonal(self._covariance().reshape(*self.batch_shape, size, size))
        return jnp.sqrt(variances).reshape(self.batch_shape + self.event_shape)

    def _skewness_and_kurtosis(self) -> Standardized:
        if self._bent_normal():
            return super()._skewness_and_kurtosis()
        if not (self.bijector._is_affine and self._is_monotone):
            raise self._no_formula("skewness and kurtosis", "Estimate them from d.sample(key, n).")
        return jnp.where(self._is_increasing(), 1, -1) * self.base.skewness(), self.base.kurtosis()

    def _covariance(self) -> Floats:
        if not (self.bijector._is_affine and self.event_shape):
            return super()._covariance()
        batch, event, size = self.batch_shape, self.event_shape, math.prod(self.event_shape)
        matrix = jnp.broadcast_to(self.base.covariance(), batch + event * 2)
        for _ in range(2):
            rows = matrix.reshape(*batch, size, *event)
            mapped = vmap(self.bijector._linear, len(batch), len(batch))(rows)
            matrix = mapped.reshape(*batch, size, size).mT
        return linalg.symmetric_part(matrix).reshape(batch + event * 2)

    @property
    def _units(self) -> Units:
        """Only a support that is known to be a line, or a half-line from 0, stays what it is."""
        reached = _fixed_bounds(self.base.support)
        for step in self.bijector._steps():
            if reached is None or reached != _fixed_bounds(step.domain):
                return Units.FIXED
            reached = _fixed_bounds(step.codomain)
        if reached is None or not all(abs(bound) in (0, math.inf) for bound in reached):
            return Units.FIXED
        return Units.SHIFT_AND_SCALE if is_unbounded(reached) else Units.SCALE

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(bijector=Chain([Affine(0.0, factor), self.bijector]))

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(bijector=Chain([Affine(offset, 1.0), self.bijector]))


def _fixed_bounds(values: Constraint) -> tuple[float, float] | None:
    """The bounds, if they are plain numbers and say all there is."""
    are_numbers = all(isinstance(bound, int | float) for bound in values.bounds)
    return values.bounds if values._is_box and are_numbers else None


def _without_gradient(steps: list[Bijector]) -> list[Bijector]:
    return stop_gradient(Packed(steps)).unpack()
