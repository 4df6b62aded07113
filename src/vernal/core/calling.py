"""The calling convention: who takes a key, and who returns a new self."""

import inspect
from typing import Any

import equinox as eqx
import jax

from vernal.core.annotations import Size
from vernal.core.comparison import first_difference
from vernal.core.partition import is_stateful
from vernal.core.placement import is_key

BATCH_AXIS = "batch"
"""The name of the batch axis inside `apply` and `predict`, for use with `jax.lax.pmean`."""


def call(module: Any, *args: Any, key: Any = None, **kwargs: Any) -> tuple[Any, Any]:
    """Call any module or function, and return `(output, new_module)` whatever its kind."""
    if takes_key(module):
        kwargs["key"] = key
    try:
        result = (module if kwargs.get("key") is None else given_one_key(module))(*args, **kwargs)
    except (TypeError, AttributeError, ValueError) as error:
        if "key" in kwargs and key is None and _works_with_a_key(module, args, kwargs):
            raise TypeError(
                f"This {type(_owner(module)).__name__} is random, but got no key. Pass one, as in "
                "vn.predict(model, xs, key=jax.random.key(0))."
            ) from error
        raise
    owner = _owner(module)
    name = type(owner).__name__
    returns_self = isinstance(result, tuple) and len(result) == 2 and type(result[1]) is type(owner)
    if not is_stateful(owner):
        if returns_self and isinstance(owner, eqx.Module):
            raise TypeError(
                f"{name} returned (output, new_self) but holds no state field. Mark the arrays "
                "that a call updates with vn.state_field(), or return the output alone."
            )
        return result, module
    if not returns_self:
        raise TypeError(
            f"{name} holds a state field, so a call must return (output, new_self), but it "
            f"returned a {type(result).__name__} without its new self. End it like this: "
            "`return y, self.replace(norm=norm)`."
        )
    output, updated = result
    if difference := first_difference(owner, updated):
        raise ValueError(
            f"{name} returned a new self that does not match the old one: "
            f"{difference.explain(name, 'before the call', 'after it')}. "
            "A call may change only the contents of arrays."
        )
    return output, updated if owner is module else eqx.tree_at(_owner, module, updated)


def _works_with_a_key(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """A signature cannot tell: many layers demand a key, and ignore it in inference mode."""

    def with_key() -> None:
        given_one_key(module)(*args, **kwargs | {"key": jax.random.key(0)})

    try:
        jax.eval_shape(with_key)
    except Exception:
        return False
    return True


def given_one_key(module: Any) -> Any:
    """What to call with a single key. A mapped layer needs one for each slice, so it splits it."""
    return getattr(module, "_call_with_one_key", module)


def _owner(module: Any) -> Any:
    """The module whose new self a call returns: for a method or a wrapper, the one behind it."""
    if isinstance(module, eqx.Partial):
        return _owner(module.func)
    if not isinstance(module, eqx.Module):
        return module
    behind = getattr(module, "__self__", None)
    if behind is None and hasattr(type(module), "__wrapped__"):
        return _owner(getattr(module, "__wrapped__"))  # noqa: B009
    return module if behind is None else behind


def conventional(output: Any, module: Any) -> Any:
    """What a wrapper that has become `module` must return."""
    return (output, module) if is_stateful(module) else output


def takes_key(module: Any) -> bool:
    if isinstance(module, eqx.Partial):
        return "key" not in module.keywords and takes_key(module.func)
    try:
        parameters = inspect.signature(module).parameters.values()
    except (TypeError, ValueError):
        return False
    return any(p.name == "key" or p.kind is p.VAR_KEYWORD for p in parameters)


def splits_alike(key: Any) -> bool:
    """Whether `split(key, n)[i]` is the same for every n."""
    return jax.random.key_impl(key) == "threefry2x32" and jax.threefry_partitionable.value


def split_key(key: Any, count: Size) -> Any:
    """`count` keys, or None if there is no key to split."""
    return None if key is None else jax.random.split(checked_key(key), count)


def checked_key(key: Any) -> Any:
    """Return `key` if it is one typed or legacy JAX key."""
    if eqx.is_array(key):
        is_typed = is_key(key)
        if key.ndim == 0 if is_typed else (key.ndim == 1 and key.dtype == "uint32"):
            return key
    shown = f"an array of {key.dtype} with shape {key.shape}" if eqx.is_array(key) else repr(key)
    raise TypeError(
        f"key must be a single JAX random key, not {shown}. Make one with jax.random.key(0), "
        "and use vmap for many."
    )
