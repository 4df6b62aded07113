"""One cell scanned over a sequence."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from vernal.core.annotations import KeyLike, Model, Remat
from vernal.core.axes import MappedArrays
from vernal.core.calling import call, conventional, split_key
from vernal.core.comparison import first_difference
from vernal.core.frozen import Frozen
from vernal.core.module import Module, field, frozen_field, numbers_to_arrays
from vernal.core.partition import combine, is_stateful, updatable_state
from vernal.nn.stacked import checked_remat, with_remat
from vernal.transforms.loops import filter_scan


class Recurrent(Module):
    """Run a cell along the first axis of a sequence, and return its output at every step.

    All steps share the weights, state fields evolve from step to step, and each step has its own
    key. Outputs that are distributions get the steps as their first batch axis.

    Args:
        cell: Called as `cell(x, hidden)`. It returns either `(output, hidden)` or, like Equinox's
            cells, only the new `hidden`, which is then also the output (for an `LSTMCell`, the
            output is its h).
        initial: The initial hidden state, which is not trained. For Equinox's cells, the default is
            zeros.
        readout: A layer that is applied to each step's output, such as an `nn.Head`.
        reverse: Whether to run from the last step to the first. Outputs keep the order of the
            inputs.
        remat: Whether to recompute intermediates in the backward pass, as for `Stacked`.

    >>> cell, head = eqx.nn.GRUCell(3, 8, key=key), nn.Head(dist.Normal, 8, key=key)
    >>> nn.Recurrent(cell, readout=head)(jnp.ones((20, 3))).batch_shape
    (20,)
    """

    cell: PyTree
    readout: PyTree
    initial: PyTree = frozen_field()
    reverse: bool = field(static=True)
    remat: Remat = field(static=True)

    def __init__(
        self,
        cell: Model,
        initial: PyTree = None,
        *,
        readout: Model | None = None,
        reverse: bool = False,
        remat: Remat = False,
    ) -> None:
        for name, part in (("cell", cell), ("readout", cell if readout is None else readout)):
            if not callable(part) or isinstance(part, type):
                raise TypeError(f"Recurrent: {name} is {part!r}. Give a module or a function.")
        self.cell, self.readout = cell, readout
        if initial is None and not isinstance(_unwrapped(cell), eqx.nn.GRUCell | eqx.nn.LSTMCell):
            raise ValueError(
                f"Recurrent cannot tell what hidden value a {type(cell).__name__} starts from. "
                "Pass it, as in initial=jnp.zeros(size)."
            )
        self.initial = numbers_to_arrays(initial)
        self.reverse, self.remat = reverse, checked_remat(remat)

    def __call__(self, xs: PyTree, *, key: KeyLike | None = None) -> PyTree:
        """Return the output at every step, and the updated module too if it holds state."""
        result = self.scan(xs, key=key)
        return (result[0][0], result[1]) if is_stateful(self) else result[0]

    def scan(self, xs: PyTree, hidden: PyTree = None, *, key: KeyLike | None = None) -> PyTree:
        """Like a call, but the output is `(outputs, last_hidden)`.

        Args:
            xs: One sequence, with the steps along its first axis.
            hidden: The `last_hidden` of an earlier call, to continue from. The default is
                `initial`.
            key: The random key, if the cell or the readout is random.
        """
        layers = (self.cell, self.readout)

        def step(carry: tuple[Any, Any], x_and_key: tuple[Any, Any]) -> tuple[Any, Any]:
            (hidden, state), (x, key) = carry, x_and_key
            cell, readout = combine(state, layers)
            cell_key, readout_key = (None, None) if key is None else jax.random.split(key)
            result, cell = call(cell, x, hidden, key=cell_key)
            y, hidden = _output_and_hidden(cell, result, hidden)
            if readout is not None:
                y, readout = call(readout, y, key=readout_key)
            return (hidden, updatable_state((cell, readout))), y

        keys = split_key(key, MappedArrays(xs, 0, "xs").size("Recurrent"))
        if hidden is None:
            hidden = _zeros_for(_unwrapped(self.cell)) if self.initial is None else self.initial
        start = (hidden, updatable_state(layers))
        (hidden, state), ys = filter_scan(
            with_remat(step, self.remat), start, (xs, keys), reverse=self.reverse
        )
        cell, readout = combine(state, layers)
        return conventional((ys, hidden), self.replace(cell=cell, readout=readout))


def _unwrapped(cell: Any) -> Any:
    inner = cell.layer if isinstance(cell, Frozen) else getattr(cell, "__wrapped__", None)
    return cell if inner is None else _unwrapped(inner)


def _zeros_for(cell: Any) -> Any:
    # Weakly typed, to take on the dtype of the cell's results.
    zeros = jnp.full(cell.hidden_size, 0.0)
    return (zeros, zeros) if isinstance(cell, eqx.nn.LSTMCell) else zeros


def _output_and_hidden(cell: Any, result: Any, hidden: Any) -> tuple[Any, Any]:
    # A pair that ends in `hidden` cannot also be shaped like `hidden`, so this is no guess.
    is_pair = isinstance(result, tuple) and len(result) == 2
    if is_pair and jax.tree.structure(result[1]) == jax.tree.structure(hidden):
        y, new = result
    else:
        y, new = result[0] if isinstance(_unwrapped(cell), eqx.nn.LSTMCell) else result, result
    if difference := first_difference(hidden, numbers_to_arrays(new)):
        raise TypeError(
            f"Recurrent: {difference.explain('hidden', 'going in', 'coming out')}. The cell must "
            "return (output, hidden) or hidden alone, with hidden shaped like `initial`."
        )
    return y, new
