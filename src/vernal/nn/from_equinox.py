"""Using models written for `equinox.nn.State`."""

import equinox as eqx
import jax
from jaxtyping import PyTree

from vernal.core.annotations import KeyLike, Model, Self
from vernal.core.calling import BATCH_AXIS, takes_key
from vernal.core.module import Module, state_field


class FromEquinox(Module):
    """Adapt a model called as `y, state = model(x, state)` to Vernal's `y, new_self = m(x)`.

    Layers that reduce over the batch must be given `axis_name=vn.BATCH_AXIS`.

    Args:
        model: The model from `eqx.nn.make_with_state`.
        state: The state that came with it.

    >>> make = eqx.nn.make_with_state(eqx.nn.BatchNorm)
    >>> norm = nn.FromEquinox(*make(3, axis_name=vn.BATCH_AXIS, mode="batch"))
    >>> ys, norm = vn.apply(norm, jnp.eye(3))
    """

    model: PyTree
    state: eqx.nn.State = state_field()

    def __init__(self, model: Model, state: eqx.nn.State) -> None:
        if not isinstance(state, eqx.nn.State):
            raise TypeError(
                f"FromEquinox takes a model and its eqx.nn.State, not a {type(state).__name__}. "
                "Make both with eqx.nn.make_with_state(Model)(...)."
            )
        # Initial values left inside the model would be taken for parameters.
        self.model, self.state = eqx.nn.delete_init_state(model), _copy(state)

    def __call__(
        self, *args: PyTree, key: KeyLike | None = None, **kwargs: PyTree
    ) -> tuple[PyTree, Self]:
        """Return the model's output, and this adapter with the new state."""
        if takes_key(self.model):
            kwargs["key"] = key
        try:
            result = self.model(*args, _copy(self.state), **kwargs)
        except NameError as error:
            error.add_note(
                f"An Equinox layer that reduces over the batch needs axis_name={BATCH_AXIS!r} "
                "(vn.BATCH_AXIS), and in training mode must be called through vn.apply."
            )
            raise
        if not (isinstance(result, tuple) and isinstance(result[-1], eqx.nn.State)):
            raise TypeError(
                f"FromEquinox: {type(self.model).__name__} did not return its state. "
                "It must be callable as `y, state = model(x, state)`."
            )
        return result[0] if len(result) == 2 else result[:-1], self.replace(state=result[-1])


def _copy(state: eqx.nn.State) -> eqx.nn.State:
    """Equinox invalidates a state once it is updated, but a module can be called again."""
    return jax.tree.map(lambda leaf: leaf, state)
