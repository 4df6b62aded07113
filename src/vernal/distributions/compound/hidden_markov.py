"""The hidden Markov model."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints.base import Product
from vernal.core.annotations import Count, Numeric
from vernal.core.batched import Shape
from vernal.core.counts import positive_count
from vernal.core.kernels import numeric_kernel
from vernal.core.module import copy_with, field
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution, checked_distribution
from vernal.distributions.compound import mixture_moments
from vernal.distributions.compound.choosing import draw_chosen
from vernal.distributions.compound.mixed_measures import comparable_log_probs
from vernal.distributions.compound.mixture import Mixture
from vernal.distributions.discrete.categorical import Categorical
from vernal.parameters.conversion import as_numbers
from vernal.special import markov
from vernal.special.elementary import Floats
from vernal.special.logs import Positive


class HiddenMarkov(Distribution):
    """A hidden Markov model of `num_steps` observations, each drawn given a hidden state.

    The methods that take a `mask` expect shape `(..., num_steps)`, with True where a step was
    observed. The other steps may hold anything, so a mask serves both for padding and for missing
    values.

    Args:
        initial: The distribution of the first state.
        transition: The distribution of the next state. Its last batch axis is the current state.
        emission: The distribution of an observation. Its last batch axis is the current state.
        num_steps: The length of a sequence.

    >>> stay = dist.Categorical(probs=[[0.9, 0.1], [0.1, 0.9]])
    >>> d = dist.HiddenMarkov(dist.Categorical(probs=[1, 1]), stay, dist.Normal([0, 3], 1), 4)
    >>> print(d.viterbi([0.2, 1.6, -0.1, 9.0], mask=[True, True, True, False]))
    [ 0  0  0 -1]
    """

    initial: Categorical
    transition: Categorical
    emission: Distribution
    num_steps: int = field(static=True)

    def __init__(
        self,
        initial: Categorical,
        transition: Categorical,
        emission: Distribution,
        num_steps: Count,
    ) -> None:
        self.initial, self.transition, self.emission = initial, transition, emission
        self.num_steps = positive_count(num_steps, "HiddenMarkov: num_steps")
        self._check_parts()

    def _check_parts(self) -> None:
        checked_distribution(self.emission, "HiddenMarkov")
        for name in ("initial", "transition"):
            if not isinstance(part := getattr(self, name), Categorical):
                raise TypeError(
                    f"HiddenMarkov: {name} must be a Categorical, not {part!r}. Wrap the "
                    "probabilities as Categorical(probs=...)."
                )

    def _prepare(self) -> None:
        positive_count(self.num_steps, "HiddenMarkov: num_steps")
        self._check_parts()
        count = self.initial.num_classes
        if self.transition.num_classes != count:
            raise ValueError(
                f"HiddenMarkov: initial has {count} states, but transition leads to "
                f"{self.transition.num_classes}. Give a {count} by {count} matrix."
            )
        for name in ("transition", "emission"):
            if (shape := getattr(self, name).batch_shape)[-1:] not in ((1,), (count,)):
                raise ValueError(
                    f"HiddenMarkov: there are {count} states, but {name} has batch_shape {shape}. "
                    "Put one distribution for each state on the last batch axis."
                )
        super()._prepare()

    def _core_ranks(self) -> dict[str, int]:
        return {"initial": 0, "transition": 1, "emission": 1}

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        return (self.initial.num_classes,) * len(own)

    def _dtype_leaves(self) -> list[Any]:
        return self.emission._dtype_leaves()

    @property
    def event_shape(self) -> Shape:
        return (self.num_steps, *self.emission.event_shape)

    @property
    def support(self) -> constraints.Constraint:
        return Product(self._at_each_step().support._hull(-1), 1)

    @property
    def reparameterized(self) -> bool:
        return False

    @property
    def _has_atoms(self) -> bool:
        return self.emission._has_atoms

    @property
    def _is_discrete(self) -> bool:
        return self.emission._is_discrete

    def log_prob(self, x: Numeric, mask: Numeric | None = None) -> Float[Array, "..."]:
        """The log density or log mass of the observed steps, by the forward algorithm."""
        return _infer(self, *self._observed(x, mask), "log_prob")

    def posterior_marginals(self, x: Numeric, mask: Numeric | None = None) -> Categorical:
        """The posterior of each state given all observed steps, by forward-backward.

        The steps form its last batch axis. The probabilities are NaN for a sequence that cannot
        occur.
        """
        logits = _infer(self, *self._observed(x, mask), "marginals")
        return copy_with(self.initial, {"_logits": logits, "_probs": None})

    def viterbi(self, x: Numeric, mask: Numeric | None = None) -> Int[Array, "..."]:
        """The most likely sequence of states, by the Viterbi algorithm.

        It is -1 after the last observed step, and -1 throughout for a sequence that cannot occur.
        """
        return _infer(self, *self._observed(x, mask), "path")

    def _observed(self, x: Any, mask: Any) -> tuple[Any, Any, Any]:
        x, dtype = self._event(x)
        if mask is None:
            return x, None, dtype
        mask = jnp.asarray(as_numbers(mask, self._label("mask")))
        if mask.dtype != bool or mask.shape[-1:] != (self.num_steps,):
            raise ValueError(
                f"HiddenMarkov: mask is {mask.dtype}{list(mask.shape)}, but must be booleans with "
                f"a last axis of {self.num_steps} steps. From lengths, make it as "
                "jnp.arange(num_steps) < lengths[..., None]."
            )
        batch = self._shape_with(x, self.event_shape, "x")
        try:
            jnp.broadcast_shapes(mask.shape[:-1], batch)
        except ValueError:
            raise ValueError(
                f"HiddenMarkov: mask has shape {mask.shape}, which does not broadcast against the "
                f"{batch} sequences. Give one row of the mask for each sequence."
            ) from None
        return x, mask, dtype

    def _at_each_step(self) -> Distribution:
        """`emission`, with an axis for the steps before that for the states."""
        return self.emission._map_arrays(
            lambda array: jnp.expand_dims(array, len(self.batch_shape))
        )

    def _chain(self) -> markov.MarkovChain:
        count = self.initial.num_classes
        start, moves = (
            Positive(d._masses(), d._log_masses()) for d in (self.initial, self.transition)
        )
        square = (*moves.log.shape[:-2], count, count)
        return markov.MarkovChain(
            start, Positive(*(jnp.broadcast_to(part, square) for part in moves))
        )

    def _evidence(self, x: Floats, mask: Any = None) -> Floats:
        """The log_prob of each step in each state."""
        emission, rank = self._at_each_step(), len(self.emission.event_shape)
        if mask is not None:
            x = jnp.where(jnp.expand_dims(mask, range(-rank, 0)), x, -jnp.inf)
        evidence = comparable_log_probs(emission, jnp.expand_dims(x, -1 - rank), True)[0]
        evidence = evidence if mask is None else jnp.where(mask[..., None], evidence, 0)
        return jnp.broadcast_to(evidence, (*evidence.shape[:-1], self.initial.num_classes))

    def _log_prob(self, x: Floats) -> Floats:
        return markov.log_likelihood(self._chain(), self._evidence(x))

    def _atom_count(self, x: Floats) -> Any:
        return self._steps().to_event(1)._atom_count(x)

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        return draws if dtype in (None, draws.dtype) else self._steps()._inside(draws, dtype)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        chain_key, emission_key = jax.random.split(key)
        (start, moves), emission = self._chain(), self._at_each_step()
        states = random.markov_chain(chain_key, start.value, moves.value, shape, self.num_steps)
        return draw_chosen(emission, self.initial.num_classes, states, emission_key)[0]

    def _steps(self) -> Mixture:
        """The distribution of each observation by itself, with the steps as last batch axis."""
        masses = markov.prior_marginals(self._chain(), self.num_steps)
        states = copy_with(self.initial, {"_logits": None, "_probs": masses})
        return Mixture(states, self._at_each_step())

    def _marginals(self) -> Distribution:
        return self._steps()._coordinates()

    def _mean(self) -> Floats:
        return self._steps()._mean()

    def _variance(self) -> Floats:
        return self._steps()._variance()

    def _stddev(self) -> Floats:
        return self._steps()._stddev()

    def _covariance(self) -> Floats:
        batch, steps, size = self.batch_shape, self._steps(), math.prod(self.emission.event_shape)
        shape = (*batch, self.num_steps, self.initial.num_classes, size)
        offsets = jnp.broadcast_to(
            mixture_moments.offsets(steps), shape[:-1] + self.emission.event_shape
        )
        later = markov.later_products(self._chain(), steps.mixing._masses(), offsets.reshape(shape))
        same = steps.covariance().reshape(*batch, self.num_steps, size, 1, size)
        matrix = later + jnp.moveaxis(later, (-4, -3), (-2, -1))
        matrix = jnp.where(np.eye(self.num_steps, dtype=bool)[:, None, :, None], same, matrix)
        return matrix.reshape(batch + self.event_shape * 2)


@numeric_kernel
def _infer(d: HiddenMarkov, x: Any, mask: Any, dtype: Any, result: str) -> Array:
    d, working = evaluation.in_working_precision(d, dtype)
    chain, evidence = d._chain(), d._evidence(x.astype(working), mask)
    shape = jnp.broadcast_shapes(evidence.shape[:-2], d.batch_shape)
    if result == "log_prob":
        return evaluation.finish(d, markov.log_likelihood(chain, evidence), shape, 0, dtype)
    if result == "marginals":
        logits = markov.posterior_marginals(chain, evidence)
        return evaluation.finish(d, logits, shape + evidence.shape[-2:], 2, dtype)
    is_observed = jnp.ones(d.num_steps, bool) if mask is None else mask
    path = markov.most_likely_path(chain, evidence, is_observed)
    return evaluation.finish(d, path, (*shape, d.num_steps), 1, jnp.int32)
