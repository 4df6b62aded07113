"""`rollout`: forecasts of many steps, from a model of one."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from vernal.core.annotations import Count, KeyLike, Model
from vernal.core.calling import BATCH_AXIS, checked_key, split_key, takes_key
from vernal.core.counts import positive_count
from vernal.core.partition import walk
from vernal.core.placement import is_in_trace
from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced, path_name
from vernal.data.arrays import as_array, as_dataset, count_rows, first_true, is_table
from vernal.data.frames import is_frame, selected
from vernal.data.inputs import read_inputs, schemas_in
from vernal.data.schema import Encoded
from vernal.ensemble.batching import predict_rows
from vernal.ensemble.members import Ensemble
from vernal.ensemble.paths import Feedback, Paths, is_recurrent
from vernal.ensemble.rehearsal import STARTS_OF_RECURRENT, settled
from vernal.transforms.vmap import filter_vmap

_PATHS_IN_CHUNK = 4096  # Enough for large matrix products, whose results still fit in a cache.


def rollout(
    model: Model,
    starts: PyTree,
    advance: Callable[..., PyTree],
    *,
    steps: Count,
    paths: Count,
    key: KeyLike,
    xs: PyTree = None,
    record: Callable[..., PyTree] | None = None,
) -> PyTree:
    """Forecast many steps by sampling paths from a model, feeding each draw back as an input.

    The model runs in inference mode. The result is an `Empirical` of batch shape `(rows, steps)`,
    followed by the shape of a draw. `samples[..., i]` is the whole of path i. Draws that are
    pytrees give a pytree of such results.

    Args:
        model: A model that predicts the distribution of the next step. Each path of an `Ensemble`
            keeps one member throughout, and the members share the paths evenly. A model with a
            `scan` method, such as `nn.Recurrent`, carries its hidden state from step to step.
        starts: The first inputs, with a leading axis of rows. For a model with a `scan` they are
            the sequences so far, and the last step of each is the first `inputs` that `advance`
            gets. An integer array becomes a float array if `advance` writes floats into it, or if
            all starts are integers and all draws are floats.
        advance: `advance(inputs, draw)` gives the inputs of the next step, for one path. It also
            gets `x` as a third argument if `xs` is given, and `key` if it has such a parameter.
        steps: The number of draws in a path.
        paths: The number of paths from each row.
        key: The random key for the draws.
        xs: Covariates that are known in advance, of shape `(rows, steps, ...)`. `xs[:, t]` goes to
            `advance` with draw t. An array with one row, or with just an axis of steps, is shared
            by all rows.
        record: A function that returns what to keep of each step in place of the draw, such as a
            running total or a cost. It is called with the same arguments as `advance`.

    >>> walk, advance = lambda y: dist.Normal(y, 1.0), lambda y, draw: draw
    >>> forecast = vn.rollout(walk, [0.0, 5.0], advance, steps=4, paths=10_000, key=key)
    >>> forecast.samples.shape, forecast.variance()[0].round().tolist()
    ((2, 4, 10000), [1.0, 2.0, 3.0, 4.0])
    """
    steps, paths = positive_count(steps, "steps"), positive_count(paths, "paths")
    _check_functions(model, advance, record, xs is not None)
    model, key = eqx.nn.inference_mode(model), checked_key(key)
    starts = _read_starts(model, starts)
    rows = count_rows(starts, "starts")
    xs = None if xs is None else _read_future(xs, rows, steps)
    feedback = eqx.nn.inference_mode(Feedback(advance, record))
    starts, (traced_model, traced_feedback) = settled(model, feedback, starts, xs, key)
    traced, given = Paths(Packed(traced_model), traced_feedback, steps, paths), (starts, xs)
    # A program is known by its values alone, so it would not do for derivatives.
    if is_in_trace() or any(map(is_traced, jax.tree.leaves((traced, given, key)))):
        of_row = Paths(Packed(model), feedback, steps, paths)
        each = filter_vmap(lambda row, key: of_row(row, key=key), axis_name=BATCH_AXIS)
        return each(given, split_key(key, rows))
    forecast = predict_rows(traced, given, key, max(1, _PATHS_IN_CHUNK >> (paths - 1).bit_length()))
    _warn_of_lost_paths(forecast)
    return forecast


def _check_functions(model: Any, advance: Any, record: Any, has_xs: bool) -> None:
    if not (callable(model) or is_recurrent(model)):
        raise TypeError(
            f"rollout takes a model, not a {type(model).__name__}. Pass run.model of a run, or "
            "model_ of an estimator."
        )
    member = model.members if isinstance(model, Ensemble) else model
    if is_recurrent(model) and getattr(member, "reverse", False):
        raise ValueError("A reversed Recurrent reads the future. Train one with reverse=False.")
    names = ("inputs", "draw", "x")[: 2 + has_xs]
    for name, function in (("advance", advance), ("record", advance if record is None else record)):
        if not _takes(function, len(names)):
            raise TypeError(
                f"{name} must be a function of ({', '.join(names)}), as "
                f"{'there are' if has_xs else 'there are no'} xs."
            )
    inner = next((node for node in walk(member) if isinstance(node.value, Ensemble)), None)
    if inner is not None:
        warnings.warn(
            f"{path_name('model', inner.path)} is an Ensemble inside the model. Its mixture draws "
            "a new member at each step, which makes the bands too narrow. To keep one member for "
            "each path, make an Ensemble of the whole model, as with Ensemble.from_members.",
            stacklevel=3,
        )


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count), **{"key": 0} if takes_key(function) else {})
    except TypeError:
        return False
    except ValueError:  # It has no signature.
        pass
    return True


def _read_starts(model: Any, starts: Any) -> Any:
    read = read_inputs(model, starts, "starts", keeps_digits=False)
    if isinstance(read, Encoded):  # `advance` needs numbers, which a schema can read in a trace.
        names = schemas_in(model)[0].columns
        read = selected(starts, names, "starts") if is_frame(starts) else starts
        try:
            read = as_array(read, "starts")
        except TypeError as error:
            raise TypeError(
                "advance works on arrays, so starts must be numbers, without text or dates. Code "
                "those columns as numbers, and make the model from the result."
            ) from error
    starts = as_dataset(read, "starts")
    if is_recurrent(model) and any(array.ndim < 2 for array in jax.tree.leaves(starts)):
        raise ValueError(STARTS_OF_RECURRENT)
    return starts


def _read_future(xs: Any, rows: int, steps: int) -> Any:
    def read(path: Any, given: Any) -> Any:
        name = path_name("xs", path)
        array = as_dataset(given, name)
        shape, array = array.shape, array[None] if array.ndim == 1 else array
        if len(array) not in (1, rows) or array.shape[1] < steps:
            raise ValueError(
                f"{name} has shape {shape}, but there are {rows} rows of starts and {steps} steps. "
                f"Give it the shape ({rows}, {steps}, ...), or ask for fewer steps. If its first "
                "axis is that of the steps, pass np.asarray(xs)[None] for all rows to share."
            )
        xp: Any = np if isinstance(array, np.ndarray) else jnp
        return xp.broadcast_to(array[:, :steps], (rows, steps, *array.shape[2:]))

    return jax.tree.map_with_path(read, xs, is_leaf=is_table)


def _warn_of_lost_paths(forecast: Any) -> None:
    for samples in jax.tree.leaves(forecast):
        if not is_traced(samples) and (is_lost := ~np.isfinite(np.asarray(samples))).any():
            step, row, *_ = first_true(is_lost.swapaxes(0, 1))
            warnings.warn(
                f"Some paths are not finite, first at step {step} of row {row}, so the forecast "
                "there is NaN. Check that advance gives inputs like those of training, or clip "
                "them to that range.",
                stacklevel=3,
            )
            return
