"""How `accuracy.py` calls NumPyro, Distrax and TFP.

Each library gets its own class for a family, its own compounds, and its own method for a quantity.
What it has no class or method for counts as not implemented: nothing is derived on its behalf, such
as `1 - cdf`. Counts are passed in the type that the library asks for.
"""

import jax
from libraries import MODULES

from tests.families.catalog import TABLES


def caller(library, methods):
    """A function for `scoring.results`. `methods` holds the names that differ from Vernal's."""
    module = MODULES[library]  # Imported outside any trace.

    def evaluate(family, params, method, *args):
        spec, table = TABLES[family]
        build = spec.builder(library, module, table.spelling)
        if method == "log_prob" and library in table.integer_points_in:
            args = [x.astype(int) for x in args]

        def call(params, *args):
            function = getattr(build(**params), methods.get(method, method), None)
            return function and function(*args).astype(float)

        batched = jax.vmap(call) if library in table.unbatched_in else call
        try:
            return build and batched(params, *args)
        except NotImplementedError:
            return None

    return evaluate


SURVIVAL = {"sf": "survival_function", "log_sf": "log_survival_function"}
PEERS = {
    "NumPyro": caller("numpyro", {}),
    "Distrax": caller("distrax", SURVIVAL),
    "TFP": caller("tfp", {**SURVIVAL, "icdf": "quantile"}),
}
