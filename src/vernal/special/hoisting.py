"""Taking the work on shared parameters out of a loop over points.

XLA's CPU backend compiles a kernel for each log, root or quotient that is broadcast, and in
JAX 0.10 also for each that is used twice. Kernels set the time to compile, so the densities use
each such step once, and compute all that the points share in one place.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.lax import optimization_barrier

from vernal.core.trees import is_symbolic
from vernal.special.elementary import Floats

_Constants = Callable[[], tuple[Floats, ...]]

_FEWEST_SHARERS = 8  # With fewer points for each constant, copying the constants may cost more.


def are_shared(points: Floats, shape: Any, sharers: int) -> bool:
    """Whether each element of an array of this shape serves at least so many points."""
    own, total = math.prod(shape), math.prod(jnp.broadcast_shapes(points.shape, shape))
    return not is_symbolic(total) and bool(own * sharers <= total)


def hoisted(points: Floats, *constants: Floats) -> tuple[Floats, ...]:
    """Two or more constants, from one kernel of their own if many of the `points` share them."""
    shape = jnp.broadcast_shapes(*(constant.shape for constant in constants))
    if not are_shared(points, shape, _FEWEST_SHARERS):
        return constants
    # A stack ends a kernel, unless XLA sees that it is only taken apart again.
    return jnp.unstack(optimization_barrier(jnp.stack(jnp.broadcast_arrays(*constants))))


def lazily_hoisted(points: Floats, constants: _Constants) -> _Constants:
    """For constants that only derivatives need: they are traced once, if at all."""
    return functools.cache(lambda: hoisted(points, *constants()))
