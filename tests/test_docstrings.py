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
from tests.families.tiers import tiered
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


# Most examples compile a program, so the quick tier takes those of the base classes and transforms.
QUICK = ("vernal.core.", "vernal.transforms.", "vernal.distributions.base.", "vernal.parameters.")


@pytest.mark.parametrize(
    "example", [tiered(e.name.startswith(QUICK), e, id=e.name) for e in EXAMPLES]
)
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


def declared_type(function, parameter):
    """In the constructor that it generates, Equinox gives a field with a converter no type."""
    fields = getattr(function, "__dataclass_fields__", {})
    is_converted = parameter.name in fields and "converter" in fields[parameter.name].metadata
    return fields[parameter.name].type if is_converted else parameter.annotation


def test_no_public_argument_is_annotated_as_any():
    vague = [
        f"{name}: {parameter.name}"
        for name, function in public_callables()
        for parameter in inspect.signature(function).parameters.values()
        if declared_type(function, parameter) is Any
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
