"""Finite mixtures."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.averaging import Rule, joined, shape_of
from vernal.distributions.base import Distribution, checked_distribution
from vernal.distributions.compound import mixture_moments
from vernal.distributions.compound.choosing import draw_chosen, pick
from vernal.distributions.compound.in_turn import averages
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.distributions.compound.mixed_measures import comparable_log_probs, mixes_measures
from vernal.distributions.compound.side_by_side import SideBySide
from vernal.distributions.discrete.categorical import Categorical
from vernal.distributions.hooks import Standardized, tail_from_log_cdf
from vernal.distributions.units import Units
from vernal.special.elementary import Floats


class Mixture(Distribution):
    """A finite mixture, which draws an index k from `mixing` and then a value from component k.

    Its moments, CDF, survival function and quantiles are exact. At a value where a component has a
    point mass, `log_prob` counts only point masses, and ignores the densities of the other
    components.

    Args:
        mixing: The weights of the components.
        components: One distribution whose last batch axis indexes the components, or a list of
            distributions of any families. For a `Joint`, or a list of them, values and statistics
            are pytrees, and `parts` holds the marginal of each part.

    >>> d = dist.Mixture(dist.Categorical(probs=[1, 1]), dist.Normal([-3.0, 3.0], 4.0))
    >>> float(d.mean()), float(d.stddev())
    (0.0, 5.0)
    >>> float(dist.Mixture(d.mixing, [dist.Exponential(0.25), dist.Laplace()]).mean())
    2.0
    """

    mixing: Categorical
    components: Any

    if not TYPE_CHECKING:  # A type checker would read the arguments from here.

        def __new__(cls, mixing: Any = None, components: Any = None, *_: Any, **__: Any) -> Any:
            """Joints are mixed by a subclass, whose values are pytrees."""
            if cls is Mixture and any(map(has_tree_values, _listed(components))):
                from vernal.distributions.compound.joint_mixture import JointMixture

                return super().__new__(JointMixture)
            return super().__new__(cls)

    def __init__(
        self, mixing: Categorical, components: Distribution | Sequence[Distribution]
    ) -> None:
        self.mixing, self.components = mixing, components
        self._check_parts()

    def _check_parts(self) -> None:
        if not isinstance(self.mixing, Categorical):
            raise TypeError(
                f"Mixture: mixing must be a Categorical, not {self.mixing!r}. "
                "Wrap weights as Categorical(probs=weights)."
            )
        for component in _listed(self.components):
            if not has_tree_values(component):
                checked_distribution(component, "Mixture")
            if has_tree_values(component) != has_tree_values(self):
                raise TypeError(
                    f"{type(self).__name__} cannot mix pytrees with arrays, or change from one to "
                    "the other. Make a new dist.Mixture in which all or none of the components "
                    "are joints."
                )

    def _prepare(self) -> None:
        self._check_parts()
        count = self.mixing.num_classes
        if isinstance(self.components, list | tuple):
            members = tuple(self.components)
            if len(members) != count:
                raise ValueError(
                    f"Mixture: mixing has {count} weights, but there are {len(members)} "
                    "components. List one for each weight."
                )
            object.__setattr__(self, "components", members)
            self._check_listed(members)
        elif self.components.batch_shape[-1:] not in ((1,), (count,)):
            raise ValueError(
                f"Mixture: mixing has {count} weights, but components has batch_shape "
                f"{self.components.batch_shape}. Put the components on the last batch axis, one "
                "for each weight."
            )
        super()._prepare()

    def _check_listed(self, members: tuple[Any, ...]) -> None:
        SideBySide(members).check()

    @property
    def _is_listed(self) -> bool:
        return isinstance(self.components, tuple)

    @property
    def _stacked(self) -> Any:
        """The components along a last batch axis."""
        return SideBySide(self.components) if self._is_listed else self.components

    def _wrapped(self) -> tuple[Distribution, ...]:
        return self.components if self._is_listed else (self.components,)

    def _core_ranks(self) -> dict[str, int]:
        if self._is_listed:
            return {"mixing": 0} | {f"components[{i}]": 0 for i in range(len(self.components))}
        return {"mixing": 0, "components": 1}

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        return (self.mixing.num_classes,) * len(own)

    def _dtype_leaves(self) -> list[Any]:
        return self._stacked._dtype_leaves()

    @property
    def event_shape(self) -> Shape:
        return self._stacked.event_shape

    @property
    def support(self) -> constraints.Constraint:
        return self._stacked.hull() if self._is_listed else self.components.support._hull(-1)

    @property
    def _is_discrete(self) -> bool:
        return self._stacked._is_discrete

    @property
    def _has_atoms(self) -> bool:
        return self._stacked._has_atoms

    @property
    def reparameterized(self) -> bool:
        return False

    @property
    def probs(self) -> Float[Array, "..."]:
        """The probability of each class, for a mixture of categorical or ordinal distributions."""
        return self._as_categorical().probs

    @property
    def logits(self) -> Float[Array, "..."]:
        """The log of `probs`."""
        return self._as_categorical().logits

    def _is_categorical(self) -> bool:
        return all(
            d._is_categorical() if isinstance(d, Mixture) else d._lists_masses
            for d in self._wrapped()
        )

    def _as_categorical(self) -> Categorical:
        if not self._is_categorical():
            raise AttributeError(
                "Only a mixture of Categoricals has probs and logits. For the weights of the "
                "components, read mixing.probs."
            )
        count = self.support.bounds[1] + 1
        labels = jnp.arange(count).reshape(count, *[1] * len(self.batch_shape))
        logits = jnp.moveaxis(self.log_prob(labels), 0, -1)
        return copy_with(self.mixing, {"_logits": logits, "_probs": None})

    def _for_each_component(self, x: Floats) -> Floats:
        return jnp.expand_dims(x, -1 - len(self.event_shape))

    def _averages(
        self, terms: Callable[..., list[Floats]], x: Floats, *others: Any
    ) -> list[Floats]:
        return averages(terms, self.mixing._masses(), self._stacked, x, *others)

    def _mixing_over(self, rank: int) -> Categorical:
        """`mixing` with `rank` more batch axes of size 1, to line up with those of an event."""
        return self.mixing[(..., *[None] * rank)]

    def _average(self, values: Floats, rank: int) -> Floats:
        """Average over the components. `values` has `rank` axes after the component's."""
        return self._mixing_over(rank)._average(jnp.moveaxis(values, -1 - rank, -1))

    def _log_probs(self, x: Floats) -> tuple[Floats, Any]:
        each = self._for_each_component(x)
        return comparable_log_probs(self._stacked, each, self.mixing._is_possible())

    def _atom_count(self, x: Floats) -> Any:
        return self._log_probs(x)[1] if mixes_measures(self) else super()._atom_count(x)

    def _log_prob(self, x: Floats) -> Floats:
        return self.mixing._log_average(self._log_probs(x)[0])

    def _prob(self, x: Floats) -> Floats:
        if mixes_measures(self):
            return self.mixing._average(jnp.exp(self._log_probs(x)[0]))
        return self.mixing._average(self._stacked.prob(self._for_each_component(x)))

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        if self._is_discrete or dtype in (None, draws.dtype):
            return draws  # Each component has moved its own, in this dtype.
        moved = self._stacked._inside(self._for_each_component(draws), dtype)
        return pick(moved, self._log_probs(draws)[0].argmax(-1))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        choice_key, draw_key = jax.random.split(key)
        choice = self.mixing._sample(choice_key, shape)
        return draw_chosen(self._stacked, self.mixing.num_classes, choice, draw_key)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        choice_key, draw_key = jax.random.split(key)
        count, choice = self.mixing.num_classes, self.mixing._sample(choice_key, shape)
        x, unrounded = draw_chosen(self._stacked, count, choice, draw_key, with_log_prob=True)
        rounded = self._log_probs(x.astype(self._float_type))[0]
        is_chosen = jnp.arange(count) == choice[..., None]
        if mixes_measures(self):
            is_chosen &= rounded > -jnp.inf
        return x, self.mixing._log_average(jnp.where(is_chosen, unrounded[..., None], rounded))

    def _cdf(self, x: Floats) -> Floats:
        return self._probability("cdf", x)

    def _sf(self, x: Floats) -> Floats:
        return self._probability("sf", x)

    def _probability(self, method: str, x: Floats) -> Floats:
        def both_sides(component: Any, x: Floats) -> list[Floats]:
            value = getattr(component, method)(x)
            return [value, 1 - value]

        mass, rest = self._averages(both_sides, x)
        return mass / (mass + rest)  # The weights' rounding must not take it past 1.

    def _log_cdf(self, x: Floats) -> Floats:
        return self.mixing._log_average_probability(
            self._stacked.log_cdf(self._for_each_component(x))
        )

    def _log_sf(self, x: Floats) -> Floats:
        return self.mixing._log_average_probability(
            self._stacked.log_sf(self._for_each_component(x))
        )

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        """By component, since between two modes two values of the mixture's CDF cancel."""
        if mixes_measures(self):
            return super()._log_between(low, high)
        ends = map(self._for_each_component, (low, high))
        return self.mixing._log_average(self._stacked._log_between(*ends))

    def _tail_mass(self, x: Floats, is_upper: Any) -> Floats:
        def tail(component: Any, x: Floats, is_upper: Any) -> list[Floats]:
            if all(part._log_cdf_gives_sf for part in self._wrapped()):
                return [tail_from_log_cdf(component.log_cdf(x), is_upper)]
            return [jnp.where(is_upper, component.sf(x), component.cdf(x))]

        return self._averages(tail, x, is_upper)[0]

    def _odds_and_slope(self, x: Floats, target: Floats, by_sf: bool) -> tuple[Floats, Floats]:
        """From plain sums of probabilities, which compile to half as much as sums in logs."""
        if self._has_atoms:
            return super()._odds_and_slope(x, target, by_sf)

        def terms(component: Any, x: Floats, unit: Floats, density_unit: Floats) -> list[Floats]:
            log_tail = component.log_sf(x) if by_sf else component.log_cdf(x)
            density = jnp.exp(component.log_prob(x) - density_unit)
            return [jnp.exp(log_tail - unit), -jnp.expm1(log_tail), density]

        # The logs of units that keep each term from underflowing near the target.
        least, target = math.log(jnp.finfo(x.dtype).tiny), jax.lax.stop_gradient(target)
        units = jnp.clip(-target if by_sf else target, least, 0), jnp.maximum(-abs(target), least)
        known, other, density = self._averages(terms, x, *units)
        odds = jnp.log(known) + units[0] - jnp.log(other)
        slope = density / known * (jnp.exp(units[1] - units[0]) / other)
        return -odds if by_sf else odds, jnp.where(density > 0, slope, -1)

    def _extremes(self) -> tuple[Any, Any]:
        (low, high), is_possible = self._stacked._extremes(), self.mixing._is_possible()
        low, high = jnp.where(is_possible, low, jnp.inf), jnp.where(is_possible, high, -jnp.inf)
        return low.min(-1), high.max(-1)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self.mixing._average(self._stacked._hooks._rough_quantile(q[..., None], upper))

    def _search_quantile(self, log_odds: Floats, guess: Floats, by_sf: bool = False) -> Floats:
        x = super()._search_quantile(log_odds, guess, by_sf)
        if not self._has_atoms:
            return x
        # A quantile on a point mass moves with that, as does its component's own in the same jump.
        each, at = self._stacked, jax.lax.stop_gradient(x)[..., None]
        jumps = jnp.where(each._atom_count(at) > 0, each.prob(at), 0)
        levels = jax.lax.stop_gradient(jnp.where(jumps > 0, each.cdf(at) - jumps / 2, 0.5))
        shares = jax.lax.stop_gradient(self.mixing._masses() * jumps)
        places, total = jnp.where(shares > 0, each.icdf(levels), 0), shares.sum(-1)
        shift = (shares * (places - jax.lax.stop_gradient(places))).sum(-1)
        return jnp.where(total > 0, at[..., 0] + shift / jnp.where(total > 0, total, 1), x)

    def _marginals(self) -> Distribution:
        rank, position = len(self.event_shape), len(self.batch_shape)
        if self._is_listed:
            return Mixture(self._mixing_over(rank), [d._coordinates() for d in self.components])
        components = self.components._coordinates()._map_arrays(
            lambda array: jnp.moveaxis(array, position, position + rank)
        )
        return Mixture(self._mixing_over(rank), components)

    def _mean(self) -> Floats:
        return mixture_moments.mean(self)

    def _variance(self) -> Floats:
        return mixture_moments.variance(self)

    def _stddev(self) -> Floats:
        return mixture_moments.stddev(self)

    def _covariance(self) -> Floats:
        return mixture_moments.covariance(self)

    def _skewness_and_kurtosis(self) -> Standardized:
        return mixture_moments.skewness_and_kurtosis(self)

    def _variance_parts(self) -> tuple[Floats, Floats]:
        return mixture_moments.variance_parts(self)

    def _entropy_parts(self, values: Floats) -> tuple[Floats, Floats]:
        return mixture_moments.entropy_parts(self, values)

    def _mode(self) -> Array:
        return self._as_categorical()._mode() if self._is_categorical() else super()._mode()

    def _entropy(self) -> Floats:
        return self._as_categorical()._entropy() if self._is_categorical() else super()._entropy()

    def _quadrature(self, low: Any, high: Any) -> Rule:
        shape, logs = shape_of(self, low, high), self.mixing._log_masses()
        if self._is_listed:
            rules = [d._quadrature(low, high).full(shape) for d in self.components]
            return joined([rule.times(logs[..., i]) for i, rule in enumerate(rules)], shape)
        ends = (end[..., None] if jnp.ndim(end) else end for end in (low, high))
        rule = self.components._quadrature(*ends).full((*shape, logs.shape[-1])).times(logs)
        size = len(rule.points) * logs.shape[-1]
        return Rule(*(jnp.moveaxis(array, -1, 0).reshape(size, *shape) for array in rule))

    def _as_normals(self) -> Floats | None:
        parts = [part._as_normals() for part in self._wrapped()]
        if any(part is None for part in parts):
            return None
        shape, masses = self.batch_shape, self.mixing._masses()

        def weighted(part: Any, mass: Floats) -> Floats:
            weights, loc, scale = part
            each = jnp.broadcast_arrays(mass[..., None] * weights, loc, scale)
            own = each[0].shape[len(shape) :]
            full = [jnp.broadcast_to(array, shape + own) for array in each]
            return jnp.stack(full).reshape(3, *shape, math.prod(own))

        if not self._is_listed:
            return weighted(parts[0], masses)
        return jnp.concatenate([weighted(part, masses[..., i]) for i, part in enumerate(parts)], -1)

    @property
    def _units(self) -> Units:
        return min(part._units for part in self._wrapped())

    def _scaled(self, factor: Floats) -> Self:
        return self._with_each(lambda part: part._scaled(self._for_components(factor)))

    def _shifted(self, offset: Floats) -> Self:
        return self._with_each(lambda part: part._shifted(self._for_components(offset)))

    def _exposed(self, factor: Floats) -> Self:
        return self._with_each(lambda part: part._exposed(self._for_components(factor)))

    def _for_components(self, x: Floats) -> Floats:
        """An array that broadcasts against draws, with an axis added for the components."""
        rank = len(self.event_shape)
        return x if self._is_listed or jnp.ndim(x) <= rank else jnp.expand_dims(x, -1 - rank)

    def _with_each(self, change: Callable[[Distribution], Distribution]) -> Self:
        changed = tuple(map(change, self._wrapped()))
        return self.replace(components=changed if self._is_listed else changed[0])


def _listed(components: Any) -> Sequence[Any]:
    return components if isinstance(components, list | tuple) else [components]
