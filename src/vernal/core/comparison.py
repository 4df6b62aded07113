"""Whether two pytrees can stand in for each other, and where they cannot."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.batched import broadcast_like, full_shapes
from vernal.core.skeleton import same_static, split
from vernal.core.trees import Path, children, has_shape, path_name

_LONGEST_DESCRIPTION = 80


class Difference(NamedTuple):
    path: Path
    kind: str  # "structure", "static value", "shape" or "dtype".
    first: str
    second: str

    def explain(self, root: str, first: str, second: str) -> str:
        return (
            f"the {self.kind} of {path_name(root, self.path)} is {self.first} {first} "
            f"but {self.second} {second}"
        )


def first_difference(a: Any, b: Any) -> Difference | None:
    """The first place where two trees differ in anything but the contents of their arrays.

    Size-1 axes of `Batched` values count as broadcast, and a weak dtype matches what it would
    be promoted to.
    """
    return _compare(full_shapes(a), full_shapes(b), ())


def _compare(a: Any, b: Any, path: Path) -> Difference | None:
    below_a, below_b = children(a), children(b)
    if below_a is None and below_b is None:
        return _compare_leaves(a, b, path)
    if below_a is None or below_b is None or type(a) is not type(b):
        return Difference(path, "structure", _describe(a), _describe(b))
    if [key for key, _ in below_a] != [key for key, _ in below_b]:
        return Difference(path, "structure", _describe(a), _describe(b))
    for (key, child_a), (_, child_b) in zip(below_a, below_b, strict=True):
        if difference := _compare(child_a, child_b, (*path, key)):
            return difference
    return _compare_metadata(a, b, path)


def _compare_leaves(a: Any, b: Any, path: Path) -> Difference | None:
    if not (has_shape(a) and has_shape(b)):
        is_same = not (has_shape(a) or has_shape(b)) and same_static(a, b)
        return None if is_same else Difference(path, "static value", _describe(a), _describe(b))
    if a.shape != b.shape:
        return Difference(path, "shape", str(a.shape), str(b.shape))
    if common_dtype(a, b) is None:
        return Difference(path, "dtype", str(a.dtype), str(b.dtype))
    return None


def _compare_metadata(a: Any, b: Any, path: Path) -> Difference | None:
    """Compare what two nodes of one type keep outside their children."""
    node_a, node_b = (jax.tree.structure(x, is_leaf=lambda y, x=x: y is not x) for x in (a, b))
    if node_a == node_b:
        return None
    for field in dataclasses.fields(a) if dataclasses.is_dataclass(a) else ():
        first, second = getattr(a, field.name), getattr(b, field.name)
        if field.metadata.get("static") and first != second:
            place = (*path, jax.tree_util.GetAttrKey(field.name))
            return Difference(place, "static value", _shorten(first), _shorten(second))
    return Difference(path, "static value", _shorten(node_a), _shorten(node_b))


def common_dtype(a: Any, b: Any) -> Any:
    """The dtype that two arrays share once weak ones are promoted, or None."""
    first, second = (
        jax.dtypes.canonicalize_dtype(x.dtype, allow_extended_dtype=True) for x in (a, b)
    )
    if first == second:
        return first
    strong: list[Any] = [dtype for x, dtype in ((a, first), (b, second)) if not is_weak(x)]
    if len(strong) == 2 or any(jnp.issubdtype(t, jax.dtypes.extended) for t in strong):
        return None
    # JAX does not read the weakness of a `ShapeDtypeStruct`, but a Python number is always weak.
    promoted = jax.dtypes.result_type(
        *(np.zeros((), x.dtype).item() if is_weak(x) else t for x, t in ((a, first), (b, second)))
    )
    return promoted if all(dtype == promoted for dtype in strong) else None


def is_weak(array: Any) -> bool:
    return getattr(array, "weak_type", False)


def common_shapes(a: Any, b: Any) -> Any:
    """For trees with no `first_difference`: stand-ins of the shapes and dtypes that suit both."""

    def common(x: Any, y: Any) -> Any:
        if not has_shape(x):
            return x
        shape, weak = jnp.broadcast_shapes(x.shape, y.shape), is_weak(x) and is_weak(y)
        return jax.ShapeDtypeStruct(shape, common_dtype(x, y), weak_type=weak)

    return jax.tree.map(common, a, b)


def conform(tree: Any, shapes: Any) -> list[Any]:
    """The arrays of `tree`, broadcast and cast to match a result of `common_shapes`."""
    return [
        broadcast_like(array if array.dtype == like.dtype else array.astype(like.dtype), like)
        for array, like in zip(split(tree)[0], split(shapes, has_shape)[0], strict=True)
    ]


def _describe(node: Any) -> str:
    if has_shape(node):
        return f"an array of shape {node.shape}"
    if isinstance(node, dict):
        return f"a dict with keys {list(node)}"
    if isinstance(node, tuple | list):
        return f"a {type(node).__name__} of {len(node)}"
    return f"a {type(node).__name__}" if children(node) else _shorten(node)


def _shorten(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_DESCRIPTION else text[:_LONGEST_DESCRIPTION] + "..."
