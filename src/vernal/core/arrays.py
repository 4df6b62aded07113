"""Acting on the arrays of any pytree, and passing its other leaves through."""

from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from vernal.core.skeleton import Packed

_Tree = TypeVar("_Tree")


def cast(tree: _Tree, dtype: DTypeLike) -> _Tree:
    """Convert every floating-point array in a pytree to `dtype`, as for mixed-precision training.

    Integers, keys and all other leaves are unchanged. Gradients with respect to the original arrays
    keep the original dtypes.

    Args:
        tree: A module, a distribution, a batch or any other pytree.
        dtype: A floating-point dtype, such as `jnp.bfloat16`.

    >>> vn.cast(eqx.nn.Linear(2, 3, key=key), jnp.bfloat16).weight.dtype
    dtype(bfloat16)
    """
    if not jnp.issubdtype(dtype, jnp.floating):
        raise TypeError(
            f"cast converts floats to another float dtype, such as jnp.bfloat16, not to {dtype}."
        )

    def convert(leaf: Any) -> Any:
        is_float = eqx.is_array(leaf) and jnp.issubdtype(leaf.dtype, jnp.floating)
        return jnp.asarray(leaf, dtype) if is_float else leaf

    return jax.tree.map(convert, tree)


def stop_gradient(tree: _Tree) -> _Tree:
    """Stop gradients from flowing through the arrays of a pytree.

    Unlike `jax.lax.stop_gradient`, it accepts leaves that are not arrays, and returns them
    unchanged.

    Args:
        tree: A module, a distribution or any other pytree.

    >>> jax.grad(lambda loc: vn.stop_gradient(dist.Normal(loc, 1.0)).mean())(2.0).item()
    0.0
    """
    return jax.lax.stop_gradient(Packed(tree)).unpack()
