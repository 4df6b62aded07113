"""How a family declares its parameters."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from vernal.constraints import Constraint
from vernal.constraints.intervals import Interval
from vernal.core.annotations import Numeric
from vernal.core.batched import public_name
from vernal.core.module import field

_DECLARATION = "vernal_parameter"
_TINY, _EPS, _FLOAT32_MAX = 2.0**-126, 2.0**-23, 3.4e38
_Fact = TypeVar("_Fact")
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


@dataclasses.dataclass(frozen=True)
class Declaration:
    """One parameter, and what follows from its constraint, worked out once."""

    field: str
    constraint: Constraint
    predicted: Constraint
    is_alternative: bool

    def _replace(self, **fields: Any) -> "Declaration":
        return dataclasses.replace(self, **fields)

    @functools.cached_property
    def rank(self) -> int:
        return self.constraint.event_rank

    @functools.cached_property
    def is_real(self) -> bool:
        return not self.constraint.is_discrete

    @functools.cached_property
    def named_bounds(self) -> list[str]:
        """The earlier parameters that the constraint depends on."""
        return self.constraint._named_bounds()

    @functools.cached_property
    def interior(self) -> tuple[float, float] | None:
        """An interval whose numbers are all valid, even after rounding to float32."""
        if not (type(self.constraint) is Interval and self.constraint._has_plain_bounds):
            return None
        low, high = self.constraint.bounds
        low, high = max(low, -_FLOAT32_MAX), min(high, _FLOAT32_MAX)
        return low + _EPS * abs(low) + _TINY, high - _EPS * abs(high) - _TINY


def parameter(
    constraint: Constraint,
    *,
    default: object = dataclasses.MISSING,
    predicted: Constraint | None = None,
    alternative: bool = False,
) -> Any:
    """Declare a field of a `Distribution` as a parameter.

    The constructor then converts the value to an array, and validates it against the constraint.

    Args:
        constraint: The set of valid values. Its `event_rank` is the number of the parameter's axes
            that are not batch axes: 0 for a scalar, 1 for a vector, 2 for a matrix.
        default: The value to use if none is given.
        predicted: A narrower domain in which `nn.Head` predicts the parameter.
        alternative: Whether this is one of several parameterisations, like `logits` and `probs`.
            Exactly one of a family's alternatives must be given, and the others are None. `nn.Head`
            predicts the first. A leading underscore on the field is not part of the parameter's
            name, which leaves that name free for a property.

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


def _once_for_each_class(function: Callable[[type], _Fact]) -> Callable[[type], _Fact]:
    """`functools.cache`. Type checkers wrongly take a class with `__hash__` to be unhashable."""
    return functools.cache(function)


def _unchanged(value: Any) -> Any:
    """Having a converter tells runtime type checkers that `__init__` takes more than arrays."""
    return value


@_once_for_each_class
def declarations(family: type) -> dict[str, Declaration]:
    """A family's parameters by their public names, in order."""
    return {
        public_name(f.name): f.metadata[_DECLARATION]._replace(field=f.name)
        for f in dataclasses.fields(family)
        if _DECLARATION in f.metadata
    }


@_once_for_each_class
def ordinary_fields(family: type) -> list[str]:
    """The fields that are neither parameters nor static."""
    return [
        f.name
        for f in dataclasses.fields(family)
        if _DECLARATION not in f.metadata and not f.metadata.get("static")
    ]


@_once_for_each_class
def alternatives(family: type) -> dict[str, str]:
    """The field of each parameter that is one of several ways to give the same thing."""
    return {name: d.field for name, d in declarations(family).items() if d.is_alternative}


def in_use(family: type, given: Iterable[str]) -> dict[str, Declaration]:
    """The declarations, with only those alternatives that are given, or else the first."""
    return _in_use(family, frozenset(given))


@functools.cache
def _in_use(family: type, given: frozenset[str]) -> dict[str, Declaration]:
    options = list(alternatives(family))
    chosen = [name for name in options if name in given] or options[:1]
    return {n: d for n, d in declarations(family).items() if n in chosen or n not in options}


def alternatives_by_keyword(init: _Init) -> _Init:
    """Make an alternative that is passed by position raise an error that lists the keywords."""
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
