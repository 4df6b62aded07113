"""What families with a probability of success have in common."""

import dataclasses
from typing import TYPE_CHECKING, Any

from jaxtyping import Array, Float

from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.special.divergences import between_rates
from vernal.special.elementary import Floats
from vernal.special.logs import Positive, and_complement, sigmoids


class ProbsOrLogits(Distribution):
    """A family given by `probs` or `logits`. A subclass declares `_logits` and `_probs`."""

    if TYPE_CHECKING:
        _logits: Any = dataclasses.field(init=False)
        _probs: Any = dataclasses.field(init=False)

    @property
    def probs(self) -> Float[Array, "..."]:
        """The probability of success in one trial."""
        return evaluation.statistic(self, "_success", (), self._float_type)

    @property
    def logits(self) -> Float[Array, "..."]:
        """The log odds of success, `log(probs / (1 - probs))`."""
        return evaluation.statistic(self, "_log_odds", (), self._float_type)

    def _probabilities(self) -> tuple[Positive, Positive]:
        """The probabilities of success and of failure."""
        return and_complement(self._probs) if self._logits is None else sigmoids(self._logits)

    def _success(self) -> Floats:
        return self._probabilities()[0].value

    def _log_odds(self) -> Floats:
        p, q = self._probabilities()
        return p.log - q.log if self._logits is None else self._logits


def kl_of_one_trial(p: ProbsOrLogits, q: ProbsOrLogits) -> Floats:
    success, failure = map(between_rates, p._probabilities(), q._probabilities())
    return success + failure
