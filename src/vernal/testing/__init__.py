"""Checks for users to run on their own code."""

from vernal.testing.bijector import check_bijector
from vernal.testing.distribution import check_distribution
from vernal.testing.purity import check_pure

__all__ = ["check_bijector", "check_distribution", "check_pure"]
