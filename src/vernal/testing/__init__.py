"""Checks to run on your own distributions, bijectors and functions."""

from vernal.testing.bijector import check_bijector
from vernal.testing.distribution import check_distribution
from vernal.testing.purity import check_pure

__all__ = ["check_bijector", "check_distribution", "check_pure"]


def __dir__() -> list[str]:
    return __all__
