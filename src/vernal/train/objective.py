"""Calling a user's objective: what it asks for, and what it must return."""

import functools
import inspect
import numbers
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from vernal.core.annotations import Scalar
from vernal.core.comparison import first_difference
from vernal.core.partition import Role, leaves, role
from vernal.core.precision import at_least_float32
from vernal.core.trees import has_shape

Objective = Callable[..., tuple[Scalar, PyTree] | tuple[Scalar, PyTree, Mapping[str, Scalar]]]
Logs = dict[str, Array]

VALIDATION = "validation_"  # What the history puts before the names of validation's logs.
_RESERVED = ("loss", "skipped", "best_step")
_ON_REQUEST = ("step", "rows")


def check_objective(objective: Any, name: str = "objective") -> None:
    if not callable(objective):
        raise TypeError(
            f"{name} must be a function (model, batch, key) -> (loss, model), such as "
            f"vn.objectives.nll, not {objective!r}."
        )
    for parameter in _open_parameters(objective):
        if not _is_request(parameter):
            warnings.warn(
                f"The {name}'s {parameter.name} keeps its default of {parameter.default!r}. To be "
                f"given the run's {parameter.name}, drop the default. To keep it, rename the "
                "argument or bind it with functools.partial.",
                stacklevel=3,
            )


def _open_parameters(objective: Any) -> list[inspect.Parameter]:
    """Its `step` and `rows`, unless they are among its first three or a partial has bound them."""
    inner = inspect.unwrap(objective, stop=lambda f: isinstance(f, eqx.Partial | functools.partial))
    if isinstance(inner, eqx.Partial):
        objective = functools.partial(inner.func, *inner.args, **inner.keywords)
    try:
        signature = inspect.signature(objective)
        taken = {*signature.bind_partial(*range(3)).arguments, *getattr(inner, "keywords", ())}
    except (TypeError, ValueError):
        return []
    return [p for name, p in signature.parameters.items() if name in {*_ON_REQUEST} - taken]


def _is_request(parameter: inspect.Parameter) -> bool:
    """An argument with a default of its own may mean something else."""
    is_optional = parameter.default is None and parameter.kind is parameter.KEYWORD_ONLY
    return parameter.default is parameter.empty or is_optional


def asks_for(objective: Any, name: str) -> bool:
    return any(p.name == name and _is_request(p) for p in _open_parameters(objective))


def with_rows(objective: Any, rows: int | None, remedy: str) -> Any:
    """Bind `rows` as a weakly typed array, so that another number does not compile again."""
    if not asks_for(objective, "rows"):
        return objective
    if rows is None:
        raise ValueError(f"The objective asks for rows, the number of training rows. {remedy}")
    return functools.partial(objective, rows=jax.device_put(rows))


def at_step(objective: Any, step: Any) -> Any:
    return functools.partial(objective, step=step) if asks_for(objective, "step") else objective


def evaluate(
    objective: Any, model: Any, batch: Any, key: Any
) -> tuple[Float[Array, ""], Any, Logs]:
    """Call an objective, and check what it returns."""
    result = objective(model, batch, key)
    if not (isinstance(result, tuple) and len(result) in (2, 3) and type(result[1]) is type(model)):
        raise TypeError(
            "An objective must return (loss, model) or (loss, model, logs), so that new state is "
            "not lost. Get the model from `ys, model = vn.apply(model, xs, key)`."
        )
    loss, updated, logs = result if len(result) == 3 else (*result, {})
    if not _is_numeric(loss):
        raise TypeError(
            f"The objective's loss is a {type(loss).__name__}, not a number. Add up its terms, and "
            'to keep each in the history, return (loss, model, {"name": term}).'
        )
    if jnp.shape(loss) != ():
        raise ValueError(f"The objective's loss has shape {jnp.shape(loss)}. Return its mean.")
    if (difference := first_difference(model, updated)) and difference.kind == "dtype":
        difference = first_difference(model, _with_dtypes_of_weights(updated, model))
    if difference:
        fix = "Return the model with only the contents of its state changed."
        if difference.kind == "dtype":
            fix += " To compute in another dtype, cast the parameters alone, from vn.partition."
        raise ValueError(
            f"The objective changed the model: {difference.explain('model', 'before', 'after')}. "
            + fix
        )
    return jnp.asarray(loss), updated, _checked_logs(logs)


def _is_numeric(value: Any) -> bool:
    return has_shape(value) or isinstance(value, numbers.Number)


def _with_dtypes_of_weights(updated: Any, model: Any) -> Any:
    """An objective may return the copy that it cast, since only its state is kept."""
    if jax.tree.structure(updated) != jax.tree.structure(model):
        return updated

    def restored(old: Any, new: Any) -> Any:
        is_weight = role(old) in (Role.PARAM, Role.FROZEN) and has_shape(new)
        return jax.ShapeDtypeStruct(new.shape, old.value.dtype) if is_weight else new

    return jax.tree.structure(model).unflatten(
        map(restored, leaves(model), jax.tree.leaves(updated))
    )


def _checked_logs(logs: Any) -> Logs:
    if not isinstance(logs, Mapping):
        raise TypeError(
            f"An objective's third result is a dict of logs, not a {type(logs).__name__}. Name "
            'each value, as in (loss, model, {"kl": kl}).'
        )
    for name, value in logs.items():
        if not isinstance(name, str):
            raise TypeError(f"The name of a log must be a string, not {name!r}.")
        if name in _RESERVED or name.startswith(VALIDATION):
            raise ValueError(
                f"The log {name!r} takes a reserved name. The history keeps {', '.join(_RESERVED)} "
                f"and all names that begin with {VALIDATION!r} for itself. Choose another."
            )
        if not _is_numeric(value) or jnp.iscomplexobj(value):
            raise TypeError(
                f"The log {name!r} must be a real scalar, not {value!r}. Give each number a name "
                "of its own."
            )
        if jnp.shape(value) != ():
            raise ValueError(
                f"The log {name!r} must be a scalar, not of shape {jnp.shape(value)}. Log its mean."
            )
    return {name: jnp.asarray(value) for name, value in logs.items()}


def in_a_row(loss: Array, logs: Logs) -> tuple[Float[Array, " names"], tuple[str, ...]]:
    """The loss and then the logs as one array, and their names."""
    dtype = at_least_float32(loss.dtype)
    return jnp.stack([value.astype(dtype) for value in (loss, *logs.values())]), ("loss", *logs)
