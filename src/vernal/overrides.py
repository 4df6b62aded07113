"""Ready-made overrides. Each function returns a dict to pass to `override_context`.

To combine two overrides, nest their `with` blocks. The inner one's replacements then call the outer
one's.
"""

import functools
from collections.abc import Callable
from typing import Any

from vernal import lax
from vernal.core.annotations import Count
from vernal.core.counts import positive_count
from vernal.core.trees import is_traced
from vernal.transforms import python_loops as in_python

__all__ = ["python_loops", "rematerialize", "unroll"]

Replacements = dict[str, Callable[..., Any]]


def __dir__() -> list[str]:
    return __all__


def python_loops() -> Replacements:
    """Run loops, branches, `vmap` and `jit` as plain Python, so that `print` and `pdb` see values.

    JAX still handles the cases that Python cannot: a traced condition or bound, a loop of length 0,
    and a `vmap` that has an `axis_name` or a None in `out_axes`.

    >>> with vn.override_context(vn.overrides.python_loops()):
    ...     _ = vn.filter_scan(lambda c, x: (c + x, print(c)), 0, jnp.array([5, 6, 7]))
    0
    5
    11
    """
    return dict(in_python.REPLACEMENTS)


def rematerialize(policy: Callable[..., object] | None = None) -> Replacements:
    """Recompute the body of every `scan`, `map` and `fori_loop` in the backward pass.

    This saves memory, because a gradient then stores only the carry of each step, and not its
    intermediate values.

    Args:
        policy: One of `jax.checkpoint_policies`, which selects intermediate values to store instead
            of recomputing them.

    >>> cube = lambda x: vn.filter_fori_loop(0, 3, lambda i, total: total * x, 1.0)
    >>> with vn.override_context(vn.overrides.rematerialize()):
    ...     float(jax.grad(cube)(2.0))
    12.0
    """
    return dict(_rematerializing(policy))


def unroll(steps: Count = True) -> Replacements:
    """Unroll every `scan`, and every `fori_loop` of known length.

    Args:
        steps: The number of steps in each iteration of the compiled loop. True unrolls the whole
            loop.

    >>> with vn.override_context(vn.overrides.unroll(2)):
    ...     int(vn.filter_fori_loop(0, 4, lambda i, total: total + i, 0))
    6
    """
    return dict(_unrolling(steps if isinstance(steps, bool) else positive_count(steps, "steps")))


# Equal arguments give the same functions, so that opening a scope again finds its old traces.
_same_for_equal_arguments = functools.lru_cache(typed=True)


@_same_for_equal_arguments
def _rematerializing(policy: Any) -> Replacements:
    def recomputed(body: Callable[..., Any]) -> Callable[..., Any]:
        # A loop already keeps the compiler from merging the two passes.
        return lax.checkpoint(body, prevent_cse=False, policy=policy)

    def scan(f: Any, *args: Any, **options: Any) -> Any:
        return lax.scan(recomputed(f), *args, **options)

    def map(f: Any, *args: Any, **options: Any) -> Any:
        return lax.map(recomputed(f), *args, **options)

    def fori_loop(lower: Any, upper: Any, body_fun: Any, *args: Any, **options: Any) -> Any:
        return lax.fori_loop(lower, upper, recomputed(body_fun), *args, **options)

    return {"lax.scan": scan, "lax.map": map, "lax.fori_loop": fori_loop}


@_same_for_equal_arguments
def _unrolling(steps: int | bool) -> Replacements:
    def scan(*args: Any, **options: Any) -> Any:
        # The sixth argument is `unroll`.
        return lax.scan(*args[:5], **options | {"unroll": steps})

    def fori_loop(lower: Any, upper: Any, *args: Any, **options: Any) -> Any:
        if not (is_traced(lower) or is_traced(upper)):
            options["unroll"] = steps
        return lax.fori_loop(lower, upper, *args, **options)

    return {"lax.scan": scan, "lax.fori_loop": fori_loop}
