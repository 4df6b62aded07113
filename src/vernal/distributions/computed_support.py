"""`ComputedSupport`: a family of numbers whose bounds are worked out from its parameters."""

from vernal.core.batched import Shape
from vernal.distributions.base import Distribution


class ComputedSupport(Distribution):
    """Its shape and kind are known without `support`, which the leaves of `eval_shape` refuse."""

    @property
    def event_shape(self) -> Shape:
        return ()

    @property
    def _is_discrete(self) -> bool:
        return False
