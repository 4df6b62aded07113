"""`Demanding`: a wrapper that asks more of its scalar base than valid parameters."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from vernal.core.trees import is_traced
from vernal.distributions.base import checked_distribution
from vernal.distributions.wrapper import Wrapper


class Demanding(Wrapper):
    """A failed requirement raises if its value is concrete, and gives NaN if it is traced."""

    def _requirements(self) -> dict[str, Any]:
        """A mask of where each requirement holds, keyed by its error message."""
        return {}

    def _prepare(self) -> None:
        checked_distribution(self.base, type(self).__name__, is_scalar=True)
        super()._prepare()
        with jax.ensure_compile_time_eval():
            for fault, holds in self._requirements().items():
                if not is_traced(holds) and not jnp.all(holds):
                    raise ValueError(
                        f"{type(self).__name__}: this {type(self.base).__name__} {fault}"
                    )

    def _is_valid(self) -> Bool[Array, "..."]:
        return functools.reduce(jnp.logical_and, self._requirements().values(), super()._is_valid())

    @property
    def _is_of_angles(self) -> bool:
        return self.base.support._is_periodic
