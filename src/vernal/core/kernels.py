"""Compiling Vernal's own formulas, so that they work whatever JAX's settings are."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax

from vernal.core.skeleton import kernel


@contextlib.contextmanager
def standard_promotion() -> Iterator[None]:
    """Formulas broadcast an argument against the batch axes, and mix counts with floats, by design.

    It decorates a derivative or batching rule too, which JAX traces after its kernel has returned.
    """
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def numeric_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` of formulas. Not for a user's model, which must keep the user's settings."""
    return kernel(standard_promotion()(function))
