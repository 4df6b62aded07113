"""A distribution as a trainable model."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from jaxtyping import PyTree

from vernal.bijectors import Bijector
from vernal.constraints import Constraint
from vernal.core.annotations import KeyLike, Numeric
from vernal.distributions import Distribution
from vernal.parameters.parametrized import Parametrized
from vernal.parameters.unconstrained import Unconstrained

_Value = TypeVar("_Value", bound=Parametrized)

Fixed = Mapping[str, Numeric | Distribution | Bijector | PyTree]


class Learnable(Unconstrained, Generic[_Value]):
    """Hold a distribution's parameters unconstrained, so no optimiser can make them invalid.

    Calling it returns the distribution, whatever the input. Each array is learned in the shape it
    has: one `scale` for three `loc`s stays one. One that is bounded by another parameter is learned
    as its distance from that bound, so in the shape of both. The weights of any module in it are
    learned as they are. The distribution is learned in at least float32.

    Args:
        distribution: The starting point. It may be a compound, or a bijector.
        fixed: Values of parameters, parts of a compound or networks that are not learned. A listed
            part is named as "components[0]". A name may be one inside a compound, if only one part
            has it.
        constraints: Domains to keep parameters in, in place of the family's. Names are as above.

    Attributes:
        raw: The unconstrained arrays of the distribution's own parameters, by name.

    >>> print(nn.Learnable(dist.Normal(1.0, 2.0))().stddev().round(4))
    2.0
    """

    def __init__(
        self,
        distribution: _Value,
        *,
        fixed: Fixed | None = None,
        constraints: Mapping[str, Constraint] | None = None,
    ) -> None:
        if not isinstance(distribution, Parametrized):
            raise TypeError(
                f"Learnable takes a distribution, such as dist.Normal(0, 1), not {distribution!r}."
            )
        super().__init__(distribution, fixed or {}, constraints or {})

    def _of_part(
        self, part: Parametrized, fixed: Mapping[str, Any], constraints: Mapping[str, Any]
    ) -> Unconstrained:
        return Learnable(part, fixed=fixed, constraints=constraints)

    def __call__(self, x: object = None, *, key: KeyLike | None = None) -> _Value:
        """The distribution with the current parameters. Both arguments are ignored."""
        return self._built()
