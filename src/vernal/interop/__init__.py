"""Use Vernal's distributions in NumPyro's models, and NumPyro's distributions in Vernal's.

This needs the `interop` extra. NumPyro is imported when one of these functions is first called.
"""

from vernal.interop.api import from_numpyro, to_numpyro

__all__ = ["from_numpyro", "to_numpyro"]


def __dir__() -> list[str]:
    return __all__
