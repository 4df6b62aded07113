"""Drawing paths from a model by feeding its draws back. `rollout.py` checks the arguments."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from vernal.core.calling import call
from vernal.core.comparison import first_difference
from vernal.core.counts import shared_out
from vernal.core.kernels import standard_promotion
from vernal.core.module import Module, field, numbers_to_arrays
from vernal.core.partition import combine, updatable_state
from vernal.core.skeleton import Packed
from vernal.core.trees import has_shape
from vernal.distributions import Distribution, Empirical
from vernal.ensemble.members import Ensemble, has_log_prob
from vernal.transforms.loops import filter_scan
from vernal.transforms.vmap import filter_vmap


class Feedback(Module):
    """From a step's inputs, draw, known values and key: the next inputs, and what is kept."""

    advance: Any
    record: Any

    def __call__(self, inputs: Any, draw: Any, x: Any, *, key: Any) -> tuple[Any, Any]:
        args = (inputs, draw) if x is None else (inputs, draw, x)
        # They share a key, so that `record` can draw the action that `advance` did.
        after = numbers_to_arrays(call(self.advance, *args, key=key)[0])
        kept = draw if self.record is None else call(self.record, *args, key=key)[0]
        if any(map(has_log_prob, jax.tree.leaves(kept, has_log_prob))):
            raise TypeError("record must return arrays. Return a distribution's parameters.")
        return _like(inputs, after), numbers_to_arrays(kept)


def _like(inputs: Any, after: Any) -> Any:
    """The next inputs, in dtypes that hold both, so that counts may join a window of floats."""
    if jax.tree.structure(inputs) == jax.tree.structure(after):
        after = jax.tree.map(_promoted, after, inputs)
        inputs = jax.tree.map(_promoted, inputs, after)
    if difference := first_difference(inputs, after):
        raise ValueError(
            "advance must keep the structure and shapes of its inputs, but "
            f"{difference.explain('inputs', 'going in', 'coming out')}. Drop the oldest step as "
            "you add one, as in jnp.concatenate([inputs[1:], draw[None]]). If the model has a scan "
            "method, the inputs are those of one step. nn.Recurrent has one, but a module that "
            "wraps it does not."
        )
    return after


def _promoted(array: Any, other: Any) -> Any:
    if not (has_shape(array) and has_shape(other)) or array.dtype == other.dtype:
        return array
    with standard_promotion():
        return array.astype(jnp.result_type(array, other))


def is_recurrent(model: Any) -> bool:
    return hasattr(model.members if isinstance(model, Ensemble) else model, "scan")


def first_step(model: Any, start: Any, key: Any) -> tuple[Any, Any, Any]:
    """The first inputs, the hidden value before them, and the model with its state by then."""
    if not is_recurrent(model):
        return start, None, model
    inputs = jax.tree.map(lambda array: array[-1], start)
    earlier = jax.tree.map(lambda array: array[:-1], start)
    (_, hidden), scan = call(model.scan, earlier, None, key=key)
    return inputs, hidden, scan.__self__


class Draw(NamedTuple):
    value: Any
    is_valid: Any  # An integer has no NaN to show that its parameters were not.
    hidden: Any
    model: Any  # With its new state.


def next_draw(model: Any, inputs: Any, hidden: Any, key: Any) -> Draw:
    model_key, draw_key = jax.random.split(key)
    if not is_recurrent(model):
        output, model = call(model, inputs, key=model_key)
        return Draw(*_drawn(output, draw_key), None, model)
    sequence = jax.tree.map(lambda array: array[None], inputs)
    (outputs, hidden), scan = call(model.scan, sequence, hidden, key=model_key)
    values, is_valid = _drawn(outputs, draw_key)
    return Draw(jax.tree.map(lambda array: array[0], values), is_valid, hidden, scan.__self__)


def _drawn(output: Any, key: Any) -> tuple[Any, Any]:
    """Each distribution gives way to a draw from it, and arrays stay."""
    parts, structure = jax.tree.flatten(output, is_leaf=has_log_prob)
    random = [part for part in parts if has_log_prob(part)]
    if not random or not all(isinstance(part, Distribution) for part in random):
        raise TypeError(
            "rollout draws from Vernal's distributions, but the model returned "
            f"{', '.join(type(part).__name__ for part in parts) or None}. End it with nn.Head, or "
            "wrap one of NumPyro's in vn.interop.from_numpyro."
        )
    keys = iter(jax.random.split(key, len(random)) if len(random) > 1 else [key])
    values = (p.sample(next(keys)) if isinstance(p, Distribution) else p for p in parts)
    with standard_promotion():
        is_valid = jnp.stack([jnp.all(part._is_valid()) for part in random]).all()
    return structure.unflatten(values), is_valid


class Paths(Module):
    """A model of one row: from its start and its known future, the `Empirical` of its paths.

    Members are mapped outside their paths, so that no path has a copy of the weights.
    """

    model: Packed  # So that its state, which ends with each path, does not count as ours.
    feedback: Any
    steps: int = field(static=True)
    count: int = field(static=True)

    def __call__(self, row: tuple[Any, Any], *, key: Any) -> Any:
        model, (start, xs) = self.model.unpack(), row
        if not isinstance(model, Ensemble):
            kept = self._of_member(model, start, xs, key, self.count)
            return jax.tree.map(lambda array: Empirical(jnp.moveaxis(array, 0, -1)), kept)
        if len(model) > self.count:
            model = model[shared_out(self.count, len(model))[0]]
        owners, turns = shared_out(self.count, len(model))
        kept = model.map(
            lambda member, key: self._of_member(member, start, xs, key, int(turns.max()) + 1),
            jax.random.split(key, len(model)),
        )

        def joined(array: Any) -> Empirical:
            is_even = self.count % len(model) == 0
            paths = jax.lax.collapse(array, 0, 2) if is_even else array[owners, turns]
            return Empirical(jnp.moveaxis(paths, 0, -1))

        return jax.tree.map(joined, kept)

    def _of_member(self, model: Any, start: Any, xs: Any, key: Any, count: int) -> Any:
        keys = jax.random.split(key, 1 + count * self.steps)
        inputs, hidden, model = first_step(model, start, keys[0])

        def step(carry: Any, x_and_key: Any) -> tuple[Any, Any]:
            (inputs, hidden, state, is_valid), (x, key) = carry, x_and_key
            draw_key, feedback_key = jax.random.split(key)
            draw = next_draw(combine(state, model), inputs, hidden, draw_key)
            inputs, kept = self.feedback(inputs, draw.value, x, key=feedback_key)
            is_valid &= draw.is_valid
            with standard_promotion():
                kept = jax.tree.map(lambda array: jnp.where(is_valid, array, jnp.nan), kept)
            return (inputs, draw.hidden, updatable_state(draw.model), is_valid), kept

        def path(keys: Any) -> Any:
            first = inputs, hidden, updatable_state(model), True
            return filter_scan(step, first, (xs, keys))[1]

        return filter_vmap(path)(keys[1:].reshape(count, self.steps, *keys.shape[1:]))
