"""`TreeValued`: the base of distributions whose values are pytrees of arrays."""

import abc
import copy
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from vernal.core.annotations import KeyLike, Numeric
from vernal.core.batched import Batched, Shape, ShapeLike, as_shape, broadcast_shapes
from vernal.core.calling import checked_key
from vernal.core.kernels import numeric_kernel
from vernal.core.placement import is_in_trace
from vernal.core.trees import Path, children, is_traced, path_name
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.by_rows import by_rows
from vernal.special.elementary import Floats


def is_distribution(node: Any) -> bool:
    return isinstance(node, Distribution)


def map_parts(function: Callable[..., Any], parts: Any, *values: Any) -> Any:
    """`jax.tree.map` over a pytree of distributions. A distribution counts as a leaf."""
    return jax.tree.map(function, parts, *values, is_leaf=is_distribution)


def listed_parts(parts: Any) -> list[Any]:
    return jax.tree.leaves(parts, is_leaf=is_distribution)


class TreeValued(Distribution):
    """A value is a pytree of arrays, and so is each statistic of a value.

    Its hooks take and give whole pytrees, and run inside this file's kernels, which have checked
    them. Quantiles and moments are those of each of its `parts`.
    """

    _has_tree_values = True
    _class_count = None  # pyright: ignore
    _has_labels = False  # pyright: ignore

    @property
    @abc.abstractmethod
    def parts(self) -> PyTree:
        """The marginal distribution of each array in a value, with the whole batch shape."""

    @property
    @abc.abstractmethod
    def _layout(self) -> Any:
        """Like `parts`, and quicker, for structure and event shapes alone."""

    @abc.abstractmethod
    def _draw(self, key: PRNGKeyArray, shape: Shape, with_log_prob: bool) -> tuple[Any, Any]:
        """Draws of `shape`, which ends with the batch axes, and their log density or None."""

    @abc.abstractmethod
    def _covariance_of(self, first: int, second: int) -> Floats:
        """The covariance of two parts, given by their positions among the leaves."""

    @property
    def event_shape(self) -> PyTree:
        """The shape of each array in one draw."""
        return map_parts(lambda part: part.event_shape, self._layout)

    @property
    def dtype(self) -> PyTree:
        """The dtype of each array in a draw."""
        return map_parts(lambda part: part.dtype, self.parts)

    @property
    def support(self) -> PyTree:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The `Constraint` that each array in a draw satisfies."""
        return map_parts(lambda part: part.support, self.parts)

    @property
    def _event_size(self) -> int:
        return sum(math.prod(part.event_shape) for part in listed_parts(self._layout))

    def sample(self, key: KeyLike, shape: ShapeLike = ()) -> PyTree:
        drawn = _draws(self, checked_key(key), as_shape(shape), False)
        return evaluation.refuse_large_counts(self, *drawn)[0]

    def sample_and_log_prob(self, key: KeyLike, shape: ShapeLike = ()) -> tuple[PyTree, Array]:
        drawn = _draws(self, checked_key(key), as_shape(shape), True)
        return evaluation.refuse_large_counts(self, *drawn)

    def log_prob(self, x: PyTree) -> Float[Array, "..."]:
        return self._at(x, "_log_prob")

    def prob(self, x: PyTree) -> Float[Array, "..."]:
        return self._at(x, "_prob")

    def cdf(self, x: PyTree) -> Float[Array, "..."]:
        return self._at(x, "_cdf")

    def log_cdf(self, x: PyTree) -> Float[Array, "..."]:
        return self._at(x, "_log_cdf")

    def sf(self, x: PyTree) -> Float[Array, "..."]:
        return self._at(x, "_sf")

    def log_sf(self, x: PyTree) -> Float[Array, "..."]:
        return self._at(x, "_log_sf")

    def icdf(self, q: Numeric) -> PyTree:
        return self._of_each("icdf", q)

    def isf(self, q: Numeric) -> PyTree:
        return self._of_each("isf", q)

    def interval(self, mass: Numeric) -> tuple[PyTree, PyTree]:
        ends, layout = self._of_each("interval", mass), self._layout
        low, high = (map_parts(lambda _, pair, i=i: pair[i], layout, ends) for i in (0, 1))
        return low, high

    def median(self) -> PyTree:
        return self._of_each("median")

    def mean(self) -> PyTree:
        return self._of_each("mean")

    def variance(self) -> PyTree:
        return self._of_each("variance")

    def stddev(self) -> PyTree:
        return self._of_each("stddev")

    def skewness(self) -> PyTree:
        return self._of_each("skewness")

    def kurtosis(self) -> PyTree:
        return self._of_each("kurtosis")

    def covariance(self) -> PyTree:
        """The covariances of all pairs of parts, as a pytree of pytrees like `jax.hessian`'s.

        `covariance()["a"]["b"]` is the covariance of parts a and b.
        """
        return _covariances(self)

    def entropy(self) -> Float[Array, "..."]:
        return evaluation.statistic(self, "_entropy", (), self._float_type)

    def _prob(self, x: Any) -> Floats:
        return jnp.exp(self._log_prob(x))

    def _cdf(self, x: Any) -> Floats:
        return jnp.exp(self._log_cdf(x))

    def _sf(self, x: Any) -> Floats:
        return jnp.exp(self._log_sf(x))

    def _of_each(self, method: str, *args: Any) -> Any:
        return map_parts(lambda part: getattr(part, method)(*args), self.parts)

    def _coordinates(self) -> Distribution:
        raise TypeError(
            f"The values of a {type(self).__name__} are pytrees, but this needs arrays. Use one "
            f"part at a time, such as d.parts{self._first_place}."
        )

    @property
    def _first_place(self) -> str:
        return self._named_parts("")[0][0]

    @property
    def _is_plain(self) -> bool:
        """Whether it is a sum of short formulas, which chunks would only slow down."""
        return False

    def _leaves_of(self, x: Any, name: str) -> tuple[list[Any], Any]:
        """What a value holds for each part, and the structure that joins those."""
        layout = self._layout
        structure = jax.tree.structure(layout, is_leaf=is_distribution)
        try:
            return structure.flatten_up_to(x), structure
        except (TypeError, ValueError):
            return list(self._matched(layout, x, name, ())), structure

    def _matched(self, layout: Any, x: Any, name: str, path: Path) -> Iterator[Any]:
        """Slower, but any mapping will do for a dict and a list for a tuple, and errors say why."""
        if is_distribution(layout):
            yield x
            return
        if isinstance(layout, dict) and isinstance(x, Mapping) and {*x} == {*layout}:
            x, given = copy.copy(layout), x  # For its class and its order.
            x.update(given)
        wanted, given = children(layout) or [], children(x)
        is_alike = type(x) is type(layout) or {type(x), type(layout)} == {list, tuple}
        if given is None or not is_alike or [k for k, _ in given] != [k for k, _ in wanted]:
            raise ValueError(
                f"{self._label(path_name(name, path))} is {_kind_of(x)}, but should be "
                f"{_kind_of(layout)}. Give an array for each part, in the structure of "
                f"{self.event_shape}, which shows their event shapes."
            )
        for (key, part), (_, value) in zip(wanted, given, strict=True):
            yield from self._matched(part, value, name, (*path, key))

    def _named_parts(self, name: str, parts: Any = None) -> list[tuple[str, Distribution]]:
        """Those of `_layout`, unless others are given."""
        pairs = jax.tree.leaves_with_path(self._layout if parts is None else parts, is_distribution)
        return [(path_name(name, path), part) for path, part in pairs]

    def _at(self, x: Any, hook: str) -> Floats:
        leaves, dtypes = self._leaves_of(x, "x")[0], ()
        if not all(isinstance(leaf, jax.Array) for leaf in leaves):  # Else the kernel reads them.
            leaves, dtypes = self._converted_leaves(leaves)
        if self._is_plain or is_in_trace() or any(map(is_traced, jax.tree.leaves((self, leaves)))):
            return _evaluate((self, leaves), None, dtypes, hook)
        self._shape_at(leaves)
        return by_rows(_evaluate, _AtValues(self, tuple(leaves)), None, dtypes, hook)

    def _converted_leaves(self, leaves: Sequence[Any]) -> tuple[list[Any], tuple[Any, ...]]:
        """As floats, and for each the dtype of a result."""
        names = (name for name, _ in self._named_parts("x"))
        arrays, dtypes = zip(*map(self._argument, leaves, names), strict=True)
        return list(arrays), dtypes

    def _shape_at(self, leaves: Sequence[Any]) -> Shape:
        """The batch axes of a value's arrays, broadcast against each other and this batch."""
        pairs = zip(self._named_parts("x"), leaves, strict=True)
        shapes = {name: self._shape_with(x, part.event_shape, name) for (name, part), x in pairs}
        try:
            return broadcast_shapes(*shapes.values())
        except ValueError:
            listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            raise ValueError(
                f"{type(self).__name__}: the batch axes of x do not broadcast: {listed}. Give "
                "each part the same number of values."
            ) from None


class _AtValues(Batched):
    """A distribution and the arrays of its argument as one batch, which `by_rows` can cut."""

    distribution: TreeValued
    leaves: tuple[Any, ...]
    event_shape = ()

    def _core_ranks(self) -> dict[str, int]:
        parts = enumerate(listed_parts(self.distribution._layout))
        return {"distribution": 0} | {f"leaves[{i}]": len(d.event_shape) for i, d in parts}


def has_tree_values(d: Any) -> TypeGuard[TreeValued]:
    return isinstance(d, TreeValued)


def total(terms: list[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def _kind_of(node: Any) -> str:
    name = type(node).__name__
    if isinstance(node, dict):
        return f"a {name} with the keys {sorted(node, key=str)}"
    if hasattr(node, "shape"):
        return f"one {'array' if hasattr(node, 'dtype') else name} of shape {node.shape}"
    return f"a {name} of {len(node)}" if isinstance(node, list | tuple) else f"a {name}"


@numeric_kernel
def _evaluate(both: Any, _: None, dtypes: tuple[Any, ...], hook: str) -> Floats:
    d, leaves = (both.distribution, both.leaves) if isinstance(both, _AtValues) else both
    shape = d._shape_at(leaves)
    leaves, dtypes = (leaves, dtypes) if dtypes else d._converted_leaves(leaves)
    dtype = jnp.result_type(*dtypes)
    x = jax.tree.structure(d._layout, is_leaf=is_distribution).unflatten(leaves)
    d, _ = evaluation.in_working_precision(d, dtype)
    result = getattr(d, hook)(x)
    if d._is_plain:  # Its parts have marked themselves.
        return jnp.broadcast_to(result, shape).astype(dtype)
    return evaluation.finish(d, result, shape, 0, dtype)


@functools.partial(numeric_kernel, new_axes=lambda d, key, sample_shape, _: len(sample_shape))
def _draws(d: TreeValued, key: Any, sample_shape: Shape, with_log_prob: bool) -> Any:
    """The draws with their log density or None, and for counts whether any is too large."""
    shape, overflows = sample_shape + d.batch_shape, []
    x, log_prob = d._draw(key, shape, with_log_prob)

    def finished(part: Distribution, own: Array) -> Array:
        if (is_too_large := part._is_too_large(own)) is not None:
            overflows.append(is_too_large.any(tuple(range(len(shape), own.ndim))) & d._is_valid())
        return evaluation.finish(d, own, own.shape, len(part.event_shape), part.dtype)

    x = map_parts(finished, d.parts, x)
    if with_log_prob:
        log_prob = evaluation.finish(d, log_prob, shape, 0, d._float_type)
    return (x, log_prob), jnp.stack(overflows).any() if overflows else None


@numeric_kernel
def _covariances(d: TreeValued) -> Any:
    parts, structure = jax.tree.flatten(d._layout, is_distribution)
    wide, dtype = d._widened(), d._float_type

    def block(first: int, second: int) -> Floats:
        event = parts[first].event_shape + parts[second].event_shape
        found = wide._covariance_of(first, second)
        return evaluation.finish(d, found, d.batch_shape + event, len(event), dtype)

    places = range(len(parts))
    return structure.unflatten(structure.unflatten(block(i, j) for j in places) for i in places)
