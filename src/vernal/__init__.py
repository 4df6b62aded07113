"""Vernal: models that return distributions, on JAX, Equinox and Optax."""

import contextlib
import os

import jaxtyping

_TYPECHECKER = "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))"

with (
    jaxtyping.install_import_hook("vernal", _TYPECHECKER)
    if os.environ.get("VERNAL_TYPECHECK") == "1"
    else contextlib.nullcontext()
):
    from equinox import filter_jit

    from vernal import constraints, distributions, nn, objectives
    from vernal.core.batched import Batched
    from vernal.core.calling import BATCH_AXIS
    from vernal.core.checks import checks
    from vernal.core.frozen import Frozen
    from vernal.core.module import Module, field, frozen_field, state_field
    from vernal.core.partition import combine, partition
    from vernal.core.stacking import stack, unstack
    from vernal.nn.batching import apply, predict
    from vernal.nn.ensemble import Ensemble
    from vernal.train.fit import Run, fit
    from vernal.train.state import TrainState
    from vernal.train.step import make_step
    from vernal.transforms.grad import filter_grad, filter_value_and_grad
    from vernal.transforms.loops import filter_scan
    from vernal.transforms.vmap import filter_vmap

del contextlib, jaxtyping, os

__all__ = [
    "BATCH_AXIS",
    "Batched",
    "Ensemble",
    "Frozen",
    "Module",
    "Run",
    "TrainState",
    "apply",
    "checks",
    "combine",
    "constraints",
    "distributions",
    "field",
    "filter_grad",
    "filter_jit",
    "filter_scan",
    "filter_value_and_grad",
    "filter_vmap",
    "fit",
    "frozen_field",
    "make_step",
    "nn",
    "objectives",
    "partition",
    "predict",
    "stack",
    "state_field",
    "unstack",
]
