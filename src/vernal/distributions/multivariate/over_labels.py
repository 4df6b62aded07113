"""What families with a weight for each of several labels have in common."""

import dataclasses
from typing import TYPE_CHECKING, Any

from jaxtyping import Array, Float

from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.discrete.categorical import Categorical
from vernal.special.elementary import Floats, log_or_minus_inf
from vernal.special.sums import sum_of_others


class OverLabels(Distribution):
    """A subclass declares `_logits` and `_probs`, which need not be normalised."""

    if TYPE_CHECKING:
        _logits: Any = dataclasses.field(init=False)
        _probs: Any = dataclasses.field(init=False)

    @property
    def probs(self) -> Float[Array, "..."]:
        """The probability of each label, normalised."""
        return evaluation.statistic(self, "_masses", self.event_shape, self._float_type)

    @property
    def logits(self) -> Float[Array, "..."]:
        """The log of `probs`."""
        return evaluation.statistic(self, "_log_masses", self.event_shape, self._float_type)

    def _one_draw(self) -> Categorical:
        return Categorical(probs=self._probs, logits=self._logits)

    def _masses(self) -> Floats:
        return self._one_draw()._masses()

    def _log_masses(self) -> Floats:
        return self._one_draw()._log_masses()

    def _log_odds(self) -> Floats:
        """The log odds of each label against the others."""
        return self._log_masses() - log_or_minus_inf(sum_of_others(self._masses()))
