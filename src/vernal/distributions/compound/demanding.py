"""`Demanding`: a wrapper of numbers that asks more of its base than valid parameters."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from vernal.core.trees import is_traced
from vernal.distributions.base import checked_distribution
from vernal.distributions.wrapper import Wrapper


class Demanding(Wrapper):
    """A requirement that fails is an error if it can be read, and spoils the results if not."""

    def _requirements(self) -> dict[str, Any]:
        """Where each holds, by what is wrong with the base where it does not."""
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
