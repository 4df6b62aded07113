"""Checks for users to run on their own code."""

from vernal.testing.purity import check_pure

__all__ = ["check_pure"]
