"""A family of NumPyro's as one of Vernal's, whose hooks call its constructor.

NumPyro stores a batch shape, which would go stale under `vmap`. So only the constructor's arguments
are kept, as declared parameters. Shapes, validation and learning then follow as for any family.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro.distributions
from jaxtyping import Array, PRNGKeyArray
from numpyro.distributions import constraints as theirs
from numpyro.distributions.util import lazy_property

from vernal import constraints
from vernal.constraints import domains
from vernal.constraints.base import over_axes
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.core.skeleton import Packed
from vernal.distributions import Distribution, parameter, register_kl
from vernal.distributions.kl_registry import no_rule
from vernal.interop.borrowed import Borrowed
from vernal.interop.supports import from_support
from vernal.special.elementary import Floats

_BASE = "base_dist"  # The name under which NumPyro's truncations and the like take their base.
_KEEP_VALUES = {"broadcast_in_dim", "convert_element_type", "reshape"}


class Rebuilt(Borrowed):
    """`_settings` are the constructor's arguments that are not arrays."""

    _family: ClassVar[Any]
    _settings: tuple[tuple[str, Any], ...] = field(static=True)
    _event_shape: Shape = field(static=True)
    _is_reparameterized: bool = field(static=True)

    def _original(self) -> Any:
        arguments = self._parameters()
        if hasattr(self, _BASE):
            # A truncation stacks what it computes from its two bounds.
            arguments = dict(zip(arguments, jnp.broadcast_arrays(*arguments.values()), strict=True))
            arguments[_BASE] = getattr(self, _BASE)._original()
        return self._family(**arguments, **dict(self._settings))

    def _core_ranks(self) -> dict[str, int]:
        return ({_BASE: 0} if hasattr(self, _BASE) else {}) | super()._core_ranks()

    def _check_sizes(self) -> None:
        if self._event_shape:  # `replace` may have changed it.
            like = jax.eval_shape(lambda d: Packed(d._original()), self).unpack()
            object.__setattr__(self, "_event_shape", tuple(like.event_shape))

    @property
    def event_shape(self) -> Shape:
        return self._event_shape

    @property
    def support(self) -> constraints.Constraint:
        fixed = self._family.support
        is_fixed = isinstance(fixed, theirs.Constraint) and not theirs.is_dependent(fixed)
        return from_support(fixed if is_fixed else self._original().support)

    @property
    def reparameterized(self) -> bool:
        return self._is_reparameterized

    def _at(self, method: str, x: Array) -> Array:
        return getattr(self._original(), method)(x)

    def _read(self, read: Callable[[Any], Any], event_copies: int) -> Array:
        return jnp.asarray(read(self._original()))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        return self._original().expand(shape).sample(key)

    def __reduce__(self) -> tuple[Any, ...]:
        # No module has this class under its name.
        return _unpickled, (self._family, tuple(self._declared()), hasattr(self, _BASE), vars(self))


def rebuilt(d: Any) -> Rebuilt | None:
    """None unless the constructor is seen to give this distribution again from its attributes."""
    family, base = type(d), None
    signature = inspect.signature(family.__init__).parameters
    accepted = [p for p in list(signature.values())[1:] if p.kind is not p.VAR_KEYWORD]
    if _BASE in signature:
        base = rebuilt(d.base_dist) if hasattr(d, _BASE) else None
        if base is None or base.event_shape or d.event_shape:
            return None
    settings, names, alternatives = {}, [], []
    for p in accepted:
        if p.name in d.arg_constraints:
            is_derived = isinstance(getattr(family, p.name, None), lazy_property)
            (alternatives if is_derived and p.default is None else names).append(p.name)
        elif p.name == "validate_args":
            settings[p.name] = False  # Vernal validates, under jit too.
        elif p.name != _BASE:
            settings[p.name] = getattr(d, p.name, p)
            if not _is_setting(settings[p.name]):
                return None
    for extra in ([], *([name] for name in reversed(alternatives))):
        if (arrays := _arguments(d, names + extra, settings)) is not None:
            kind = _class_for(family, tuple(arrays), base is not None)
            fields = {_field_for(name): array for name, array in arrays.items()}
            fields |= {} if base is None else {_BASE: base}
            return kind(tuple(settings.items()), tuple(d.event_shape), d.has_rsample, **fields)
    return None


def _is_setting(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_setting, value))
    return value is None or isinstance(value, bool | int | float | str)


def _arguments(d: Any, names: list[str], settings: dict[str, Any]) -> dict[str, Any] | None:
    """The arrays under these names, if they give `d` again, and each has its batch axes first."""
    base = {_BASE: d.base_dist} if _BASE in inspect.signature(type(d).__init__).parameters else {}

    def build(*arrays: Any) -> tuple[list[Any], Packed]:
        again = type(d)(**dict(zip(names, arrays, strict=True)), **base, **settings)
        return [getattr(again, name) for name in names], Packed(again)

    try:
        arrays = {name: getattr(d, name) for name in names}
        ranks = {name: _domain(type(d), name, names).event_rank for name in names}
        shapes = [jnp.shape(arrays[name]) for name in names]
        own = [shape[: len(shape) - ranks[n]] for n, shape in zip(names, shapes, strict=True)]
        batch_shape = jnp.broadcast_shapes(*own, *(b.batch_shape for b in base.values()))
        traced, (_, packed) = jax.make_jaxpr(build, return_shape=True)(*arrays.values())
    except Exception:
        return None
    again, jaxpr = packed.unpack(), traced.jaxpr
    # NumPyro's own give back each argument, though some compute it anew.
    is_trusted = type(d).__module__.startswith("numpyro.")
    if not (
        is_trusted or all(map(functools.partial(_is_kept, jaxpr), jaxpr.invars, jaxpr.outvars))
    ):
        return None
    is_same = (again.batch_shape, again.event_shape) == (batch_shape, d.event_shape)
    # NumPyro's own batch shape lacks any axes that all its arrays have gained since.
    added = len(batch_shape) - len(d.batch_shape)
    is_lined_up = added == 0 or (added > 0 and len(set(map(len, own))) == 1 and not base)
    is_current = is_lined_up and batch_shape[added:] == d.batch_shape
    return arrays if (names or base) and is_same and is_current else None


def _is_kept(jaxpr: Any, argument: Any, attribute: Any) -> bool:
    """A class that stores the inverse of an argument under its name, say, would invert it again."""
    for step in reversed(jaxpr.eqns):
        if attribute in step.outvars and step.primitive.name in _KEEP_VALUES:
            attribute = step.invars[0]
    return attribute is argument


def _domain(family: Any, name: str, names: Any) -> constraints.Constraint:
    given = family.arg_constraints[name]
    if not theirs.is_dependent(given):
        return from_support(given)
    is_upper = name == "high" and "low" in list(names)[: list(names).index(name)]
    if given.is_discrete:
        each = constraints.integer_interval("low" if is_upper else -float("inf"), float("inf"))
    else:
        each = domains.upper_bound if is_upper else domains.logit
    return over_axes(each, given.event_dim)


def _field_for(name: str) -> str:
    """A leading underscore is no part of a parameter's name, but one would make `mean` a hook."""
    return f"__{name}" if hasattr(Distribution, name) else name


@functools.cache
def _class_for(family: Any, names: tuple[str, ...], has_base: bool) -> Any:
    fields = {_field_for(name): parameter(_domain(family, name, names)) for name in names}
    annotations = dict.fromkeys([*fields, *[_BASE] * has_base], Any)
    # As in Vernal's own families, bounds of truncation are facts about the data.
    facts = tuple(name for name in names if has_base and name in ("low", "high"))
    members = {"_family": family, "_kept_from_template": facts, "__module__": __name__}
    name = f"NumPyro{family.__name__}"
    make: Any = type(Rebuilt)
    return make(name, (Rebuilt,), {"__annotations__": annotations, **fields, **members})


def _unpickled(family: Any, names: tuple[str, ...], has_base: bool, fields: Any) -> Rebuilt:
    d = object.__new__(_class_for(family, names, has_base))
    vars(d).update(fields)
    return d


@register_kl(Rebuilt, Rebuilt)
def _their_divergence(p: Rebuilt, q: Rebuilt) -> Floats:
    try:
        return numpyro.distributions.kl_divergence(p._original(), q._original())
    except NotImplementedError:
        raise no_rule(p, q) from None
