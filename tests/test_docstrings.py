import doctest
import importlib
import inspect
import pkgutil
import re
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib
import optax
import pytest

import vernal as vn
from tests.release.surface import exports, member_names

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


def public_callables():
    """Vernal's own functions, constructors and methods, each with its name."""
    for path, value in exports():
        if not callable(value) or path.startswith("vernal.lax."):
            continue
        names = member_names(value) if inspect.isclass(value) else ()
        members = [(f"{path}.{name}", inspect.getattr_static(value, name, None)) for name in names]
        for name, member in [(path, value), *members]:
            function = getattr(member, "method", member)  # Equinox wraps the methods of a module.
            if callable(function) and getattr(function, "__module__", "").startswith("vernal."):
                yield name, function


def test_no_public_argument_is_annotated_as_any():
    vague = [
        f"{name}: {parameter.name}"
        for name, function in public_callables()
        for parameter in inspect.signature(function).parameters.values()
        if parameter.annotation is Any
    ]
    assert vague == []


def test_every_public_function_describes_its_arguments():
    missing = [
        f"{path}: {name}"
        for path, value in exports()
        if inspect.isfunction(value) and value.__module__.startswith("vernal.")
        for name in inspect.signature(value).parameters
        if not re.search(rf"^    \**{name}: ", inspect.getdoc(value), re.MULTILINE)
    ]
    assert missing == []
