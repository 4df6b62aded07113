"""Vernal's distribution for each name in the reference table."""

from vernal import bijectors
from vernal import distributions as dist

STEPS = 4  # Of the hidden Markov model.


def zero_inflated_poisson(rate, **gate):
    return dist.ZeroInflated(dist.Poisson(rate), **gate)


def censored_normal(loc, scale, low, high):
    return dist.Censored(dist.Normal(loc, scale), low, high)


def normal_laplace_mixture(logits, loc, scale):
    normal = dist.Normal(loc[..., 0], scale[..., 0])
    laplace = dist.Laplace(loc[..., 1], scale[..., 1])
    return dist.Mixture(dist.Categorical(logits=logits), [normal, laplace])


def sigmoid_normal(loc, scale):
    return dist.Transformed(dist.Normal(loc, scale), bijectors.Sigmoid())


def affine_gumbel(shift, scale):
    return dist.Transformed(dist.Gumbel(), bijectors.Affine(shift, scale))


def normal_hidden_markov(initial, transition, loc, scale):
    chain = dist.Categorical(probs=initial), dist.Categorical(probs=transition)
    return dist.HiddenMarkov(*chain, dist.Normal(loc, scale), STEPS)


COMPOUNDS = {
    "ZeroInflatedPoisson": zero_inflated_poisson,
    "CensoredNormal": censored_normal,
    "NormalLaplaceMixture": normal_laplace_mixture,
    "SigmoidNormal": sigmoid_normal,
    "AffineGumbel": affine_gumbel,
    "NormalHiddenMarkov": normal_hidden_markov,
}


def evaluate(family, params, method, *args):
    return getattr((COMPOUNDS.get(family) or getattr(dist, family))(**params), method)(*args)
