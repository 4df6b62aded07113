"""The types that public signatures share."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex, TypeAlias, runtime_checkable

import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray, PyTree, UInt32

if TYPE_CHECKING:
    from typing import Self

    Size = int
else:
    Size = Any  # Under `jax.export` the size of an axis may be symbolic, of no public class.
    Self = Any  # beartype rejects `Self` on a method that is checked apart from its class.


@runtime_checkable
class SupportsArray(Protocol):
    """What NumPy can read as an array, such as a series or a data frame."""

    def __array__(self) -> np.ndarray: ...


@runtime_checkable
class HasLogProb(Protocol):
    """A distribution of Vernal's, or of another library such as NumPyro or Distrax."""

    def log_prob(self, x: Any, /) -> Any: ...


Numeric: TypeAlias = ArrayLike | Sequence[Any] | SupportsArray
"""A number, an array, nested lists of numbers, a series or a data frame."""

Scalar: TypeAlias = ArrayLike
"""One number: a Python or NumPy scalar, or an array without axes."""

Count: TypeAlias = int | SupportsIndex
"""A Python, NumPy or JAX integer."""

KeyLike: TypeAlias = PRNGKeyArray | UInt32[Array | np.ndarray, " _"]
"""One typed or legacy random key."""

Model: TypeAlias = Callable[..., PyTree]
"""A module or function that handles one example."""

FilePath: TypeAlias = str | os.PathLike[str]

Remat: TypeAlias = bool | Callable[..., object]
"""Whether to recompute intermediates, or one of `jax.checkpoint_policies`."""

__all__ = [
    "Count",
    "FilePath",
    "HasLogProb",
    "KeyLike",
    "Model",
    "Numeric",
    "Remat",
    "Scalar",
    "Self",
    "Size",
    "SupportsArray",
]
