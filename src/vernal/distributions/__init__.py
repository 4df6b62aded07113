"""Probability distributions that are pytrees, with shapes read from their leaves."""

from vernal.distributions.base import Distribution
from vernal.distributions.compound import divergences as _divergences  # noqa: F401 - its rules.
from vernal.distributions.compound.censored import Censored
from vernal.distributions.compound.hidden_markov import HiddenMarkov
from vernal.distributions.compound.hurdle import Hurdle
from vernal.distributions.compound.independent import Independent
from vernal.distributions.compound.joint import Joint
from vernal.distributions.compound.mixture import Mixture
from vernal.distributions.compound.quantized import Quantized
from vernal.distributions.compound.transformed import Transformed
from vernal.distributions.compound.truncated import Truncated
from vernal.distributions.compound.zero_inflated import ZeroInflated
from vernal.distributions.continuous.asymmetric_laplace import AsymmetricLaplace
from vernal.distributions.continuous.beta import Beta
from vernal.distributions.continuous.cauchy import Cauchy
from vernal.distributions.continuous.chi2 import Chi2
from vernal.distributions.continuous.continuous_bernoulli import ContinuousBernoulli
from vernal.distributions.continuous.exponential import Exponential
from vernal.distributions.continuous.fisher_snedecor import FisherSnedecor
from vernal.distributions.continuous.gamma import Gamma
from vernal.distributions.continuous.generalized_extreme_value import GeneralizedExtremeValue
from vernal.distributions.continuous.generalized_normal import GeneralizedNormal
from vernal.distributions.continuous.generalized_pareto import GeneralizedPareto
from vernal.distributions.continuous.gompertz import Gompertz
from vernal.distributions.continuous.gumbel import Gumbel
from vernal.distributions.continuous.half_cauchy import HalfCauchy
from vernal.distributions.continuous.half_normal import HalfNormal
from vernal.distributions.continuous.inverse_gamma import InverseGamma
from vernal.distributions.continuous.inverse_gaussian import InverseGaussian
from vernal.distributions.continuous.kumaraswamy import Kumaraswamy
from vernal.distributions.continuous.laplace import Laplace
from vernal.distributions.continuous.log_logistic import LogLogistic
from vernal.distributions.continuous.log_normal import LogNormal
from vernal.distributions.continuous.log_uniform import LogUniform
from vernal.distributions.continuous.logistic import Logistic
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.continuous.pareto import Pareto
from vernal.distributions.continuous.rayleigh import Rayleigh
from vernal.distributions.continuous.relaxed_bernoulli import RelaxedBernoulli
from vernal.distributions.continuous.sinh_arcsinh import SinhArcsinh
from vernal.distributions.continuous.skew_normal import SkewNormal
from vernal.distributions.continuous.spline import Spline
from vernal.distributions.continuous.student_t import StudentT
from vernal.distributions.continuous.triangular import Triangular
from vernal.distributions.continuous.truncated_normal import TruncatedNormal
from vernal.distributions.continuous.tweedie import Tweedie
from vernal.distributions.continuous.uniform import Uniform
from vernal.distributions.continuous.von_mises import VonMises
from vernal.distributions.continuous.weibull import Weibull
from vernal.distributions.discrete.bernoulli import Bernoulli
from vernal.distributions.discrete.beta_binomial import BetaBinomial
from vernal.distributions.discrete.binomial import Binomial
from vernal.distributions.discrete.categorical import Categorical
from vernal.distributions.discrete.delta import Delta
from vernal.distributions.discrete.discrete_uniform import DiscreteUniform
from vernal.distributions.discrete.empirical import Empirical
from vernal.distributions.discrete.geometric import Geometric
from vernal.distributions.discrete.hypergeometric import Hypergeometric
from vernal.distributions.discrete.negative_binomial import NegativeBinomial
from vernal.distributions.discrete.ordered_logistic import OrderedLogistic
from vernal.distributions.discrete.poisson import Poisson
from vernal.distributions.kl_estimate import kl_monte_carlo
from vernal.distributions.kl_registry import kl_divergence, register_kl
from vernal.distributions.multivariate.dirichlet import Dirichlet
from vernal.distributions.multivariate.dirichlet_multinomial import DirichletMultinomial
from vernal.distributions.multivariate.inverse_wishart import InverseWishart
from vernal.distributions.multivariate.lkj_cholesky import LKJCholesky
from vernal.distributions.multivariate.low_rank_normal import LowRankMultivariateNormal
from vernal.distributions.multivariate.multinomial import Multinomial
from vernal.distributions.multivariate.normal import MultivariateNormal
from vernal.distributions.multivariate.one_hot_categorical import OneHotCategorical
from vernal.distributions.multivariate.relaxed_one_hot_categorical import RelaxedOneHotCategorical
from vernal.distributions.multivariate.student_t import MultivariateStudentT
from vernal.distributions.multivariate.von_mises_fisher import VonMisesFisher
from vernal.distributions.multivariate.wishart import Wishart
from vernal.distributions.wrapper import Wrapper
from vernal.parameters.declaration import parameter

__all__ = [
    "AsymmetricLaplace",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "Chi2",
    "ContinuousBernoulli",
    "Delta",
    "Dirichlet",
    "DirichletMultinomial",
    "DiscreteUniform",
    "Distribution",
    "Empirical",
    "Exponential",
    "FisherSnedecor",
    "Gamma",
    "GeneralizedExtremeValue",
    "GeneralizedNormal",
    "GeneralizedPareto",
    "Geometric",
    "Gompertz",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "HiddenMarkov",
    "Hurdle",
    "Hypergeometric",
    "Independent",
    "InverseGamma",
    "InverseGaussian",
    "InverseWishart",
    "Joint",
    "Kumaraswamy",
    "LKJCholesky",
    "Laplace",
    "LogLogistic",
    "LogNormal",
    "LogUniform",
    "Logistic",
    "LowRankMultivariateNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OrderedLogistic",
    "Pareto",
    "Poisson",
    "Quantized",
    "Rayleigh",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "SinhArcsinh",
    "SkewNormal",
    "Spline",
    "StudentT",
    "Transformed",
    "Triangular",
    "Truncated",
    "TruncatedNormal",
    "Tweedie",
    "Uniform",
    "VonMises",
    "VonMisesFisher",
    "Weibull",
    "Wishart",
    "Wrapper",
    "ZeroInflated",
    "kl_divergence",
    "kl_monte_carlo",
    "parameter",
    "register_kl",
]
