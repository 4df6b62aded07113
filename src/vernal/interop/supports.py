"""Vernal's constraints as NumPyro's, and the reverse."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints as theirs
from numpyro.distributions import transforms

from vernal import bijectors, constraints
from vernal.constraints import domains
from vernal.constraints.base import Constraint, Product, over_axes
from vernal.constraints.intervals import IntegerInterval, Interval, StaticInterval
from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.core.skeleton import Packed, split
from vernal.core.trees import is_traced
from vernal.special.elementary import Floats


class Sphere(type(theirs.sphere)):  # pyright: ignore
    """NumPyro's sphere, with a map onto it. NumPyro has none, and so no NUTS for directions."""

    def eq(self, other: object, static: bool = False) -> bool:
        return isinstance(other, type(theirs.sphere))

    def __repr__(self) -> str:
        return "Sphere()"


# Both libraries measure a density on each of these in the same coordinates.
_SHARED = [
    (constraints.circular, theirs.circular),
    (constraints.corr_cholesky, theirs.corr_cholesky),
    (constraints.lower_cholesky, theirs.lower_cholesky),
    (constraints.ordered_vector, theirs.ordered_vector),
    (constraints.positive_definite, theirs.positive_definite),
    (constraints.simplex, theirs.simplex),
    (constraints.sphere, Sphere()),
]


def to_support(support: Constraint, atoms_of: str | None = None) -> Any:
    """`atoms_of` names the distribution, if it has point masses among its real values."""
    # NumPyro looks for bounds that depend on other sites only in a support's outermost layer.
    is_varying = bool(split(support)[0]) and not support.is_discrete
    own = None if atoms_of or is_varying else _as_theirs(support)
    return Support(support, atoms_of) if own is None else own


def _as_theirs(support: Any) -> Any:
    """None unless the class is exactly one of Vernal's own: a subclass may mean anything."""
    kind = type(support)
    for our, their in _SHARED:
        if kind is type(our):
            return their
    if kind is Product:
        base = _as_theirs(support.base)
        return None if base is None else theirs.independent(base, support.rank)
    if kind is domains.Counts:
        return theirs.multinomial(support.total)
    if kind is IntegerInterval:
        return _integers(*support.bounds)
    if kind in (Interval, StaticInterval):
        return _reals(support.low, support.high, support.is_open)
    return None


def _reals(low: float, high: float, is_open: bool) -> Any:
    if low == -math.inf:
        below = theirs.less_than if is_open else theirs.less_than_eq
        return theirs.real if high == math.inf else below(high)
    if high == math.inf:
        if low == 0:
            return theirs.positive if is_open else theirs.nonnegative
        return (theirs.greater_than if is_open else theirs.greater_than_eq)(low)
    if is_open:
        return theirs.open_interval(low, high)
    return theirs.unit_interval if (low, high) == (0, 1) else theirs.interval(low, high)


def _integers(low: Any, high: Any) -> Any:
    if not all(isinstance(bound, int | float) for bound in (low, high)):
        return theirs.integer_interval(low, high)
    if high == math.inf and low > -math.inf:
        return theirs.nonnegative_integer if low == 0 else theirs.integer_greater_than(low)
    return theirs.boolean if (low, high) == (0, 1) else theirs.integer_interval(low, high)


class Support(theirs.interval):  # pyright: ignore[reportGeneralTypeIssues]
    """One of Vernal's constraints, with Vernal's map onto it.

    An array of bounds may hold infinities, on which NumPyro's own map gives NaN. This is an
    `interval` because NumPyro recomputes a site's map for each draw only if its support is one,
    with bounds that are arrays. Else the draws of MCMC would be mapped by stale bounds.
    """

    def __init__(self, constraint: Constraint, atoms_of: str | None = None) -> None:
        self._packed, self._atoms_of = Packed(constraint), atoms_of

    @property
    def constraint(self) -> Constraint:
        return self._packed.unpack()

    def _bound(self, side: int) -> Any:
        bound = self.constraint.bounds[side]
        return jnp.asarray(bound) if self._packed.arrays else bound

    lower_bound = property(lambda self: self._bound(0))  # pyright: ignore
    upper_bound = property(lambda self: self._bound(1))  # pyright: ignore
    event_dim = property(lambda self: self.constraint.event_rank)  # pyright: ignore
    is_discrete = property(lambda self: self.constraint.is_discrete)  # pyright: ignore

    @standard_promotion()
    def __call__(self, x: Any) -> Any:
        return self.constraint.contains(jnp.asarray(x))

    @standard_promotion()
    def feasible_like(self, prototype: Any) -> Any:
        shape = jnp.shape(prototype)
        example = self.constraint._example(shape, jnp.result_type(prototype, float))
        return jnp.broadcast_to(example, jnp.broadcast_shapes(example.shape, shape))

    def eq(self, other: object, static: bool = False) -> Any:
        if not isinstance(other, Support) or self._atoms_of != other._atoms_of:
            return False
        return _are_equal(self._packed, other._packed, static)

    def tree_flatten(self) -> Any:
        return (self._packed,), (("_packed",), {"_atoms_of": self._atoms_of})

    def __repr__(self) -> str:
        return f"Support({self.constraint})"


class Onto(transforms.Transform):
    """What `bijectors.biject_to` gives, as one of NumPyro's transforms."""

    def __init__(self, support: Support) -> None:
        if support._atoms_of:
            raise ValueError(
                f"A {support._atoms_of} has point masses, which a sampler or guide of continuous "
                "values would miss. Observe this site with obs=, or make it a function of latent "
                "sites that have densities."
            )
        if support.is_discrete:
            raise NotImplementedError(
                "No smooth map leads onto a discrete set, but the values of this site must be "
                f"{support.constraint}."
            )
        self._support = support

    @property
    def _bijector(self) -> bijectors.Bijector:
        return bijectors.biject_to(self._support.constraint)

    @property
    def domain(self) -> Any:
        return to_support(self._bijector.domain)

    @property
    def codomain(self) -> Any:
        return self._support

    def __call__(self, x: Any) -> Any:
        return self._bijector.forward(x)

    def _inverse(self, y: Any) -> Any:
        return self._bijector.inverse(y)

    def log_abs_det_jacobian(self, x: Any, y: Any, intermediates: Any = None) -> Any:
        return self._bijector.forward_log_det_jacobian(x)

    def forward_shape(self, shape: Shape) -> Shape:
        return jax.eval_shape(self.__call__, jax.ShapeDtypeStruct(shape, np.float32)).shape

    def inverse_shape(self, shape: Shape) -> Shape:
        return jax.eval_shape(self._inverse, jax.ShapeDtypeStruct(shape, np.float32)).shape

    def eq(self, other: object, static: bool = False) -> Any:
        return isinstance(other, Onto) and self._support.eq(other._support, static)

    def tree_flatten(self) -> Any:
        return (self._support,), (("_support",), {})


transforms.biject_to.register(Support, Onto)
transforms.biject_to.register(Sphere, lambda _: Onto(Support(constraints.sphere)))


def _are_equal(one: Packed, other: Packed, static: bool) -> Any:
    """A `static` answer is a Python boolean, so traced arrays are equal only to themselves."""
    if one.skeleton != other.skeleton:
        return False
    pairs = zip(one.arrays, other.arrays, strict=True)
    if not (matches := [jnp.array_equal(a, b) for a, b in pairs if a is not b]):
        return True
    answer = jnp.stack(matches).all()
    return not is_traced(answer) and bool(answer) if static else answer


def from_support(support: Any) -> Constraint:
    """Vernal's constraint for the same set."""
    if isinstance(support, Support):
        return support.constraint
    for our, their in _SHARED:
        if support is their or (support is theirs.sphere and our is constraints.sphere):
            return our
    if isinstance(support, theirs.independent):
        return over_axes(from_support(support.base_constraint), support.reinterpreted_batch_ndims)
    if isinstance(support, theirs.multinomial):
        return domains.Counts(support.upper_bound)
    if isinstance(support, type(theirs.lower_cholesky)):
        return constraints.lower_cholesky
    if support is theirs.real or support is theirs.boolean:
        return constraints.real if support is theirs.real else constraints.integer_interval(0, 1)
    if type(support).__module__ != theirs.__name__ or not (
        hasattr(support, "lower_bound") or hasattr(support, "upper_bound")
    ):
        return Foreign(support)
    low, high = (
        getattr(support, "lower_bound", -math.inf),
        getattr(support, "upper_bound", math.inf),
    )
    if support.is_discrete:
        return IntegerInterval(low, high)
    is_closed = isinstance(support, theirs.greater_than_eq | theirs.less_than_eq | theirs.interval)
    return Interval(low, high, isinstance(support, theirs.open_interval) or not is_closed)


class Foreign(Constraint):
    """A constraint that only NumPyro has, with NumPyro's map onto it."""

    constraint: Any

    @property
    def event_rank(self) -> int:
        return self.constraint.event_dim

    @property
    def is_discrete(self) -> bool:
        return self.constraint.is_discrete

    @property
    def _kind(self) -> type:
        return type(self.constraint)

    @property
    def _transform(self) -> Any:
        try:
            return transforms.biject_to(self.constraint)
        except NotImplementedError:
            raise ValueError(
                f"NumPyro has no map from real numbers onto {self.constraint}, so a parameter with "
                "that constraint cannot be learned. Put the parameter in fixed=."
            ) from None

    def _contains(self, x: Any) -> Any:
        return self.constraint(x)

    def _constrain(self, raw: Floats) -> Floats:
        return self._transform(raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return self._transform.inv(x)

    def _raw_shape(self, shape: Shape) -> Shape:
        return self._transform.inverse_shape(shape)

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        core = shape[len(shape) - self.event_rank :]
        return jnp.asarray(self.constraint.feasible_like(jnp.zeros(core, dtype)), dtype)

    def __str__(self) -> str:
        return f"in NumPyro's {self.constraint}"
