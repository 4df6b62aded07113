"""The ordered logistic distribution."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.discrete.categorical import Categorical, at_label, kl_of_one_label
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, log_sigmoid, logit
from vernal.special.hoisting import are_shared
from vernal.special.logistic import log_logistic_mass
from vernal.special.logs import Tails, on_step
from vernal.special.rows import row_sum


class OrderedLogistic(Distribution):
    """The distribution of an ordinal category from 0 to K - 1, with proportional odds.

    It is the likelihood of ordinal regression. The probability of a category of at most k is
    sigmoid(cutpoints[k] - predictor).

    Args:
        predictor: The latent score. Larger values favour higher categories.
        cutpoints: K - 1 increasing numbers, along the last axis.

    >>> print(dist.OrderedLogistic(0.0, [0.0, 1.0]).probs.round(4))
    [0.5    0.2311 0.2689]
    """

    predictor: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    cutpoints: Parameter[Float[Array, "*#batch cuts"]] = parameter(constraints.ordered_vector)
    _lists_masses = True

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self:
        """All categories are equally likely."""
        if num_classes is None or num_classes < 2:
            raise ValueError(
                "An OrderedLogistic needs its number of categories K, at least 2. Pass "
                "num_classes=K to Head, or give a template such as "
                "dist.OrderedLogistic(0.0, np.linspace(-2, 2, K - 1))."
            )
        below = np.arange(1, num_classes)
        return cls(0.0, np.log(below / (num_classes - below)).tolist())

    def _check_sizes(self) -> None:
        if self.num_classes < 2:
            raise ValueError("OrderedLogistic: cutpoints is empty. Give at least one.")

    @property
    def num_classes(self) -> int:
        """The number of categories."""
        return self.cutpoints.shape[-1] + 1

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.num_classes - 1)

    @property
    def probs(self) -> Float[Array, "..."]:
        """The probability of each category."""
        return jnp.exp(self.logits)

    @property
    def logits(self) -> Float[Array, "..."]:
        """The log of `probs`."""
        return evaluation.statistic(self, "_log_masses", (self.num_classes,), self._float_type)

    def _cut_above(self, x: Floats) -> Floats:
        return at_label(self.cutpoints, jnp.clip(x, 0, self.num_classes - 2))

    def _log_from(self, first: Floats, last: Floats) -> Floats:
        low = jnp.where(first > 0, self._cut_above(first - 1), -jnp.inf)
        high = jnp.where(last < self.num_classes - 1, self._cut_above(last), jnp.inf)
        return log_logistic_mass(low - self.predictor, high - self.predictor, high - low)

    def _log_prob(self, x: Floats) -> Floats:
        if are_shared(x, self.batch_shape, self.num_classes):
            return at_label(self._log_masses(), x)
        return self._log_from(x, x)

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        first, last = (
            jnp.maximum(jnp.ceil(low), 0),
            jnp.minimum(jnp.floor(high), self.num_classes - 1),
        )
        return jnp.where(first > last, -jnp.inf, self._log_from(first, jnp.maximum(first, last)))

    def _log_masses(self) -> Floats:
        categories = jnp.arange(self.num_classes, dtype=self._float_type)
        categories = categories.reshape(-1, *[1] * self.predictor.ndim)
        return jnp.moveaxis(self._log_from(categories, categories), 0, -1)

    def _as_labels(self) -> Categorical:
        return Categorical(logits=self._log_masses())

    def _log_tails(self, x: Floats) -> Tails:
        gap = self._cut_above(x) - self.predictor
        return log_sigmoid(gap), log_sigmoid(-gap)

    def _category_at(self, log_odds: Floats) -> Floats:
        is_passed = self.cutpoints - self.predictor[..., None] < log_odds[..., None]
        return row_sum(is_passed).astype(log_odds.dtype)

    def _icdf(self, q: Floats) -> Floats:
        return self._category_at(logit(on_step(q, -1)))

    def _isf(self, q: Floats) -> Floats:
        return self._category_at(-logit(on_step(q, 1)))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return self._category_at(random.logistic(key, shape, self._float_type)).astype(jnp.int32)

    def _mean(self) -> Floats:
        return self._as_labels()._mean()

    def _variance(self) -> Floats:
        return self._as_labels()._variance()

    def _mode(self) -> Int[Array, "..."]:
        return self._as_labels()._mode()

    def _entropy(self) -> Floats:
        return self._as_labels()._entropy()


@register_kl(OrderedLogistic, OrderedLogistic)
def _kl(p: OrderedLogistic, q: OrderedLogistic) -> Floats:
    return kl_of_one_label(p._as_labels(), q._as_labels())
