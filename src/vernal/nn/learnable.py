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
    """A distribution as a trainable model.

    The parameters are stored unconstrained, so no optimiser can make them invalid. Calling the
    model returns the distribution, whatever the input. Each parameter keeps its shape, so one
    `scale` that is shared by three `loc`s stays shared. A parameter that is bounded by another is
    learned as its distance from that bound, and so has the broadcast shape of the two. The weights
    of any module inside the distribution are learned without a transformation. The distribution is
    learned in at least float32.

    Args:
        distribution: The initial distribution. It may be a compound distribution, or a bijector.
        fixed: Values of parameters, parts of a compound or networks that are not learned. A part in
            a list is named like "components[0]". A parameter inside a compound may be given by its
            own name, if only one part has that name.
        constraints: Constraints on parameters, by name, that replace the family's own. Names are as
            for `fixed`.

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
        """Return the distribution with the current parameters. Both arguments are ignored."""
        return self._built()
