"""The fixed list of classes and functions that a file may name."""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Iterable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from vernal import distributions
from vernal.core import renames
from vernal.core.module import Module
from vernal.data.recipes import Recipe

# All of their classes are defined before they are listed, whatever else the program has used.
_PACKAGES = """bijectors constraints core data distributions ensemble metrics models nn parameters
    train""".split()  # noqa: SIM905
# These need scikit-learn, which is imported only for a file that names one of them.
_ESTIMATORS = {
    "vernal.estimators.EnsembleClassifier": "vernal.estimators",
    "vernal.estimators.EnsembleRegressor": "vernal.estimators",
    "vernal.estimators.SavedEstimator": "vernal.estimators.saving",
}
_ACTIVATIONS = """celu elu gelu glu hard_sigmoid hard_silu hard_tanh identity leaky_relu log_sigmoid
    log_softmax mish relu relu6 selu sigmoid silu soft_sign softmax softplus sparse_plus
    sparse_sigmoid squareplus standardize""".split()  # noqa: SIM905
_ELEMENTWISE = "abs cos exp log ravel sin square tanh".split()  # noqa: SIM905


def _descendants(cls: type) -> Iterator[type]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def vernal_classes() -> set[type]:
    inspect.getmembers(distributions)  # Families load on first use.
    modules = tuple(f"vernal.{package}." for package in _PACKAGES)
    classes = (*_descendants(Module), *_descendants(Recipe))
    return {c for c in classes if c.__module__.startswith(modules) and "<" not in c.__qualname__}


def spelled(cls: type, revision: int) -> str:
    """The name of a class in a file. It includes the package, as a few names occur in two."""
    return f"vernal.{cls.__module__.split('.')[1]}.{renames.name_at(revision, cls, cls.__name__)}"


@functools.cache
def _entries(revision: int) -> dict[str, Any]:
    layers = (c for c in vars(eqx.nn).values() if isinstance(c, type) and issubclass(c, eqx.Module))
    defaults = inspect.signature(eqx.nn.MLP).parameters
    return (
        {spelled(cls, revision): cls for cls in vernal_classes()}
        | {f"equinox.{cls.__name__}": cls for cls in (*layers, eqx.Partial)}
        | {f"equinox.MLP.{n}": defaults[n].default for n in ("activation", "final_activation")}
        | {f"jax.numpy.{name}": getattr(jnp, name) for name in _ELEMENTWISE}
        | {f"jax.nn.{name}": getattr(jax.nn, name) for name in _ACTIVATIONS}
        | {"jax.lax.add": jax.lax.add, "jax.lax.max": jax.lax.max}  # Of the pooling layers.
    )


@functools.cache
def _names() -> dict[int, str]:
    return {id(value): name for name, value in _entries(renames.REVISION).items()}


def name_in_file(value: Any) -> str | None:
    """The catalogue's name for a value, the bare name of a user's class or function, or None."""
    name = getattr(value, "__name__", None)
    if id(value) in _names() or not isinstance(name, str):
        return _names().get(id(value))
    if isinstance(value, type) and value.__module__.startswith("vernal.estimators."):
        return spelled(value, renames.REVISION)
    return name if name.isidentifier() else None


@dataclasses.dataclass(frozen=True)
class Catalog:
    """The entries as a revision spelled them, and those that the caller has added."""

    revision: int
    own: dict[str, Any]

    @classmethod
    def with_classes(cls, classes: Iterable[Any], revision: int) -> "Catalog":
        own = {}
        for entry in classes:
            if not callable(entry) or (name := name_in_file(entry)) is None:
                raise TypeError(f"classes takes classes and named functions, not {entry!r}.")
            if own.setdefault(name, entry) is not entry:
                raise ValueError(
                    f"classes has two entries named {name}. Give only the one that was saved."
                )
        return cls(min(revision, renames.REVISION), own)

    def get(self, name: str) -> Any:
        """None for a name that is not in the list."""
        if name in _ESTIMATORS:
            return getattr(importlib.import_module(_ESTIMATORS[name]), name.rpartition(".")[2])
        return self.own.get(name, _entries(self.revision).get(name))
