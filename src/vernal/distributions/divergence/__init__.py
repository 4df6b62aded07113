"""The Kullback-Leibler divergence. Importing the rules registers them."""

from vernal.distributions.divergence import continuous, discrete
from vernal.distributions.divergence.registry import kl_divergence, kl_monte_carlo, register_kl

__all__ = ["continuous", "discrete", "kl_divergence", "kl_monte_carlo", "register_kl"]
