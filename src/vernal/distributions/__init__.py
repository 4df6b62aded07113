"""Probability distributions that are pytrees, with shapes read from their leaves."""

from vernal.distributions.base import Distribution
from vernal.distributions.compound import divergences as _divergences  # noqa: F401 - its rules.
from vernal.distributions.compound.censored import Censored
from vernal.distributions.compound.hidden_markov import HiddenMarkov
from vernal.distributions.compound.independent import Independent
from vernal.distributions.compound.mixture import Mixture
from vernal.distributions.compound.transformed import Transformed
from vernal.distributions.compound.zero_inflated import ZeroInflated
from vernal.distributions.continuous.beta import Beta
from vernal.distributions.continuous.cauchy import Cauchy
from vernal.distributions.continuous.chi2 import Chi2
from vernal.distributions.continuous.exponential import Exponential
from vernal.distributions.continuous.gamma import Gamma
from vernal.distributions.continuous.gumbel import Gumbel
from vernal.distributions.continuous.half_cauchy import HalfCauchy
from vernal.distributions.continuous.half_normal import HalfNormal
from vernal.distributions.continuous.inverse_gamma import InverseGamma
from vernal.distributions.continuous.laplace import Laplace
from vernal.distributions.continuous.log_normal import LogNormal
from vernal.distributions.continuous.logistic import Logistic
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.continuous.pareto import Pareto
from vernal.distributions.continuous.spline import Spline
from vernal.distributions.continuous.student_t import StudentT
from vernal.distributions.continuous.truncated_normal import TruncatedNormal
from vernal.distributions.continuous.uniform import Uniform
from vernal.distributions.continuous.weibull import Weibull
from vernal.distributions.discrete.bernoulli import Bernoulli
from vernal.distributions.discrete.beta_binomial import BetaBinomial
from vernal.distributions.discrete.binomial import Binomial
from vernal.distributions.discrete.categorical import Categorical
from vernal.distributions.discrete.delta import Delta
from vernal.distributions.discrete.geometric import Geometric
from vernal.distributions.discrete.negative_binomial import NegativeBinomial
from vernal.distributions.discrete.poisson import Poisson
from vernal.distributions.kl_estimate import kl_monte_carlo
from vernal.distributions.kl_registry import kl_divergence, register_kl
from vernal.distributions.multivariate.dirichlet import Dirichlet
from vernal.distributions.multivariate.low_rank_normal import LowRankMultivariateNormal
from vernal.distributions.multivariate.multinomial import Multinomial
from vernal.distributions.multivariate.normal import MultivariateNormal
from vernal.distributions.wrapper import Wrapper
from vernal.parameters.declaration import parameter

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "Chi2",
    "Delta",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "HiddenMarkov",
    "Independent",
    "InverseGamma",
    "Laplace",
    "LogNormal",
    "Logistic",
    "LowRankMultivariateNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Poisson",
    "Spline",
    "StudentT",
    "Transformed",
    "TruncatedNormal",
    "Uniform",
    "Weibull",
    "Wrapper",
    "ZeroInflated",
    "kl_divergence",
    "kl_monte_carlo",
    "parameter",
    "register_kl",
]
