"""What the relaxations of discrete families have in common."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from jax.lax import stop_gradient
from jaxtyping import PRNGKeyArray

from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.kl_registry import kl_divergence, no_rule, register_kl
from vernal.parameters.declaration import alternatives_by_keyword
from vernal.special.elementary import Floats

_Hook = TypeVar("_Hook", bound=Callable[..., Any])


def unless_hard(hook: _Hook) -> _Hook:
    """With `straight_through` the values are the discrete family's, and so is this hook."""

    @functools.wraps(hook)
    def chosen(self: Any, *args: Any) -> Any:
        if self.straight_through:
            return getattr(self._hard(), hook.__name__)(*args)
        return hook(self, *args)

    return cast(_Hook, chosen)


class Relaxed(Distribution):
    """A subclass declares `temperature`, `_probs`, `_logits` and the static `straight_through`."""

    if TYPE_CHECKING:
        temperature: Any = dataclasses.field(init=False)
        straight_through: Any = dataclasses.field(init=False)

    _kept_from_template = ("temperature",)

    @alternatives_by_keyword
    def __init__(
        self,
        temperature: Numeric,
        *,
        probs: Numeric | None = None,
        logits: Numeric | None = None,
        straight_through: bool = False,
    ) -> None:
        self.temperature, self._probs, self._logits = temperature, probs, logits
        self.straight_through = straight_through

    @abc.abstractmethod
    def _hard(self) -> Distribution:
        """The discrete family, which is the limit at a temperature of 0."""

    @abc.abstractmethod
    def _draw(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats, Floats]:
        """Relaxed draws, their log density, and the discrete values that they are nearest to."""

    def _prepare(self) -> None:
        if not isinstance(self.straight_through, bool):
            label = self._label("straight_through")
            raise TypeError(f"{label} must be True or False, not {self.straight_through!r}.")
        super()._prepare()

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self._float_type)

    @property
    def reparameterized(self) -> bool:
        return True

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        soft, log_prob, hard = self._draw(key, shape)
        if not self.straight_through:
            return soft, log_prob
        x = hard + (soft - stop_gradient(soft))
        return x, self._log_prob(x)


@register_kl(Relaxed, Relaxed)
def _kl(p: Relaxed, q: Relaxed) -> Floats:
    if not (p.straight_through and q.straight_through):
        raise no_rule(p, q)
    return kl_divergence(p._hard(), q._hard())
