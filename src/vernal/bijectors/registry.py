"""`biject_to`: the bijector for each kind of constraint."""

import functools
import math
from collections.abc import Callable
from typing import TypeVar

from vernal.bijectors import for_constraints, shapes
from vernal.bijectors.base import Bijector
from vernal.bijectors.compound import Block, Chain
from vernal.bijectors.elementwise import Exp, Sigmoid
from vernal.bijectors.stick_breaking import StickBreaking
from vernal.constraints.base import Constraint, Product
from vernal.constraints.directions import Circular, Sphere
from vernal.constraints.intervals import Interval
from vernal.constraints.matrices import CorrCholesky, LowerCholesky, PositiveDefinite
from vernal.constraints.vectors import LogWeights, Ordered, Simplex, Weights

_Rule = TypeVar("_Rule", bound=Callable[..., Bijector])


def biject_to(constraint: Constraint) -> Bijector:
    """Return a bijector from unconstrained real numbers onto the set that a constraint describes.

    Use it to let a sampler or an optimiser work in an unconstrained space.

    Args:
        constraint: A continuous set, such as a distribution's `support`. For a constraint of your
            own, the bijector uses its `_constrain` and `_unconstrain`, unless you have registered
            another with `register_bijector`.

    >>> print(bijectors.biject_to(dist.Uniform(2.0, 6.0).support).forward(0.0))
    4.0
    """
    if not isinstance(constraint, Constraint):
        raise TypeError(f"biject_to takes a constraint, such as d.support, not {constraint!r}.")
    if constraint.is_discrete:
        raise ValueError(
            "No smooth map leads onto a discrete set, but biject_to got values that must be "
            f"{constraint}. Sum over the values instead."
        )
    if names := constraint._named_bounds():
        raise ValueError(
            f"biject_to needs numeric bounds, but the bound {names[0]!r} is a name. Make the "
            "constraint with the value of that parameter."
        )
    return _bijector_for(constraint)


def register_bijector(kind: type[Constraint]) -> Callable[[_Rule], _Rule]:
    """Choose the bijector that `biject_to` returns for a class of constraints.

    Use it to decorate a function that takes the constraint and returns the bijector.

    Args:
        kind: A subclass of `Constraint`. The function also applies to its subclasses.

    >>> class Scale(type(constraints.positive)):
    ...     pass
    >>> @bijectors.register_bijector(Scale)
    ... def onto_scale(constraint):
    ...     return bijectors.Softplus()
    >>> bijectors.biject_to(Scale(0, jnp.inf))
    Softplus()
    """
    if not (isinstance(kind, type) and issubclass(kind, Constraint)):
        raise TypeError(f"register_bijector takes a subclass of Constraint, not {kind!r}.")

    def register(rule: _Rule) -> _Rule:
        _bijector_for.register(kind, rule)
        return rule

    return register


@functools.singledispatch
def _bijector_for(constraint: Constraint) -> Bijector:
    return for_constraints.OntoConstraint(constraint)


@register_bijector(Product)
def _onto_product(constraint: Product) -> Bijector:
    inner = biject_to(constraint.base)
    return Block(inner, constraint.rank) if constraint.rank else inner


@register_bijector(Interval)
def _onto_interval(constraint: Interval) -> Bijector:
    if constraint._has_plain_bounds:
        plain = {(-math.inf, math.inf): Chain([]), (0, math.inf): Exp(), (0, 1): Sigmoid()}
        if constraint.bounds in plain:
            return plain[constraint.bounds]
    return for_constraints.Between(*constraint.bounds)


register_bijector(Simplex)(lambda _: StickBreaking())
register_bijector(Weights)(lambda _: Block(Exp(), 1))
register_bijector(LogWeights)(lambda _: Block(Chain([]), 1))
register_bijector(LowerCholesky)(lambda _: for_constraints.LowerCholesky())
register_bijector(PositiveDefinite)(lambda _: for_constraints.PositiveDefinite())
register_bijector(CorrCholesky)(lambda _: shapes.CorrCholesky())
register_bijector(Ordered)(lambda _: shapes.Ordered())
register_bijector(Circular)(lambda _: shapes.Angle())
register_bijector(Sphere)(lambda _: shapes.Stereographic())
