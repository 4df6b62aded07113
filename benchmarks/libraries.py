"""The distributions of each library. The specs in tests/families/ say how each spells a family."""

import importlib

_PATHS = {
    "vernal": "vernal.distributions",
    "numpyro": "numpyro.distributions",
    "distrax": "distrax",
    "tfp": "tensorflow_probability.substrates.jax.distributions",
}
NAMES = {
    "jax": "`jax.random`",
    "numpy": "NumPy",
    "numpyro": "NumPyro",
    "distrax": "Distrax",
    "tfp": "TFP",
}


class _Modules(dict):
    """Each is imported on first use, so that a benchmark needs only the peers that it calls."""

    def __missing__(self, library):
        return self.setdefault(library, importlib.import_module(_PATHS[library]))


MODULES = _Modules()
