"""One small use of each higher-order function, through `filter_*` and through JAX's signature."""

import jax
import jax.numpy as jnp
import numpy as np

import vernal as vn
from vernal import distributions as dist

XS = np.array([1.0, 2.0, 3.0], np.float32)
D = dist.Normal(XS, 1.0)


def widen(d):
    return d.replace(scale=d.scale + d.loc)


def add(a, b):
    return dist.Normal(a.loc + b.loc, b.scale)


def total(d):
    return (d.loc**2).sum()


# Name: the call, whose arguments have static leaves and compact distributions, and its result.
FILTERED = {
    "lax.scan": (
        lambda: vn.filter_scan(lambda c, x: ((widen(c[0]), c[1]), x), (D, "s"), XS)[0][0].scale,
        1 + 3 * XS,
    ),
    "lax.cond": (lambda: vn.filter_cond(False, lambda d: d, widen, D).scale, 1 + XS),
    "lax.switch": (lambda: vn.filter_switch(1, [lambda d: d, widen], D).scale, 1 + XS),
    "lax.while_loop": (
        lambda: vn.filter_while_loop(lambda d: d.scale.max() < 5, widen, D).scale,
        1 + 2 * XS,
    ),
    "lax.fori_loop": (
        lambda: vn.filter_fori_loop(0, 2, lambda i, d: widen(d), D).scale,
        1 + 2 * XS,
    ),
    "lax.map": (lambda: vn.filter_map(widen, D).scale, 1 + XS),
    "lax.associative_scan": (lambda: vn.filter_associative_scan(add, D).loc, XS.cumsum()),
    "jit": (lambda: vn.filter_jit(lambda f, d: f(d))(widen, D).scale, 1 + XS),
    "vmap": (lambda: vn.filter_vmap(lambda f, d: f(d))(widen, D).scale, 1 + XS),
    "grad": (lambda: vn.filter_grad(lambda d, f: f(d))(D, total).loc, 2 * XS),
    "value_and_grad": (lambda: vn.filter_value_and_grad(total)(D)[1].loc, 2 * XS),
    "checkpoint": (lambda: vn.filter_checkpoint(lambda f, d: f(d))(widen, D).scale, 1 + XS),
    "eval_shape": (lambda: vn.filter_eval_shape(lambda f, d: f(d), widen, D).scale.shape, (3,)),
}

# Name: a call of such a function, with some arguments by keyword, and its result.
PLAIN = {
    "lax.scan": (lambda t: t(f=lambda c, x: (c + x, c), init=0, xs=XS, reverse=True)[1], [5, 3, 0]),
    "lax.cond": (lambda t: t(False, lambda x: x, lambda x: -x, XS), -XS),
    "lax.switch": (lambda t: t(7, [lambda x: x, lambda x: -x], XS), -XS),
    "lax.while_loop": (lambda t: t(lambda c: c < 9, body_fun=lambda c: 2 * c, init_val=1), 16),
    "lax.fori_loop": (lambda t: t(2, 5, lambda i, c: c * i, 1), 24),
    "lax.map": (lambda t: t(lambda x: x * x, XS, batch_size=2), XS**2),
    "lax.associative_scan": (
        lambda t: t(lambda a, b: a + b, XS[None], reverse=True, axis=1),
        [[6, 5, 3]],
    ),
    "jit": (lambda t: t(lambda x, n: x[:n], static_argnames="n")(XS, 2), XS[:2]),
    "vmap": (lambda t: t(lambda x, y: x * y, (0, None), 1)(XS, XS[:2]), XS[:2, None] * XS),
    "grad": (lambda t: t(lambda x, y: x * y, argnums=1)(2.0, 3.0), 2),
    "value_and_grad": (lambda t: t(lambda x: x**3)(2.0), (8, 12)),
    "checkpoint": (lambda t: t(lambda x: -x, prevent_cse=False)(XS), -XS),
    "eval_shape": (lambda t: t(jnp.outer, XS, XS[:2]).shape, (3, 2)),
}
NAMES = list(FILTERED)


def in_jax(name):
    """What JAX's attribute of this name holds now."""
    return getattr(jax.lax if name.startswith("lax.") else jax, name.removeprefix("lax."))


def in_vernal(name):
    return getattr(vn.lax, name.removeprefix("lax."))


def logging(name, log, label=None, inner=in_vernal):
    """A replacement that notes each call, and then calls the function that it replaces."""

    def replacement(*args, **kwargs):
        log.append(name if label is None else label)
        return inner(name)(*args, **kwargs)

    return replacement
