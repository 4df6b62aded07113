"""Running a model of one example on a batch."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from vernal import lax
from vernal.core.annotations import Count, KeyLike, Model, Size
from vernal.core.axes import MappedArrays
from vernal.core.calling import BATCH_AXIS, call, checked_key, split_key, splits_alike
from vernal.core.chunks import Plan, Rows, fixed_size, in_chunks, in_scanned_chunks, plan
from vernal.core.counts import positive_count
from vernal.core.explicit_axes import explicit_mesh
from vernal.core.fingerprints import fingerprint
from vernal.core.partition import combine, updatable_state
from vernal.core.placement import is_in_trace, is_key, is_on_one_device
from vernal.core.skeleton import kernel, split
from vernal.core.trees import is_symbolic, is_traced
from vernal.data.arrays import as_array, as_dataset, count_rows, is_table, narrowed
from vernal.data.columns import naming_targets
from vernal.data.inputs import read_inputs
from vernal.transforms.vmap import MappedResultError, filter_vmap

_UNPADDED_CHUNK = 4096

_Model = TypeVar("_Model", bound=Model)


def apply(model: _Model, xs: PyTree, key: KeyLike | None = None) -> tuple[PyTree, _Model]:
    """Call a model on each row of `xs`. Return the outputs, and the model with its new state.

    The rows lie along the axis named `BATCH_AXIS`. State is shared by all rows, so a layer must
    reduce its updates over that axis.

    Args:
        model: A module or function that handles one example.
        xs: Arrays with a row for each example, in any pytree.
        key: The random key, if the model is random. Each row gets its own key from it.

    >>> ys, dropout = vn.apply(eqx.nn.Dropout(0.5), jnp.ones((3, 64)), key)
    >>> bool((ys[0] == ys[1]).all())
    False
    """
    xs, count = read_rows(model, xs)
    ys, updated = apply_with_keys(model, xs, split_key(key, count))
    return naming_targets(model, ys), updated


def read_rows(model: Any, xs: Any) -> tuple[Any, Size]:
    """Inputs as arrays, and the number of their rows."""
    xs = jax.tree.map(_as_rows, read_inputs(model, xs, "xs"), is_leaf=is_table)
    return xs, MappedArrays(xs, 0, "xs").size("apply")


def apply_with_keys(
    model: Any, xs: Any, keys: Any, then: Callable[[Any], Any] = lambda y: y
) -> tuple[Any, Any]:
    """`apply` to checked rows, with a key for each. `then` is called on each row's output."""

    def on_example(x: Any, key: Any) -> tuple[Any, Any]:
        y, updated = call(model, x, key=key)
        return then(y), updatable_state(updated)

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
    """Return a model's outputs for each row of `xs`, computed in inference mode under `jit`.

    Args:
        model: A module or function that handles one example.
        xs: An array, a list of rows or a data frame; for several inputs, a tuple or dict of those.
            It is read and checked in the same way as the data of `fit`.
        key: The random key, if the model is random even in inference mode.
        batch_size: The maximum number of rows to pass through the model at a time. It bounds memory
            and does not change the result. The default depends on the size of the model. Rows that
            are sharded over explicit mesh axes, or whose number is symbolic, go through at once.

    >>> vn.predict(nn.Head(dist.Normal, 2, key=key), [[0, 1], [2, 3], [4, 5]]).batch_shape
    (3,)
    """
    most = None if batch_size is None else positive_count(batch_size, "batch_size")
    xs = as_dataset(read_inputs(model, xs, "xs"), "xs")
    return naming_targets(model, predict_rows(model, xs, key, most))


def predict_rows(model: Any, xs: Any, key: Any, most: int | None) -> Any:
    """`predict` on checked rows."""
    count = count_rows(xs)
    arguments = (model, xs, None if key is None else _row_keys(checked_key(key), count))
    if count == 1 or is_symbolic(count) or explicit_mesh(jax.tree.leaves(xs)):
        return _infer_as_batch(*arguments)
    arrays, skeleton = split(arguments)
    shared = len(arrays) - len(jax.tree.leaves(arguments[1:]))
    rows = Rows(arrays, skeleton, [None] * shared + [0] * (len(arrays) - shared), count)
    is_staged = any(map(is_traced, arrays)) or is_in_trace()
    if not is_staged and all(map(is_on_one_device, arrays)):
        trial = _plan_for_separate_rows(rows, fixed_size(count, most or math.inf))
        if trial and not trial.is_observable:
            return in_chunks(_infer_as_batch, rows, trial.size)
    size = min(count, most or _UNPADDED_CHUNK)
    if (trial := plan(_infer_as_batch, rows, size)) and trial.size < size:
        size = trial.size if _plan_for_separate_rows(rows, size) else size
    return (in_scanned_chunks if is_staged else in_chunks)(_infer_as_batch, rows, size)


def _plan_for_separate_rows(rows: Rows, size: int) -> Plan | None:
    """None for a model that reads its batch, and so would notice padding or a smaller chunk."""
    named, unnamed = (plan(infer, rows, size) for infer in (_infer_as_batch, _infer))
    is_alike = named and unnamed and fingerprint(named.jaxpr) is fingerprint(unnamed.jaxpr)
    return named if is_alike else None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Keys:
    """A key for each row, as words, which NumPy can cut. `kind` is None for legacy keys."""

    words: Any
    kind: Any = dataclasses.field(metadata={"static": True})

    def wrapped(self) -> Any:
        return (
            self.words
            if self.kind is None
            else jax.random.wrap_key_data(self.words, dtype=self.kind)
        )


def _row_keys(key: Any, count: Any) -> _Keys:
    """Row i gets `split(key, count)[i]`."""
    kind = key.dtype if is_key(key) else None
    if is_symbolic(count) or is_in_trace() or not (is_on_one_device(key) and splits_alike(key)):
        return _Keys(_words(key, count), kind)
    # Making more keys than rows leaves few counts to compile for.
    made = 1 if count == 1 else max(_UNPADDED_CHUNK, 1 << (count - 1).bit_length())
    return _Keys(np.asarray(_words(key, made))[:count], kind)


@functools.partial(jax.jit, static_argnums=1)
def _words(key: Any, count: Any) -> Any:
    return jax.random.key_data(jax.random.split(key, count))


def _inference(axis_name: str | None) -> Callable[[Any, Any, _Keys | None], Any]:
    def infer(model: Any, xs: Any, keys: _Keys | None) -> Any:
        model = eqx.nn.inference_mode(model)
        on_rows = filter_vmap(lambda x, key: call(model, x, key=key)[0], axis_name=axis_name)
        return on_rows(xs, keys and keys.wrapped())

    return kernel(infer, jit=lax.jit)


_infer, _infer_as_batch = _inference(None), _inference(BATCH_AXIS)
