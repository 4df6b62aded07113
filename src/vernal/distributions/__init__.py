"""Probability distributions that are pytrees, with shapes read from their leaves."""

import lazy_loader as _lazy_loader

from vernal.distributions.compound import divergences as _divergences  # noqa: F401 - its rules.

# These bind JAX's own `scan` and `jit`, which an override may have patched by a family's first use.
from vernal.special import markov as _markov  # noqa: F401
from vernal.special import tweedie as _tweedie  # noqa: F401

# Equinox takes about 2 ms to define a class, so a family loads on first use. `__init__.pyi` lists
# the exports.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
