"""Walking a pytree one level at a time, and naming places in it."""

from typing import Any

import equinox as eqx
import jax
import jax.core
import jax.numpy as jnp

Path = tuple[Any, ...]

_MOST_LISTED = 4


def children(node: Any) -> list[tuple[Any, Any]] | None:
    """The `(key, child)` pairs of a node, or None if it is a leaf."""
    pairs, _ = jax.tree.flatten_with_path(node, is_leaf=lambda child: child is not node)
    if len(pairs) == 1 and not pairs[0][0]:
        return None
    return [(path[0], child) for path, child in pairs]


def path_name(root: str, path: Path) -> str:
    """Spell a path as Python would: `model.layers[0].weight`."""
    return root + jax.tree_util.keystr(path)


def is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def has_shape(leaf: Any) -> bool:
    """Whether a leaf is an array, or stands in for one."""
    return isinstance(leaf, jax.ShapeDtypeStruct) or eqx.is_array(leaf)


def is_none(node: Any) -> bool:
    return node is None


def choose(condition: Any, new: Any, old: Any) -> Any:
    """`new` where the condition holds and else `old`, in the dtypes of `old`."""

    def pick(new: Any, old: Any) -> Any:
        if new is old:
            return old
        is_same_type = getattr(new, "dtype", None) == old.dtype
        return jnp.where(condition, new if is_same_type else jnp.asarray(new, old.dtype), old)

    return jax.tree.map(pick, new, old)


def first_few(names: list[str]) -> str:
    """A list for a message, cut short if it is long."""
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def is_symbolic(size: Any) -> bool:
    """Whether the size of an axis is left open, as it may be under `jax.export`."""
    return jax.export.is_symbolic_dim(size)
