"""Compiling code that runs briefly."""

from collections.abc import Callable
from typing import Any

import jax


def quick_jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit` for code that runs on small arrays, where compiling is nearly all the cost."""
    flags: dict[str, Any] = {"xla_backend_optimization_level": 0}
    if jax.__version_info__ < (0, 11):
        flags["xla_cpu_use_fusion_emitters"] = False  # Later versions have no such choice.
    return jax.jit(function, compiler_options=flags, **options)
