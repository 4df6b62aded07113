"""How a family declares its parameters."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from vernal.constraints import Constraint
from vernal.core.annotations import Numeric
from vernal.core.module import field

_DECLARATION = "vernal_parameter"
_Init = TypeVar("_Init", bound=Callable[..., None])

if TYPE_CHECKING:
    _Stored = TypeVar("_Stored")

    class Parameter(Generic[_Stored]):
        """Tells a type checker that a field is given as any numbers and read as an array."""

        def __get__(self, instance: Any, owner: Any = None) -> _Stored: ...
        def __set__(self, instance: Any, value: Numeric | None) -> None: ...

else:

    class Parameter:
        def __class_getitem__(cls, stored: Any) -> Any:
            return stored


class Declaration(NamedTuple):
    field: str
    constraint: Constraint
    predicted: Constraint
    is_alternative: bool


def parameter(
    constraint: Constraint,
    *,
    default: object = dataclasses.MISSING,
    predicted: Constraint | None = None,
    alternative: bool = False,
) -> Any:
    """Declare a field of a `Distribution` as a parameter.

    Args:
        constraint: The valid values. Its `event_rank` is the parameter's core rank: 0 for a
            scalar, 1 for a vector, 2 for a matrix.
        default: The value if none is given.
        predicted: A narrower domain for `nn.Head` to predict in.
        alternative: Exactly one of a family's alternatives must be given, and the others are
            None. `nn.Head` predicts the first. A leading underscore is not part of the name, which
            leaves the name free for a property.

    >>> class Rayleigh(dist.Distribution):
    ...     scale: jax.Array = dist.parameter(constraints.positive, default=1.0)
    ...     support = constraints.nonnegative
    ...
    ...     def _log_prob(self, x):
    ...         return jnp.log(x / self.scale**2) - (x / self.scale) ** 2 / 2
    >>> Rayleigh([1, 2, 3]).batch_shape
    (3,)
    """
    if not isinstance(constraint, Constraint):
        raise TypeError(
            f"parameter() takes a constraint first, such as constraints.positive, not "
            f"{constraint!r}. A default goes in default=."
        )
    declaration = Declaration("", constraint, predicted or constraint, alternative)
    return field(
        default=None if alternative else default,
        converter=_unchanged,
        metadata={_DECLARATION: declaration},
    )


def _unchanged(value: Any) -> Any:
    """Having a converter tells runtime type checkers that `__init__` takes more than arrays."""
    return value


def declarations(family: type) -> dict[str, Declaration]:
    """A family's parameters by their public names, in order."""
    return {
        f.name.lstrip("_"): f.metadata[_DECLARATION]._replace(field=f.name)
        for f in dataclasses.fields(family)
        if _DECLARATION in f.metadata
    }


def ordinary_fields(family: type) -> list[str]:
    """The fields that are neither parameters nor static."""
    return [
        f.name
        for f in dataclasses.fields(family)
        if _DECLARATION not in f.metadata and not f.metadata.get("static")
    ]


def in_use(family: type, given: Iterable[str]) -> dict[str, Declaration]:
    """The declarations, with only those alternatives that are given, or else the first."""
    declared, given = declarations(family), set(given)
    alternatives = [name for name, d in declared.items() if d.is_alternative]
    chosen = [name for name in alternatives if name in given] or alternatives[:1]
    return {name: d for name, d in declared.items() if name in chosen or not d.is_alternative}


def alternatives_by_keyword(init: _Init) -> _Init:
    """Name a family's alternatives if one is given by position, as other libraries allow."""
    parameters = inspect.signature(init).parameters.values()
    keywords = [f"{p.name}=" for p in parameters if p.kind is p.KEYWORD_ONLY]

    @functools.wraps(init)
    def checked(*args: Any, **kwargs: Any) -> None:
        if len(args) > len(parameters) - len(keywords):
            raise TypeError(
                f"{type(args[0]).__name__} cannot tell which parameter its last argument is. "
                f"Pass it as {' or '.join(keywords)}."
            )
        init(*args, **kwargs)

    return cast(_Init, checked)
