"""JAX's higher-order functions, in versions that `override_context` can replace.

Each has the signature of the JAX function of the same name, and behaves like it when no override is
active. A library that calls these instead of JAX's lets its users replace them.

>>> from vernal import lax
>>> total, _ = lax.scan(lambda total, x: (total + x, None), 0, jnp.arange(4))
>>> int(total)
6
"""

import jax

from vernal.core.dispatch import stand_in

__all__ = [
    "associative_scan",
    "checkpoint",
    "cond",
    "eval_shape",
    "fori_loop",
    "grad",
    "jit",
    "map",
    "scan",
    "switch",
    "value_and_grad",
    "vmap",
    "while_loop",
]

scan = stand_in("lax.scan", jax.lax.scan)
cond = stand_in("lax.cond", jax.lax.cond)
switch = stand_in("lax.switch", jax.lax.switch)
while_loop = stand_in("lax.while_loop", jax.lax.while_loop)
fori_loop = stand_in("lax.fori_loop", jax.lax.fori_loop)
map = stand_in("lax.map", jax.lax.map)
associative_scan = stand_in("lax.associative_scan", jax.lax.associative_scan)
jit = stand_in("jit", jax.jit)
vmap = stand_in("vmap", jax.vmap)
grad = stand_in("grad", jax.grad)
value_and_grad = stand_in("value_and_grad", jax.value_and_grad)
checkpoint = stand_in("checkpoint", jax.checkpoint)
eval_shape = stand_in("eval_shape", jax.eval_shape)


def __dir__() -> list[str]:
    return __all__
