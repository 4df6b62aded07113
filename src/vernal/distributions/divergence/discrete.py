"""KL between discrete families."""

from typing import Any

import jax.numpy as jnp

from vernal.distributions.discrete.bernoulli import Bernoulli
from vernal.distributions.discrete.beta_binomial import BetaBinomial
from vernal.distributions.discrete.binomial import Binomial
from vernal.distributions.discrete.categorical import Categorical
from vernal.distributions.discrete.delta import Delta
from vernal.distributions.discrete.geometric import Geometric
from vernal.distributions.discrete.negative_binomial import NegativeBinomial
from vernal.distributions.discrete.poisson import Poisson
from vernal.distributions.divergence.registry import register_kl
from vernal.distributions.multivariate.multinomial import Multinomial
from vernal.special.elementary import Floats, divide, expm1_minus_x
from vernal.special.logs import Positive


def _between_rates(p: Positive, q: Positive) -> Floats:
    """`p log(p / q) + q - p`: never negative, and over all outcomes it sums to the divergence."""
    is_absent, is_ruled_out = p.log == -jnp.inf, q.log == -jnp.inf
    is_finite = ~is_absent & ~is_ruled_out
    gap = jnp.where(is_finite, q.log, 0) - jnp.where(is_finite, p.log, 0)
    near = p.value * expm1_minus_x(jnp.where(gap < 1, gap, 0))
    finite = jnp.where(gap < 1, near, q.value - p.value * (1 + gap))
    return jnp.where(is_absent, q.value, jnp.where(is_ruled_out, jnp.inf, finite))


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Floats:
    return _between_rates(Positive.of(p.rate), Positive.of(q.rate))


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Any, q: Any) -> Floats:
    success, failure = map(_between_rates, p._probabilities(), q._probabilities())
    return success + failure


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Floats:
    """That of one trial, for each of the 1 / p that are expected."""
    return divide(_one_trial(p, q), p._success())


@register_kl(Categorical, Categorical)
def _one_label(p: Any, q: Any) -> Floats:
    first, second = (Positive(d._masses(), d._log_masses()) for d in (p, q))
    if first.value.shape[-1] != second.value.shape[-1]:
        raise ValueError(
            f"p has {first.value.shape[-1]} labels but q has {second.value.shape[-1]}. "
            "Give both the same labels, with probability 0 for those that one lacks."
        )
    return _between_rates(first, second).sum(-1)


def _repeated(one: Floats, trials: Floats) -> Floats:
    return trials * jnp.where(trials == 0, 0, one)


@register_kl(Multinomial, Multinomial)
def _multinomial(p: Multinomial, q: Multinomial) -> Floats:
    return jnp.where(p._trials() == q._trials(), _repeated(_one_label(p, q), p._trials()), jnp.inf)


def _summed(p: Any, q: Any, largest: Any, is_wanted: Any = True) -> Floats:
    """The mean log ratio, for counts up to `largest`, which is the most that q allows."""

    def log_ratio(k: Floats, log_mass: Floats) -> Floats:
        return log_mass - jnp.where(is_wanted, q._log_prob(jnp.minimum(k, largest)), 0)

    return p.expand(jnp.broadcast_shapes(p.batch_shape, q.batch_shape))._expectation(log_ratio)


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Floats:
    """With unequal numbers of trials there is no closed form."""
    n, other_n = p._trials(), q._trials()
    is_ruled_out = (n > other_n) & (p._probabilities()[0].log > -jnp.inf)
    unequal = jnp.where(is_ruled_out, jnp.inf, _summed(p, q, other_n, n != other_n))
    return jnp.where(n == other_n, _repeated(_one_trial(p, q), n), unequal)


@register_kl(BetaBinomial, BetaBinomial)
def _beta_binomial(p: BetaBinomial, q: BetaBinomial) -> Floats:
    return jnp.where(p._trials() > q._trials(), jnp.inf, _summed(p, q, q._trials()))


@register_kl(NegativeBinomial, NegativeBinomial)
def _negative_binomial(p: NegativeBinomial, q: NegativeBinomial) -> Floats:
    """The closed form for equal counts would lack the gradient in them."""
    return _summed(p, q, jnp.inf)


@register_kl(Delta, Delta)
def _delta(p: Delta, q: Delta) -> Floats:
    return jnp.where(p.v == q.v, 0.0, jnp.inf)
