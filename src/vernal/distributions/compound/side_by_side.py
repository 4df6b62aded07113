"""Distributions of different families, read as one with a last batch axis."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from vernal import constraints
from vernal.constraints.base import over_axes
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.special.bounded import outermost
from vernal.special.elementary import Floats

_AT_EVENTS = ("log_prob", "prob", "cdf", "sf", "log_cdf", "log_sf", "_atom_count")
_OF_COORDINATES = ("mean", "variance", "stddev", "skewness", "kurtosis")
_STATISTICS = dict.fromkeys(_OF_COORDINATES, 1) | {"covariance": 2}  # Times the event's axes.


class SideBySide:
    """What `Mixture` reads of its components. Arguments have size 1 along the last batch axis."""

    def __init__(self, members: Sequence[Distribution]) -> None:
        self.members = members
        self.event_shape = members[0].event_shape
        self._has_atoms = any(member._has_atoms for member in members)
        self._is_discrete = all(member._is_discrete for member in members)

    @property
    def _hooks(self) -> "SideBySide":
        return self

    def check(self) -> None:
        first = self.members[0]
        for member in self.members:
            if (member.event_shape, member.support._kind) != (
                self.event_shape,
                first.support._kind,
            ):
                raise ValueError(
                    f"Mixture: a {type(first).__name__} of event_shape {self.event_shape} and a "
                    f"{type(member).__name__} of event_shape {member.event_shape} have different "
                    "kinds of value. Mix distributions over one space."
                )

    def hull(self) -> constraints.Constraint:
        supports = [member.support for member in self.members]
        if not supports[0]._is_box or supports[0]._is_periodic:
            return supports[0]
        lows, highs = zip(*(support.bounds for support in supports), strict=True)
        make = constraints.integer_interval if self._is_discrete else constraints.interval
        each = make(outermost(lows, -1), outermost(highs, 1))
        return over_axes(each, len(self.event_shape))

    def __getattr__(self, name: str) -> Callable[..., Array]:
        rank = len(self.event_shape)
        if name in _AT_EVENTS:
            return lambda x: self._stack(lambda d: getattr(d, name)(x.squeeze(-1 - rank)), 0)
        if name in _STATISTICS:
            return lambda: self._stack(lambda d: getattr(d, name)(), _STATISTICS[name] * rank)
        raise AttributeError(name)

    def _stack(self, read: Callable[[Any], Any], rank: int) -> Array:
        return jnp.stack(jnp.broadcast_arrays(*map(read, self.members)), -1 - rank)

    def _dtype_leaves(self) -> list[Any]:
        return [leaf for member in self.members for leaf in member._dtype_leaves()]

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        low, high = (end.squeeze(-1 - len(self.event_shape)) for end in (low, high))
        return self._stack(lambda d: d._log_between(low, high), 0)

    def _extremes(self) -> list[Array]:
        return [self._stack(lambda d, side=side: d._extremes()[side], 0) for side in (0, 1)]

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._stack(lambda d: d._hooks._rough_quantile(q[..., 0], upper), 0)

    def icdf(self, q: Floats) -> Floats:
        """Unlike the other methods, it takes an argument for each member."""
        return jnp.stack([d.icdf(q[..., index]) for index, d in enumerate(self.members)], -1)

    def _keyed(self, key: PRNGKeyArray) -> Any:
        return zip(self.members, jax.random.split(key, len(self.members)), strict=True)

    def _own(self, member: Distribution, draws: Array) -> Array:
        if self._is_discrete or (is_too_large := member._is_too_large(draws)) is None:
            return member._inside(draws)
        return jnp.where(is_too_large, jnp.nan, draws)  # Among floats, -1 would pass for a draw.

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        draws = [self._own(d, d._hooks._sample(own, shape[:-1])) for d, own in self._keyed(key)]
        return jnp.stack(draws, len(shape) - 1)

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        pairs = [d._hooks._sample_and_log_prob(own, shape[:-1]) for d, own in self._keyed(key)]
        draws = [self._own(d, x) for d, (x, _) in zip(self.members, pairs, strict=True)]
        log_probs = [jnp.broadcast_to(log_prob, shape[:-1]) for _, log_prob in pairs]
        return jnp.stack(draws, len(shape) - 1), jnp.stack(log_probs, -1)

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        if dtype is None:
            return draws  # Each member has moved its own.
        rank = len(self.event_shape)
        return self._stack(lambda d: d._inside(draws.squeeze(-1 - rank), dtype), rank)
