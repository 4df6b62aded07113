from .base import Distribution, parameter
from .compound.censored import Censored
from .compound.hidden_markov import HiddenMarkov
from .compound.hurdle import Hurdle
from .compound.independent import Independent
from .compound.joint import Joint
from .compound.mixture import Mixture
from .compound.quantized import Quantized
from .compound.transformed import Transformed
from .compound.truncated import Truncated
from .compound.zero_inflated import ZeroInflated
from .continuous.asymmetric_laplace import AsymmetricLaplace
from .continuous.beta import Beta
from .continuous.cauchy import Cauchy
from .continuous.chi2 import Chi2
from .continuous.continuous_bernoulli import ContinuousBernoulli
from .continuous.exponential import Exponential
from .continuous.fisher_snedecor import FisherSnedecor
from .continuous.gamma import Gamma
from .continuous.generalized_extreme_value import GeneralizedExtremeValue
from .continuous.generalized_normal import GeneralizedNormal
from .continuous.generalized_pareto import GeneralizedPareto
from .continuous.gompertz import Gompertz
from .continuous.gumbel import Gumbel
from .continuous.half_cauchy import HalfCauchy
from .continuous.half_normal import HalfNormal
from .continuous.inverse_gamma import InverseGamma
from .continuous.inverse_gaussian import InverseGaussian
from .continuous.kumaraswamy import Kumaraswamy
from .continuous.laplace import Laplace
from .continuous.log_logistic import LogLogistic
from .continuous.log_normal import LogNormal
from .continuous.log_uniform import LogUniform
from .continuous.logistic import Logistic
from .continuous.normal import Normal
from .continuous.pareto import Pareto
from .continuous.rayleigh import Rayleigh
from .continuous.relaxed_bernoulli import RelaxedBernoulli
from .continuous.sinh_arcsinh import SinhArcsinh
from .continuous.skew_normal import SkewNormal
from .continuous.spline import Spline
from .continuous.student_t import StudentT
from .continuous.triangular import Triangular
from .continuous.truncated_normal import TruncatedNormal
from .continuous.tweedie import Tweedie
from .continuous.uniform import Uniform
from .continuous.von_mises import VonMises
from .continuous.weibull import Weibull
from .discrete.bernoulli import Bernoulli
from .discrete.beta_binomial import BetaBinomial
from .discrete.binomial import Binomial
from .discrete.categorical import Categorical
from .discrete.delta import Delta
from .discrete.discrete_uniform import DiscreteUniform
from .discrete.empirical import Empirical
from .discrete.geometric import Geometric
from .discrete.hypergeometric import Hypergeometric
from .discrete.negative_binomial import NegativeBinomial
from .discrete.ordered_logistic import OrderedLogistic
from .discrete.poisson import Poisson
from .kl_estimate import kl_monte_carlo
from .kl_registry import kl_divergence, register_kl
from .multivariate.dirichlet import Dirichlet
from .multivariate.dirichlet_multinomial import DirichletMultinomial
from .multivariate.inverse_wishart import InverseWishart
from .multivariate.lkj_cholesky import LKJCholesky
from .multivariate.low_rank_normal import LowRankMultivariateNormal
from .multivariate.multinomial import Multinomial
from .multivariate.normal import MultivariateNormal
from .multivariate.one_hot_categorical import OneHotCategorical
from .multivariate.relaxed_one_hot_categorical import RelaxedOneHotCategorical
from .multivariate.student_t import MultivariateStudentT
from .multivariate.von_mises_fisher import VonMisesFisher
from .multivariate.wishart import Wishart
from .wrapper import Wrapper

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
