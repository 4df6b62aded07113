"""How `accuracy.py` calls NumPyro, Distrax and TFP.

Each library gets its own class for a family, its own compounds, and its own method for a quantity.
What it has no class or method for counts as not implemented: nothing is derived on its behalf, such
as `1 - cdf`. Counts are passed in the type that the library asks for.
"""

import types

import distrax
import jax
import jax.numpy as jnp
import numpyro.distributions as npd
from tensorflow_probability.substrates import jax as tfp

from tests.reference.builders import STEPS

tfd, tfb = tfp.distributions, tfp.bijectors


def pair(normal, laplace, loc, scale):
    return [normal(loc[..., 0], scale[..., 0]), laplace(loc[..., 1], scale[..., 1])]


def with_float_count(family):
    def build(total_count, **params):
        return family(total_count=total_count.astype(float), **params)

    return build


def by_matrix(covariance, cholesky):
    """A normal in a library that has one class for each kind of matrix."""

    def build(loc, covariance_matrix=None, scale_tril=None, precision_matrix=None):
        if precision_matrix is not None:
            raise NotImplementedError
        return (
            covariance(loc, covariance_matrix) if scale_tril is None else cholesky(loc, scale_tril)
        )

    return build


NUMPYRO = {
    "NegativeBinomial": npd.NegativeBinomialProbs,
    "ZeroInflatedPoisson": lambda rate, **gate: npd.ZeroInflatedDistribution(
        npd.Poisson(rate), **gate
    ),
    "NormalLaplaceMixture": lambda logits, loc, scale: npd.MixtureGeneral(
        npd.Categorical(logits=logits), pair(npd.Normal, npd.Laplace, loc, scale)
    ),
    "SigmoidNormal": lambda loc, scale: npd.TransformedDistribution(
        npd.Normal(loc, scale), npd.transforms.SigmoidTransform()
    ),
    "AffineGumbel": lambda shift, scale: npd.TransformedDistribution(
        npd.Gumbel(jnp.zeros_like(shift)), npd.transforms.AffineTransform(shift, scale)
    ),
}


def distrax_hidden_markov(initial, transition, loc, scale):
    chain = distrax.Categorical(probs=initial), distrax.Categorical(probs=transition)
    model = distrax.HMM(*chain, distrax.Normal(loc, scale))
    return types.SimpleNamespace(log_prob=lambda x: model.forward(x)[0])


DISTRAX = {
    "Beta": lambda concentration1, concentration0: distrax.Beta(concentration1, concentration0),
    "Delta": lambda v: distrax.Deterministic(v),
    "MultivariateNormal": by_matrix(
        distrax.MultivariateNormalFullCovariance, distrax.MultivariateNormalTri
    ),
    "CensoredNormal": lambda loc, scale, low, high: distrax.ClippedNormal(loc, scale, low, high),
    "NormalLaplaceMixture": lambda logits, loc, scale: distrax.MixtureOfTwo(
        jax.nn.softmax(logits)[..., 0], *pair(distrax.Normal, distrax.Laplace, loc, scale)
    ),
    "SigmoidNormal": lambda loc, scale: distrax.Transformed(
        distrax.Normal(loc, scale), distrax.Sigmoid()
    ),
    "AffineGumbel": lambda shift, scale: distrax.Transformed(
        distrax.Gumbel(jnp.zeros_like(shift), 1.0), distrax.ScalarAffine(shift, scale)
    ),
    "NormalHiddenMarkov": distrax_hidden_markov,
}


def tfp_normal(loc, precision_matrix=None, **matrix):
    if precision_matrix is None:
        return by_matrix(tfd.MultivariateNormalFullCovariance, tfd.MultivariateNormalTriL)(
            loc, **matrix
        )
    factor = tfp.tf2jax.linalg.LinearOperatorLowerTriangular(jnp.linalg.cholesky(precision_matrix))
    return tfp.experimental.distributions.MultivariateNormalPrecisionFactorLinearOperator(
        loc, precision_factor=factor
    )


def tfp_categorical(**params):
    """Its tails fail to trace under jit, batched or not, so they count as not implemented."""
    d = tfd.Categorical(**params)
    return types.SimpleNamespace(log_prob=d.log_prob, entropy=d.entropy)


TFP = {
    "Categorical": tfp_categorical,
    "BetaBinomial": with_float_count(tfd.BetaBinomial),
    "Binomial": with_float_count(tfd.Binomial),
    "Multinomial": with_float_count(tfd.Multinomial),
    "Delta": lambda v: tfd.Deterministic(v),
    "HalfCauchy": lambda scale: tfd.HalfCauchy(jnp.zeros_like(scale), scale),
    "InverseGamma": lambda concentration, rate: tfd.InverseGamma(concentration, scale=rate),
    "MultivariateNormal": tfp_normal,
    "LowRankMultivariateNormal": lambda loc, cov_factor, cov_diag: (
        tfd.MultivariateNormalDiagPlusLowRankCovariance(loc, cov_diag, cov_factor)
    ),
    "ZeroInflatedPoisson": lambda rate, gate=None, gate_logits=None: tfd.Inflated(
        tfd.Poisson(rate),
        # It mixes by the logits (u, -u), whose log odds are 2 u.
        inflated_loc_logits=None if gate_logits is None else gate_logits / 2,
        inflated_loc_probs=gate,
        inflated_loc=jnp.zeros_like(rate),
    ),
    "NormalLaplaceMixture": lambda logits, loc, scale: tfd.Mixture(
        tfd.Categorical(logits), pair(tfd.Normal, tfd.Laplace, loc, scale)
    ),
    "SigmoidNormal": tfd.LogitNormal,
    "AffineGumbel": lambda shift, scale: tfd.TransformedDistribution(
        tfd.Gumbel(jnp.zeros_like(shift), 1.0), tfb.Shift(shift)(tfb.Scale(scale))
    ),
    "NormalHiddenMarkov": lambda initial, transition, loc, scale: tfd.HiddenMarkovModel(
        tfd.Categorical(probs=initial),
        tfd.Categorical(probs=transition),
        tfd.Normal(loc, scale),
        STEPS,
    ),
}


def caller(module, families, methods, unbatched=(), prepare=lambda family, method, x: x):
    """A function for `scoring.results`. Other families and methods have Vernal's names.

    The `unbatched` families take no batch of parameters under jit, and so go through `vmap`.
    """

    def evaluate(family, params, method, *args):
        build = families.get(family) or getattr(module, family, None)

        def call(params, *args):
            function = getattr(build(**params), methods.get(method, method), None)
            return function and function(*(prepare(family, method, x) for x in args)).astype(float)

        try:
            return build and (jax.vmap(call) if family in unbatched else call)(params, *args)
        except NotImplementedError:
            return None

    return evaluate


def as_label(family, method, x):
    """NumPyro indexes with a label, so it must be an integer."""
    return x.astype(int) if (family, method) == ("Categorical", "log_prob") else x


SURVIVAL = {"sf": "survival_function", "log_sf": "log_survival_function"}
PEERS = {
    "NumPyro": caller(npd, NUMPYRO, {}, prepare=as_label),
    "Distrax": caller(distrax, DISTRAX, SURVIVAL, ["NormalLaplaceMixture", "NormalHiddenMarkov"]),
    "TFP": caller(tfd, TFP, {**SURVIVAL, "icdf": "quantile"}),
}
