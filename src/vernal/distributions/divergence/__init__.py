"""The Kullback-Leibler divergence. Importing the rules registers them."""

from vernal.distributions.divergence import compound, continuous, discrete
from vernal.distributions.divergence.registry import kl_divergence, kl_monte_carlo, register_kl

__all__ = ["compound", "continuous", "discrete", "kl_divergence", "kl_monte_carlo", "register_kl"]
