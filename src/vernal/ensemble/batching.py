"""Running a model of one example on a batch."""

import functools
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from vernal import lax
from vernal.core.annotations import Count, KeyLike, Model
from vernal.core.axes import MappedArrays
from vernal.core.calling import BATCH_AXIS, call, split_key
from vernal.core.counts import positive_count
from vernal.core.explicit_axes import explicit_mesh
from vernal.core.partition import combine, updatable_state
from vernal.core.skeleton import Packed, kernel, split
from vernal.core.trees import has_shape, is_symbolic
from vernal.data.arrays import as_array, as_dataset, count_rows, is_table, narrowed
from vernal.data.columns import check_inputs
from vernal.transforms.vmap import MappedResultError, filter_vmap

_DEFAULT_CHUNK = 4096

_Model = TypeVar("_Model", bound=Model)


def apply(model: _Model, xs: PyTree, key: KeyLike | None = None) -> tuple[PyTree, _Model]:
    """Call a model on each row of `xs`. Return the outputs, and the model with its new state.

    The rows lie along the axis named `BATCH_AXIS`. State is shared by all rows, so a layer must
    reduce its updates over that axis.

    Args:
        model: A module or function that handles one example.
        xs: Arrays with a row for each example, in any pytree.
        key: For a random model. Each row gets its own key from it.

    >>> ys, dropout = vn.apply(eqx.nn.Dropout(0.5), jnp.ones((3, 64)), key)
    >>> bool((ys[0] == ys[1]).all())
    False
    """
    check_inputs(model, xs, "xs")
    xs = jax.tree.map(_as_rows, xs, is_leaf=is_table)
    keys = split_key(key, MappedArrays(xs, 0, "xs").size("apply"))

    def on_example(x: Any, key: Any) -> tuple[Any, Any]:
        y, updated = call(model, x, key=key)
        return y, updatable_state(updated)

    try:
        ys, state = filter_vmap(on_example, out_axes=(0, None), axis_name=BATCH_AXIS)(xs, keys)
    except MappedResultError as error:
        if error.function is not on_example:
            raise
        raise ValueError(
            f"The state {error.path.replace('result[1]', 'model', 1)} differs from row to row, but "
            "a batch has one state. Reduce the update over the batch, as in "
            "jax.lax.pmean(value, vn.BATCH_AXIS)."
        ) from None
    return ys, combine(state, model) if jax.tree.leaves(state) else model


def _as_rows(value: Any) -> Any:
    is_data = is_table(value) or hasattr(value, "__array__") or hasattr(value, "toarray")
    return narrowed(as_array(value, "xs"), "xs", value) if is_data else value


def predict(
    model: Model, xs: PyTree, key: KeyLike | None = None, batch_size: Count | None = None
) -> PyTree:
    """The outputs for each row of `xs`, in inference mode and jitted.

    Args:
        model: A module or function that handles one example.
        xs: An array, a list of rows or a data frame; for several inputs, a tuple or dict of those.
            It is checked as `fit` checks its data.
        key: For a model that is random in inference mode too.
        batch_size: How many rows go through the model at a time, by default 4,096. It bounds memory
            and does not change the result. Rows that are split over explicit mesh axes, or whose
            number is symbolic, go through at once.

    >>> vn.predict(nn.Head(dist.Normal, 2, key=key), [[0, 1], [2, 3], [4, 5]]).batch_shape
    (3,)
    """
    size = _DEFAULT_CHUNK if batch_size is None else positive_count(batch_size, "batch_size")
    check_inputs(model, xs, "xs")
    xs = as_dataset(xs, "xs")
    rows = count_rows(xs)
    keys, packed = split_key(key, rows), Packed(model)
    if is_symbolic(rows) or rows <= size or explicit_mesh(jax.tree.leaves(xs)):
        return _infer(packed, xs, keys)

    def chunk(start: int, keys: Any) -> Any:
        return _infer(packed, *jax.tree.map(lambda rows: rows[start : start + size], (xs, keys)))

    # The last chunk overlaps the one before, so that all have one shape and one compilation. The
    # rows that it repeats are dropped, and cloning their keys tells JAX that this is no reuse.
    clones = jax.tree.map(jax.random.clone, keys)
    chunks = [*(chunk(s, keys) for s in range(0, rows - size, size)), chunk(rows - size, clones)]
    (arrays, skeleton), *others = map(split, chunks)
    if size == 1:  # Then no shape shows which arrays all rows share.
        two_rows = jax.tree.map(lambda rows: rows[:2], (xs, clones))
        shapes = split(eqx.filter_eval_shape(_infer, packed, *two_rows), has_shape)[0]
    else:
        shapes = arrays

    def joined(like: Any, *pieces: Any) -> Any:
        if like.shape[0] == 1:  # The weights of a network in the prediction.
            return pieces[0]
        return jnp.concatenate([*pieces[:-1], pieces[-1][-rows % size :]])

    return skeleton.join(map(joined, shapes, arrays, *(own for own, _ in others)))


@functools.partial(kernel, jit=lax.jit)
def _infer(packed: Packed, xs: Any, keys: Any) -> Any:
    model = eqx.nn.inference_mode(packed.unpack())
    return filter_vmap(lambda x, key: call(model, x, key=key)[0], axis_name=BATCH_AXIS)(xs, keys)
