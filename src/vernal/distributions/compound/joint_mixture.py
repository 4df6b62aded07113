"""What `Mixture` gives for components whose values are pytrees."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from vernal.core.annotations import Count
from vernal.core.batched import Shape, spread
from vernal.distributions.base import Distribution
from vernal.distributions.compound import mixture_moments
from vernal.distributions.compound.choosing import gathered, is_cheaper_to_gather, pick
from vernal.distributions.compound.joint_base import (
    TreeValued,
    is_distribution,
    listed_parts,
    map_parts,
)
from vernal.distributions.compound.mixed_measures import comparable_log_probs
from vernal.distributions.compound.mixture import Mixture
from vernal.distributions.compound.side_by_side import SideBySide
from vernal.special.elementary import Floats


class JointMixture(TreeValued, Mixture):  # pyright: ignore[reportIncompatibleMethodOverride]
    """A mixture of joints. One component gives all the parts of a draw, so they are dependent."""

    __init__ = Mixture.__init__  # pyright: ignore[reportAssignmentType]

    def _check_listed(self, members: tuple[Any, ...]) -> None:
        first = jax.tree.structure(members[0]._layout, is_leaf=is_distribution)
        for index, member in enumerate(members):
            if jax.tree.structure(member._layout, is_leaf=is_distribution) != first:
                raise ValueError(
                    f"Mixture: component 0 has event_shape {members[0].event_shape}, but component "
                    f"{index} has {member.event_shape}. Give them parts of the same structure."
                )
        map_parts(lambda *each: SideBySide(each).check(), *(d._layout for d in members))

    @property
    def parts(self) -> PyTree:
        """The marginal of each array in a value: a mixture, without the dependence between them."""

        def mixed(*each: Distribution) -> Distribution:
            return spread(Mixture(self.mixing, each if self._is_listed else each[0]), shape)

        shape = self.batch_shape
        return map_parts(mixed, *(d.parts for d in self._joints))

    @property
    def _joints(self) -> tuple[Any, ...]:
        return self._wrapped()

    @property
    def _layout(self) -> Any:
        return self._joints[0]._layout

    @property
    def _stacked(self) -> Any:
        return _Components(self)

    def _log_probs(self, x: Any) -> tuple[Floats, Any]:
        return comparable_log_probs(self._stacked, x, self.mixing._is_possible())

    def _log_prob(self, x: Any) -> Floats:
        return self.mixing._log_average(self._log_probs(x)[0])

    def _log_cdf(self, x: Any) -> Floats:
        return self.mixing._log_average_probability(self._stacked.log_cdf(x))

    def _log_sf(self, x: Any) -> Floats:
        return self.mixing._log_average_probability(self._stacked.log_sf(x))

    def _atom_count(self, x: Any) -> Any:
        count = self._log_probs(x)[1]
        return self._event_size * self._is_discrete if count is None else count

    def mode(self) -> PyTree:
        raise self._no_formula("mode", "Use median(), or the draw with the highest log_prob.")

    def to_event(self, n: Count | None = None) -> Distribution:
        if n == 0 or (n is None and not self.batch_shape):
            return self
        raise self._no_formula("event of several batch axes", "Sum log_prob over those axes.")

    def _draw(self, key: PRNGKeyArray, shape: Shape, with_log_prob: bool) -> tuple[Any, Any]:
        choice_key, draw_key = jax.random.split(key)
        choice = self.mixing._widened()._made_valid()._sample(choice_key, shape)
        x, unrounded = self._draw_chosen(choice, draw_key, with_log_prob)
        if not with_log_prob:
            return x, None
        wide = self._widened()
        rounded, counts = wide._log_probs(jax.tree.map(lambda a: wide._argument(a, "x")[0], x))
        is_chosen = jnp.arange(self.mixing.num_classes) == choice[..., None]
        if counts is not None:  # Another component's point mass may outweigh the chosen one.
            is_chosen &= rounded > -jnp.inf
        return x, wide.mixing._log_average(jnp.where(is_chosen, unrounded[..., None], rounded))

    def _draw_chosen(self, choice: Array, key: PRNGKeyArray, with_log_prob: bool) -> Any:
        shape, count = choice.shape, self.mixing.num_classes
        if self._is_listed:
            pairs = zip(self._joints, jax.random.split(key, count), strict=True)
            drawn = [self._draw_listed(d, own, shape, with_log_prob) for d, own in pairs]
            every = jax.tree.map(lambda *each: jnp.stack(each, len(shape)), *drawn)
        elif is_cheaper_to_gather(self.components, count * self._event_size):
            return gathered(self.components, choice)._draw(key, shape, with_log_prob)
        else:
            every = self.components._draw(key, (*shape, count), with_log_prob)
        return jax.tree.map(lambda array: pick(array, choice), every)

    def _draw_listed(self, d: Any, key: PRNGKeyArray, shape: Shape, with_log_prob: bool) -> Any:
        def marked(whole: Distribution, part: Distribution, own: Array) -> Array:
            if whole._is_discrete or (is_too_large := part._is_too_large(own)) is None:
                return own
            return jnp.where(is_too_large, jnp.nan, own)  # Among floats, -1 would pass for a draw.

        x, log_prob = d._draw(key, shape, with_log_prob)
        return map_parts(marked, self.parts, d.parts, x), log_prob

    def _covariance_of(self, first: int, second: int) -> Floats:
        """The mean of the components' covariances, plus the covariance of their means."""
        one, other = (listed_parts(self.parts)[place] for place in (first, second))
        if first != second and (one.support._is_periodic or other.support._is_periodic):
            raise self._no_formula("covariance with an angle", "Estimate what you need from draws.")
        rows, columns = len(one.event_shape), len(other.event_shape)
        rank = rows + columns
        own = [d._covariance_of(first, second) for d in self._joints]
        down = jnp.expand_dims(mixture_moments.offsets(one), range(-columns, 0))
        between = down * jnp.expand_dims(mixture_moments.offsets(other), range(-rank, -columns))
        if not self._is_listed:
            return self._average(own[0] + between, rank)
        shape = self.batch_shape + one.event_shape + other.event_shape
        within = jnp.stack([jnp.broadcast_to(block, shape) for block in own], -1 - rank)
        return self._average(within + between, rank)


class _Components:
    """What `Mixture` reads of its components, each result with those along a last axis."""

    def __init__(self, mixture: JointMixture) -> None:
        self._mixture, self._joints = mixture, mixture._joints
        self._has_atoms = any(d._has_atoms for d in self._joints)
        self._is_discrete = all(d._is_discrete for d in self._joints)

    def _dtype_leaves(self) -> list[Any]:
        return [leaf for d in self._joints for leaf in d._dtype_leaves()]

    def __getattr__(self, method: str) -> Callable[[Any], Any]:
        """Their hooks, since the value is checked already."""
        hook = "_" + method.lstrip("_")

        def with_axis(part: Distribution, own: Any) -> Any:
            return jax.tree.map(lambda a: jnp.expand_dims(a, -1 - len(part.event_shape)), own)

        def each(x: Any) -> Any:
            if self._mixture._is_listed:
                results = [getattr(d, hook)(x) for d in self._joints]
                return jnp.stack(jnp.broadcast_arrays(*results), -1)
            return getattr(self._joints[0], hook)(map_parts(with_axis, self._mixture._layout, x))

        return each
