"""What every name in `vernal.stats` shares: parameters, draws, and the way to its family."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.annotations import KeyLike
from vernal.core.batched import Shape, ShapeLike, as_shape, broadcast_shapes
from vernal.core.calling import checked_key
from vernal.core.kernels import numeric_kernel
from vernal.core.trees import is_traced
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.parameters.conversion import as_numbers
from vernal.parameters.declaration import Declaration, Parameter, declarations
from vernal.parameters.parametrized import Parametrized
from vernal.special.elementary import Floats
from vernal.stats.unfrozen import also_unfrozen

Numbers = Parameter[Array]
# Left out, such a parameter stays None, so that `distribution` is the plain family under jit too.
OptionalNumbers = Parameter[Array | None]


class Variable(Parametrized):
    """A frozen distribution. Its fields are SciPy's parameters, validated under SciPy's names."""

    # Arguments that SciPy spells differently in an unfrozen call.
    _unfrozen_names: ClassVar[Mapping[str, str]] = {}

    @property
    @abc.abstractmethod
    def distribution(self) -> Distribution:
        """The equivalent distribution from `vernal.distributions`."""

    @property
    def _exact(self) -> Distribution:
        """What the methods compute with: `distribution`, unless its parameters lose digits."""
        return self.distribution

    @property
    def _event_shape(self) -> Shape:
        return ()

    def _declared(self) -> dict[str, Declaration]:
        defaults = self.__dataclass_fields__
        return {
            name: declaration
            for name, declaration in declarations(type(self)).items()
            if getattr(self, name) is not None or defaults[name].default is not None
        }

    @also_unfrozen
    def rvs(self, size: ShapeLike | None = None, random_state: KeyLike | None = None) -> Array:
        """Draw independent samples.

        Args:
            size: The shape of the result, without the event axes of a vector or matrix. The batch
                shape of the parameters must broadcast to it, and is the default.
            random_state: A JAX random key. It is required, since JAX has no global random state.
        """
        key, batch = self._checked_key(random_state), self.batch_shape
        size = batch if size is None else as_shape(size)
        shape = (1,) * (len(batch) - len(size)) + size
        cut = len(shape) - len(batch)
        if any(own not in (1, asked) for own, asked in zip(batch, shape[cut:], strict=True)):
            raise ValueError(
                f"{self._label('size')} is {size}, but the parameters' shape {batch} does not "
                "broadcast to it. As in SciPy, size includes the batch axes: pass "
                f"size={size + batch}."
            )
        x = evaluation.refuse_large_counts(self, *_draw(self, key, shape))
        return x.reshape(size + self._event_shape)

    @also_unfrozen
    def entropy(self) -> Float[Array, "..."]:
        """The entropy, in nats."""
        return self._statistic("entropy", 0)

    def _as_drawn(self, x: Array) -> Array:
        """A hook that post-processes the family's draws for `rvs`."""
        return x

    def _given_arrays(self) -> dict[str, Any]:
        """The parameters as given. Concrete ones stay in NumPy, to be validated under jit too."""
        numbers = {n: as_numbers(v, self._label(n)) for n, v in self._parameters().items()}
        converted = self._converted(numbers)
        return {
            n: converted[n] if is_traced(v) else np.asarray(v, jnp.result_type(converted[n]))
            for n, v in numbers.items()
        }

    def _checked_key(self, key: Any) -> Any:
        try:
            return checked_key(key)
        except TypeError:
            is_seed = isinstance(key, int | np.integer)
            shown = (
                f"an array of {key.dtype}{list(key.shape)}" if isinstance(key, Array) else repr(key)
            )
            raise TypeError(
                f"{type(self).__name__}.rvs needs one JAX key as random_state, not "
                f"{shown}: JAX keeps no random state. Pass "
                f"random_state=jax.random.key({key if is_seed else 0}), and another key from "
                "jax.random.split for each further call."
            ) from None

    def _at(self, method: str, value: Any, name: str) -> Floats:
        """Call a method of the family on events or probabilities, called `name` in errors."""
        x, dtype = self._argument(value, name)
        self._shape_with(x, self._event_shape, name)
        return _evaluate(self, dtype, 0, "_of_family", method, x)[0]

    def _statistic(self, method: str, event_rank: int) -> Floats:
        return _evaluate(self, self._float_type, event_rank, "_of_family", method)[0]

    def _result(self, hook: str, *args: Any) -> Floats:
        return _evaluate(self, self._float_type, 0, hook, *args)[0]

    def _pair(self, hook: str, dtype: Any, *args: Any) -> tuple[Floats, Floats]:
        low, high = _evaluate(self, dtype, 0, hook, *args)
        return low, high

    def _of_family(self, method: str, *args: Any) -> list[Any]:
        return [getattr(self._exact, method)(*args)]


def as_matrix(array: Any, size: int) -> Any:
    """A number stands for a multiple of the identity of this size, and a vector for a diagonal."""
    if array.ndim >= 2:
        return array
    diagonal = np.eye(len(array) if array.ndim else size, dtype=bool)
    return (jnp if is_traced(array) else np).where(diagonal, array, np.zeros((), array.dtype))


@numeric_kernel
def _evaluate(frozen: Any, dtype: Any, event_rank: int, hook: str, *args: Any) -> list[Floats]:
    """The results of a hook, in `dtype`, and NaN where SciPy's parameters are invalid."""
    frozen, working = evaluation.in_working_precision(frozen, dtype)
    results = [jnp.asarray(result, working) for result in getattr(frozen, hook)(*args)]
    batch = frozen.batch_shape + (1,) * event_rank
    return [
        evaluation.finish(frozen, r, broadcast_shapes(r.shape, batch), event_rank, dtype)
        for r in results
    ]


@numeric_kernel
def _draw(frozen: Any, key: Any, shape: Shape) -> tuple[Array, Any]:
    float_type, cut = frozen._float_type, len(shape) - len(frozen.batch_shape)
    if shape[cut:] != frozen.batch_shape:
        frozen = frozen.expand(shape[cut:])
    frozen, _ = evaluation.in_working_precision(frozen, float_type)
    family = frozen._exact
    x, is_too_large = evaluation.draw_unchecked(family, key, shape[:cut], False)
    dtype = x.dtype if family.support.is_discrete else float_type
    if dtype != x.dtype:
        x = family._inside(x, dtype)
    x = frozen._as_drawn(x)
    return evaluation.finish(frozen, x, x.shape, x.ndim - len(shape), dtype), is_too_large
