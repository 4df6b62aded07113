"""Vernal: models that return distributions, on JAX, Equinox and Optax."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from vernal import _typecheck  # noqa: F401 - first, so that it sees the other imports.

# isort: split
from vernal import (
    bijectors,
    constraints,
    data,
    distributions,
    lax,
    metrics,
    nn,
    objectives,
    overrides,
)
from vernal.checkpoint.api import load, save
from vernal.core.arrays import cast, stop_gradient
from vernal.core.batched import Batched
from vernal.core.calling import BATCH_AXIS
from vernal.core.checks import checks
from vernal.core.frozen import Frozen
from vernal.core.module import Module, field, frozen_field, state_field
from vernal.core.partition import combine, partition
from vernal.core.stacking import stack, unstack
from vernal.ensemble.batching import apply, predict
from vernal.ensemble.members import Ensemble
from vernal.ensemble.rollout import rollout
from vernal.posterior.diagnostics import Diagnostics
from vernal.posterior.sample import sample_posterior
from vernal.train.fit import fit
from vernal.train.mesh import make_mesh
from vernal.train.optimizers import on_validation
from vernal.train.run import Progress, Run
from vernal.train.state import TrainState
from vernal.train.step import make_step
from vernal.transforms.branches import filter_cond, filter_switch
from vernal.transforms.grad import filter_grad, filter_value_and_grad
from vernal.transforms.loops import (
    filter_associative_scan,
    filter_fori_loop,
    filter_map,
    filter_scan,
    filter_while_loop,
)
from vernal.transforms.override import override_context
from vernal.transforms.staging import filter_checkpoint, filter_eval_shape, filter_jit
from vernal.transforms.vmap import filter_vmap

if _TYPE_CHECKING:
    from vernal import estimators as estimators
    from vernal import interop, plot, stats, testing
else:

    def __getattr__(name: str) -> object:
        """Training and prediction need none of these, so they load on first use."""
        if name in ("estimators", "interop", "plot", "stats", "testing"):
            return _import_module(f"vernal.{name}")
        raise AttributeError(f"module 'vernal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


# `estimators` is left out, or `import *` would need scikit-learn.
__all__ = [
    "BATCH_AXIS",
    "Batched",
    "Diagnostics",
    "Ensemble",
    "Frozen",
    "Module",
    "Progress",
    "Run",
    "TrainState",
    "apply",
    "bijectors",
    "cast",
    "checks",
    "combine",
    "constraints",
    "data",
    "distributions",
    "field",
    "filter_associative_scan",
    "filter_checkpoint",
    "filter_cond",
    "filter_eval_shape",
    "filter_fori_loop",
    "filter_grad",
    "filter_jit",
    "filter_map",
    "filter_scan",
    "filter_switch",
    "filter_value_and_grad",
    "filter_vmap",
    "filter_while_loop",
    "fit",
    "frozen_field",
    "interop",
    "lax",
    "load",
    "make_mesh",
    "make_step",
    "metrics",
    "nn",
    "objectives",
    "on_validation",
    "override_context",
    "overrides",
    "partition",
    "plot",
    "predict",
    "rollout",
    "sample_posterior",
    "save",
    "stack",
    "state_field",
    "stats",
    "stop_gradient",
    "testing",
    "unstack",
]
