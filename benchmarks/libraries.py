"""The distributions of each library. The specs in tests/families/ say how each spells a family."""

import distrax
import numpyro.distributions
from tensorflow_probability.substrates import jax as tfp

import vernal.distributions

MODULES = {
    "vernal": vernal.distributions,
    "numpyro": numpyro.distributions,
    "distrax": distrax,
    "tfp": tfp.distributions,
}
