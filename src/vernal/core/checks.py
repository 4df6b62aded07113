"""The scope in which invalid traced values raise instead of giving NaN."""

import contextlib
from collections.abc import Iterator

import jax

# Part of every JAX trace cache key, so a function jitted outside the scope is traced again in it.
_enabled = jax.make_user_context(default_value=False)


@contextlib.contextmanager
def checks() -> Iterator[None]:
    """Within this scope and thread, an invalid traced parameter raises when the code runs.

    Outside it such a parameter gives NaN, which costs nothing. Concrete parameters are always
    checked.
    """
    with _enabled(True):
        yield


def checks_enabled() -> bool:
    return _enabled.value
