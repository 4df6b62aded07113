"""`ComputedSupport`: a scalar family whose bounds are computed from its parameters."""

from vernal.core.batched import Shape
from vernal.distributions.base import Distribution


class ComputedSupport(Distribution):
    """Its shape and kind are known without `support`, which fails on `eval_shape`'s leaves."""

    @property
    def event_shape(self) -> Shape:
        return ()

    @property
    def _is_discrete(self) -> bool:
        return False
