import doctest
import importlib
import pkgutil

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib
import optax
import pytest

import vernal as vn

matplotlib.use("agg")

# Docstrings leave out these imports, as the manual says.
NAMES = {"eqx": eqx, "jax": jax, "jnp": jnp, "optax": optax, "vn": vn}
NAMES |= {"dist": vn.distributions, "nn": vn.nn, "constraints": vn.constraints}
NAMES |= {"bijectors": vn.bijectors, "metrics": vn.metrics}

EXAMPLES = [
    test
    for module in pkgutil.walk_packages(vn.__path__, "vernal.")
    for test in doctest.DocTestFinder().find(importlib.import_module(module.name), globs={})
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_docstring_example_prints_what_it_says(example, key):
    example.globs.update(NAMES, key=key)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted) == (0, len(example.examples))
