"""One of Vernal's distributions as one of NumPyro's."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions

from vernal.core.batched import Shape, broadcast_shapes, padded_to, spread
from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced
from vernal.distributions import Distribution, kl_divergence
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.distributions.structure import describe
from vernal.interop.supports import to_support


def exported(d: Any) -> "Exported":
    if not isinstance(d, Distribution):
        raise TypeError(
            f"to_numpyro takes one of Vernal's distributions, such as dist.Normal(0, 1), not {d!r}."
        )
    if has_tree_values(d):
        raise TypeError(
            f"A NumPyro site holds one array, but the values of a {describe(d)} are pytrees. Give "
            "each part of a Joint a site of its own. For observed values, write "
            "numpyro.factor(name, d.log_prob(y))."
        )
    return Exported(d, d.batch_shape)


class Exported(numpyro.distributions.Distribution):
    """It stores no shape, so an axis that `vmap` or `scan` adds is a batch axis here too.

    A plate broadcasts `_extent`, an empty array, and leaves the parameters as they are. Work on a
    parameter that the plate shares is then done once.
    """

    pytree_data_fields = ("_packed", "_extent")

    def __init__(self, d: Distribution, batch_shape: Shape) -> None:
        self._packed = Packed(padded_to(d, len(batch_shape)))  # A network has other leaves too.
        self._extent = np.zeros((*batch_shape, 0), np.float32)
        super().__init__(validate_args=False)

    @property
    def _compact(self) -> Distribution:
        return self._packed.unpack()

    @property
    def distribution(self) -> Distribution:
        """Vernal's distribution, with the batch shape of this one."""
        return spread(self._compact, self.batch_shape)

    @property
    def batch_shape(self) -> Shape:
        return broadcast_shapes(self._compact.batch_shape, self._extent.shape[:-1])

    @property
    def event_shape(self) -> Shape:
        return self._compact.event_shape

    @property
    def support(self) -> Any:
        d = self._compact
        has_atoms = d._has_atoms and not d.support.is_discrete
        return to_support(d.support, describe(d) if has_atoms else None)

    @property
    def has_rsample(self) -> bool:
        return self._compact.reparameterized

    def expand(self, batch_shape: Sequence[int]) -> "Exported":
        shape, current = tuple(batch_shape), self.batch_shape
        try:
            if len(shape) >= len(current):
                return Exported(self._compact, broadcast_shapes(shape, current))
        except ValueError:
            pass
        raise ValueError(f"Cannot broadcast distribution of shape {current} to shape {shape}")

    def to_event(self, reinterpreted_batch_ndims: int | None = None) -> "Exported":
        return exported(self.distribution.to_event(reinterpreted_batch_ndims))

    def sample(self, key: Any, sample_shape: Shape = ()) -> Any:
        d, shape = self._compact, (*sample_shape, *self.batch_shape)
        if all(size == 1 for size in d.batch_shape):
            return d.reshape(()).sample(key, shape)
        return self.distribution.sample(key, sample_shape)

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        return self._over_batch(self._compact.log_prob(value))

    def cdf(self, value: Any) -> Any:
        return self._over_batch(self._compact.cdf(value))

    def _over_batch(self, values: Any) -> Any:
        return jnp.broadcast_to(values, broadcast_shapes(values.shape, self.batch_shape))

    def icdf(self, q: Any) -> Any:
        return self.distribution.icdf(q)

    @property
    def mean(self) -> Any:
        return self.distribution.mean()

    @property
    def variance(self) -> Any:
        return self.distribution.variance()

    @property
    def mode(self) -> Any:
        return self.distribution.mode()

    def entropy(self) -> Any:
        return self.distribution.entropy()

    def _possible_values(self) -> range | None:
        """Those of a discrete scalar, if they are few and known before anything is computed."""
        support = self._compact.support
        if self.event_shape or not support.is_discrete or any(map(is_traced, support.bounds)):
            return None
        low, high = np.min(support.bounds[0]), np.max(support.bounds[1])
        return range(int(low), int(high) + 1) if np.isfinite([low, high]).all() else None

    @property
    def has_enumerate_support(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._possible_values() is not None

    def enumerate_support(self, expand: bool = True) -> Any:
        if (possible := self._possible_values()) is None:
            raise NotImplementedError(
                f"The support of this {describe(self._compact)} cannot be enumerated. Enumeration "
                "needs a discrete scalar distribution whose bounds are finite and not traced."
            )
        shape = self.batch_shape
        values = jnp.arange(possible.start, possible.stop).reshape(-1, *[1] * len(shape))
        return jnp.broadcast_to(values, (len(possible), *shape)) if expand else values

    def __repr__(self) -> str:
        return f"to_numpyro({self._compact!r})"


@numpyro.distributions.kl_divergence.register(Exported, Exported)  # pyright: ignore
def _divergence(p: Exported, q: Exported) -> Any:
    return p._over_batch(q._over_batch(kl_divergence(p._compact, q._compact)))
