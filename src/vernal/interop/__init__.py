"""Vernal's distributions in NumPyro's models, and NumPyro's in Vernal's.

It needs the extra `interop`. NumPyro is imported when one of these functions is first called.
"""

from vernal.interop.api import from_numpyro, to_numpyro

__all__ = ["from_numpyro", "to_numpyro"]
