"""`Joint`: the product of a pytree of distributions."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, cast

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray, PyTree

from vernal.core.annotations import Count, Self
from vernal.core.batched import Shape, spread
from vernal.core.module import copy_with, refuse_unknown_names
from vernal.core.trees import path_name
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.compound.independent import log_sf_of_product
from vernal.distributions.compound.joint_base import (
    TreeValued,
    has_tree_values,
    is_distribution,
    listed_parts,
    map_parts,
    total,
)
from vernal.distributions.compound.joint_mixture import JointMixture as JointMixture  # For `load`.
from vernal.distributions.kl_registry import kl_divergence, no_rule, reduction, register_kl
from vernal.parameters.declaration import ordinary_fields
from vernal.special.elementary import Floats


class Joint(TreeValued):
    """The joint distribution of a pytree of independent parts, such as a dict of actions.

    A value is a pytree of the same structure, and its `log_prob` is the sum over the parts. Draws,
    moments and quantiles are such pytrees too, as are `event_shape`, `dtype` and `support`. For
    parts that depend on each other, use a `Mixture` of joints.

    In `replace`, and in `fixed=` of `nn.Head` and `nn.Learnable`, name a part by its keys or
    positions joined by dots, such as "speed" or "arm.0".

    Args:
        tree: Distributions in dicts, tuples, lists or named tuples, nested to any depth. Their
            batch shapes broadcast, and their event shapes may differ.

    >>> d = dist.Joint({"gear": dist.Categorical(probs=[1, 3]), "speed": dist.Uniform(0.0, 2.0)})
    >>> print(d.prob({"gear": 1, "speed": 0.5}).round(4))
    0.375
    >>> d.sample(key, 5)["speed"].shape, float(d.parts["speed"].mean())
    ((5,), 1.0)
    """

    tree: PyTree

    def __init__(self, tree: PyTree) -> None:
        self.tree = tree

    def _prepare(self) -> None:
        pairs = jax.tree.leaves_with_path(self.tree, is_distribution)
        if is_distribution(self.tree) or not pairs:
            raise TypeError(
                f"Joint takes distributions in a dict, tuple or list, not {self.tree!r}. Write "
                'Joint({"a": dist.Normal(), "b": dist.Poisson(2.0)}), say.'
            )
        for path, part in pairs:
            if not is_distribution(part):
                raise TypeError(
                    f"Joint: {path_name('tree', path)} is {part!r}, not one of Vernal's "
                    "distributions. Wrap a constant in dist.Delta, and one of NumPyro's in "
                    "vn.interop.from_numpyro."
                )
        # This copies the containers too, which the caller may change later.
        flat = map_parts(lambda part: part.tree if isinstance(part, Joint) else part, self.tree)
        object.__setattr__(self, "tree", flat)
        super()._prepare()

    def replace(self, **fields: object) -> Self:
        """Return a copy with these parts, or the whole `tree`, changed."""
        names = self._by_name()
        parts = {name: fields.pop(name) for name in names.keys() & fields.keys()}
        refuse_unknown_names("Joint", "part", fields.keys() - {"tree"}, names)
        return cast(Self, TreeValued.replace(self._with_parts(parts), **fields))

    def _by_name(self) -> dict[str, Any]:
        factors, structure = jax.tree.flatten(self.tree, is_distribution)
        return dict(zip(_names(structure), factors, strict=True))

    def _core_ranks(self) -> dict[str, int]:
        return dict.fromkeys(self._by_name(), 0)

    def _part(self, name: str) -> Any:
        return self._by_name()[name]

    def _with_parts(self, parts: Mapping[str, Any]) -> Self:
        structure = jax.tree.structure(self.tree, is_leaf=is_distribution)
        return copy_with(
            self, {"tree": structure.unflatten((self._by_name() | {**parts}).values())}
        )

    def _held_fields(self, ordinary: list[str]) -> list[str]:
        return []  # Each part holds its own networks.

    @property
    def _factors(self) -> list[Distribution]:
        """The independent parts. One that is a mixture of joints has a pytree for its value."""
        return listed_parts(self.tree)

    @property
    def parts(self) -> PyTree:
        """The distribution of each array in a value, with the whole batch shape."""
        whole = map_parts(functools.partial(spread, shape=self.batch_shape), self.tree)
        return map_parts(lambda d: d.parts if has_tree_values(d) else d, whole)

    @property
    def _layout(self) -> Any:
        if not any(map(has_tree_values, self._factors)):
            return self.tree
        return map_parts(lambda d: d._layout if has_tree_values(d) else d, self.tree)

    def _dtype_leaves(self) -> list[Any]:
        return [leaf for d in self._factors for leaf in d._dtype_leaves()]

    @property
    def reparameterized(self) -> bool:
        return all(d.reparameterized for d in self._factors)

    @property
    def _is_plain(self) -> bool:
        return not any(ordinary_fields(type(d)) for d in self._factors)

    @property
    def _is_discrete(self) -> bool:
        return all(d._is_discrete for d in self._factors)

    @property
    def _has_atoms(self) -> bool:
        return any(d._has_atoms for d in self._factors)

    def mode(self) -> PyTree:
        return map_parts(lambda d: spread(d, self.batch_shape).mode(), self.tree)

    def to_event(self, n: Count | None = None) -> Distribution:
        whole = map_parts(functools.partial(spread, shape=self.batch_shape), self.tree)
        return Joint(map_parts(lambda d: d.to_event(n), whole))

    def _terms(self, term: Callable[[Any, Any], Any], x: Any) -> list[Any]:
        return jax.tree.leaves(map_parts(term, self.tree, x))

    def _stacked(self, method: str, x: Any) -> Floats:
        terms = self._terms(lambda d, own: _called(d, method, own), x)
        return jnp.stack(jnp.broadcast_arrays(*terms), -1)

    def _log_prob(self, x: Any) -> Floats:
        terms = self._terms(_log_likelihood, x)
        summed, is_known = total(terms), total([1 * jnp.isnan(term) for term in terms]) == 0
        # An impossible part outweighs a singular one.
        return jnp.where(jnp.isnan(summed) & is_known, -jnp.inf, summed)

    def _atom_count(self, x: Any) -> Any:
        return total(self._terms(_atoms_at, x))

    def _log_cdf(self, x: Any) -> Floats:
        return self._stacked("log_cdf", x).sum(-1)

    def _log_sf(self, x: Any) -> Floats:
        return log_sf_of_product(self._log_cdf(x), self._stacked("log_sf", x))

    def _entropy(self) -> Floats:
        return total([d.entropy() for d in self._factors])

    def _draw(self, key: PRNGKeyArray, shape: Shape, with_log_prob: bool) -> tuple[Any, Any]:
        factors, structure = jax.tree.flatten(self.tree, is_distribution)

        def draw(d: Distribution, own: PRNGKeyArray) -> tuple[Any, Any]:
            if has_tree_values(d):
                return d._draw(own, shape, with_log_prob)
            cut = len(shape) - len(d.batch_shape)
            whole = spread(d, shape[cut:])  # So that no two elements share their noise.
            drawn = evaluation.draw_unchecked(whole, own, shape[:cut], with_log_prob)[0]
            return drawn if with_log_prob else (drawn, None)

        xs, log_probs = zip(*map(draw, factors, jax.random.split(key, len(factors))), strict=True)
        return structure.unflatten(xs), total(list(log_probs)) if with_log_prob else None

    def _covariance_of(self, first: int, second: int) -> Floats:
        places = [
            (index, own)
            for index, d in enumerate(self._factors)
            for own in range(len(listed_parts(d._layout)) if has_tree_values(d) else 1)
        ]
        (index, one), (other_index, other) = places[first], places[second]
        if index != other_index:
            return jnp.zeros((), self._float_type)
        d = self._factors[index]
        return d._covariance_of(one, other) if has_tree_values(d) else d.covariance()


@functools.lru_cache(256)
def _names(structure: Any) -> tuple[str, ...]:
    """Positions alone, if the keys are ambiguous or could be mistaken for an index."""
    pairs = jax.tree.leaves_with_path(structure.unflatten(range(structure.num_leaves)))
    names = tuple(jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in pairs)
    is_usable = len(set(names)) == len(names) and not any("[" in name for name in names)
    return names if is_usable else tuple(map(str, range(len(names))))


def _called(d: Distribution, method: str, x: Any) -> Floats:
    return getattr(d, "_" + method if has_tree_values(d) else method)(x)


def _is_censored(d: Distribution, x: Any) -> bool:
    """A likelihood may put the `low` and `high` ends of intervals in place of an array."""
    return not has_tree_values(d) and hasattr(x, "low")


def _log_likelihood(d: Distribution, x: Any) -> Floats:
    return d._log_between(x.low, x.high) if _is_censored(d, x) else _called(d, "log_prob", x)


def _atoms_at(d: Distribution, x: Any) -> Any:
    if not _is_censored(d, x):
        return d._atom_count(x) if d._has_atoms else 0
    # The probability of an interval is a mass for every component alike.
    is_exact = (x.low == x.high).all(tuple(range(-len(d.event_shape), 0)))
    return jnp.where(is_exact, _atoms_at(d, x.low), 0)


@register_kl(Joint, Joint)
@reduction
def _sum_over_parts(p: Joint, q: Joint) -> Floats:
    first, second = (jax.tree.structure(d.tree, is_leaf=is_distribution) for d in (p, q))
    if first != second:
        raise no_rule(p, q, " whose parts are grouped differently")
    return total(list(map(kl_divergence, p._factors, q._factors)))
