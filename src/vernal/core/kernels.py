"""Compiling Vernal's own formulas, so that they work whatever JAX's settings are."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

from vernal.core.explicit_axes import with_automatic_layout
from vernal.core.skeleton import kernel


@contextlib.contextmanager
def standard_promotion() -> Iterator[None]:
    """Formulas broadcast an argument against the batch axes, and mix counts with floats, by design.

    It decorates a derivative or batching rule too, which JAX traces after its kernel has returned.
    """
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def numeric_kernel(
    function: Callable[..., Any], new_axes: Callable[..., int] = lambda *args: 0
) -> Callable[..., Any]:
    """A `kernel` of formulas. Not for a user's model, which must keep the user's settings.

    `new_axes` says from the arguments how many axes a result has in front of its batch axes.
    """

    @functools.wraps(function)
    @standard_promotion()
    def in_any_mode(*args: Any) -> Any:
        return with_automatic_layout(function, *args, new_axes=new_axes(*args))

    return kernel(in_any_mode)
