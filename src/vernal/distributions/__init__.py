"""Probability distributions that are pytrees, with shapes read from their leaves."""

from vernal.distributions.base import Distribution
from vernal.distributions.compound.independent import Independent
from vernal.distributions.compound.mixture import Mixture
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.continuous.student_t import StudentT
from vernal.distributions.declaration import parameter
from vernal.distributions.discrete.categorical import Categorical
from vernal.distributions.multivariate.normal import MultivariateNormal

__all__ = [
    "Categorical",
    "Distribution",
    "Independent",
    "Mixture",
    "MultivariateNormal",
    "Normal",
    "StudentT",
    "parameter",
]
