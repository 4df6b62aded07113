"""Transforms that change how a function runs, but not what it returns."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
from jaxtyping import PyTree

from vernal import lax
from vernal.core.scopes import find_override
from vernal.core.skeleton import Packed
from vernal.core.trees import has_shape
from vernal.transforms.transformed_function import TransformedFunction, changed_options, wrap


def filter_jit(
    fun: Callable[..., Any] | None = None, *, donate: str = "none", **jit_options: object
) -> PyTree:
    """Compile a function whose arguments are any pytrees, like `equinox.filter_jit`.

    Arrays are traced. All other leaves are static, so a change in one of them causes a new
    compilation.

    Args:
        fun: The function or module to compile. If it is omitted, a decorator is returned.
        donate: The arguments whose memory may be reused: "none", "all", "all-except-first", "warn"
            or "warn-except-first", as in Equinox.
        **jit_options: Further options for `jax.jit`.

    >>> vn.filter_jit(lambda family, x: family(x, 1.0))(dist.Normal, jnp.zeros(3)).batch_shape
    (3,)
    """
    return wrap(_Jit, fun, donate, jit_options)


class _Jit(TransformedFunction):
    donate: str
    options: dict[str, Any]
    by_equinox: Any = eqx.field(static=True, repr=False)

    def __init__(self, function: Any, donate: Any, options: dict[str, Any]) -> None:
        self.function, self.donate, self.options = function, donate, options
        self.by_equinox = eqx.filter_jit(_entry_point(_name(function)), donate=donate, **options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        first, rest = _packed(self.function, args, kwargs)
        try:
            static = first.skeleton.strict_hash(), rest.skeleton.strict_hash()
        except TypeError as error:
            raise TypeError(
                "filter_jit treats every leaf that is not an array as static, so it must be "
                f"hashable, but one is not ({error}). Make that argument a vn.Module, a tuple or a "
                "frozen dataclass."
            ) from None
        if find_override("jit"):
            entry = _entry_point(_name(self.function))
            jitted = lax.jit(entry, **self.options) if self.options else _overridable(entry)
            return jitted(first, rest).unpack()
        return self.by_equinox(first, rest, static).unpack()

    def lower(self, /, *args: Any, **kwargs: Any) -> Any:
        """Lower for these arguments, to inspect the program or compile it ahead of time."""
        donate: Any = self.donate
        jitted: Any = eqx.filter_jit(self.function, donate=donate, **self.options)
        return jitted.lower(*args, **kwargs)


_overridable = functools.cache(lax.jit)


def _name(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _packed(
    function: Any, args: Any, kwargs: Any, is_array: Callable[[Any], bool] = eqx.is_array
) -> tuple[Packed, Packed]:
    """A call as JAX can take it. The first argument is apart for donate="all-except-first"."""
    return Packed(args[:1], is_array), Packed((function, args[1:], kwargs), is_array)


def _caller(name: str) -> Callable[..., Packed]:
    """A new function, so one of which JAX has no traces, that makes a `_packed` call."""

    # JAX does not hash a skeleton, so `static_hash` spares its cache a linear search.
    def entry(first: Packed, rest: Packed, static_hash: Any = None) -> Packed:
        function, args, kwargs = rest.unpack()
        return Packed(function(*first.unpack(), *args, **kwargs))

    entry.__name__ = entry.__qualname__ = name
    return entry


# One for each name, so that jitting a function again finds its old traces.
_entry_point = functools.cache(_caller)


def filter_checkpoint(
    fun: Callable[..., Any] | None = None,
    *,
    prevent_cse: bool = True,
    policy: Callable[..., object] | None = None,
) -> Callable[..., PyTree]:
    """Save memory by recomputing a function's intermediate values in the backward pass.

    This is `jax.checkpoint` for functions of any pytrees.

    Args:
        fun: The function or module. If it is omitted, a decorator is returned.
        prevent_cse: Whether to stop the compiler from merging the recomputation with the forward
            pass. This is not needed inside a scan.
        policy: One of `jax.checkpoint_policies`, which selects intermediate values to store instead
            of recomputing them.

    >>> loss = vn.filter_checkpoint(lambda d: d.entropy())
    >>> float(vn.filter_grad(loss)(dist.Normal(0.0, 4.0)).scale)
    0.25
    """
    options = changed_options(prevent_cse=(prevent_cse, True), policy=(policy, None))
    return wrap(_Checkpoint, fun, options)


class _Checkpoint(TransformedFunction):
    options: dict[str, Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recomputed = lax.checkpoint(_caller(_name(self.function)), **self.options)
        return recomputed(*_packed(self.function, args, kwargs)).unpack()


def filter_eval_shape(fun: Callable[..., Any], /, *args: PyTree, **kwargs: PyTree) -> PyTree:
    """Find the shapes and dtypes of a function's result without computing it.

    This is `jax.eval_shape` for functions of any pytrees.

    Args:
        fun: The function, module or class to call.
        *args: Its positional arguments. An array may be given as a `jax.ShapeDtypeStruct`.
        **kwargs: Its keyword arguments, in the same form.

    >>> vn.filter_eval_shape(dist.Normal, jax.ShapeDtypeStruct((10**6, 3), "float32")).batch_shape
    (1000000, 3)
    """
    return lax.eval_shape(_caller(_name(fun)), *_packed(fun, args, kwargs, has_shape)).unpack()
