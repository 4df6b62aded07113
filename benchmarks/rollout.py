"""The speed of `vn.rollout` and `vn.sample_posterior`, beside plain JAX and BlackJAX."""

import functools

import blackjax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from timing import elapsed, print_header, print_row, seconds

import vernal as vn
from vernal import distributions as dist

MEMBERS, WINDOW, STEPS, PATHS = 5, 24, 48, 500
WARMUP, DRAWS = 1200, 2000
KEY = jax.random.key(0)


class Net(vn.Module):
    body: eqx.nn.MLP

    def __init__(self, key):
        self.body = eqx.nn.MLP(WINDOW, 2, 64, 2, key=key)

    def loc_and_scale(self, window):
        loc, raw = self.body(window)
        return loc, jax.nn.softplus(raw)

    def __call__(self, window):
        return dist.Normal(*self.loc_and_scale(window))


def advance(window, draw):
    return jnp.append(window[1:], draw)


def our_paths(ensemble, starts):
    return vn.rollout(ensemble, starts, advance, steps=STEPS, paths=PATHS, key=KEY)


@eqx.filter_jit
def plain_paths(ensemble, starts):
    def path(member, start, key):
        def step(window, key):
            loc, scale = member.loc_and_scale(window)
            draw = loc + scale * jax.random.normal(key)
            return advance(window, draw), draw

        return jax.lax.scan(step, start, jax.random.split(key, STEPS))[1]

    each = jax.vmap(jax.vmap(path, (None, None, 0)), (None, 0, 0))
    keys = jax.random.split(KEY, (MEMBERS, len(starts), PATHS // MEMBERS))
    return eqx.filter_vmap(lambda member, keys: each(member, starts, keys))(ensemble.members, keys)


def our_posterior(ensemble, x):
    options = {"warmup": WARMUP, "steps": DRAWS, "progress": False}
    return vn.sample_posterior(ensemble, (x, x[:, -1] + x[:, 0] ** 2), key=KEY, **options)


@eqx.filter_jit
def plain_posterior(ensemble, x):
    """As many steps of the same sampler and tuning, of which only the last is kept."""

    def chain(member, key):
        params, static = eqx.partition(member, eqx.is_array)
        start, unravel = ravel_pytree(params)

        def log_density(flat):
            predicted = jax.vmap(eqx.combine(unravel(flat), static).loc_and_scale)(x)
            fit = jax.scipy.stats.norm.logpdf(x[:, -1] + x[:, 0] ** 2, *predicted)
            return fit.sum() - (flat**2).sum() / 2

        keys, kernel = jax.random.split(key, 3), blackjax.mcmc.mclmc.build_kernel()
        state = blackjax.mcmc.mclmc.init(start, log_density, keys[0])
        state, tuned, _ = blackjax.mclmc_find_L_and_step_size(
            kernel, WARMUP, state, keys[1], log_density, 0.2, 0.6, 0.0
        )
        sampler = blackjax.mclmc(log_density, **tuned._asdict())
        step = lambda state, key: (sampler.step(key, state)[0], None)  # noqa: E731
        return jax.lax.scan(step, state, jax.random.split(keys[2], DRAWS))[0].position

    return eqx.filter_vmap(chain)(ensemble.members, jax.random.split(KEY, MEMBERS))


def main():
    ensemble = vn.Ensemble(Net, MEMBERS, key=KEY)
    x = np.random.default_rng(0).normal(size=(300, WINDOW)).astype(np.float32)

    def call(function, rows):
        return jax.block_until_ready(function(ensemble, x[:rows]))

    def once(rows):
        return lambda function: elapsed(call, function, rows)

    def repeated(rows):
        return lambda f: np.median(seconds({f: functools.partial(call, f, rows)}, rounds=5)[f])

    paths, posteriors = (our_paths, plain_paths), (our_posterior, plain_posterior)
    jitted = eqx.filter_jit(our_paths), plain_paths
    print(f"JAX {jax.__version__}")
    print_header("Call", "Vernal, s", "By hand, s", "By hand / Vernal")
    for name, measure, functions in [
        ("`rollout` of 100 rows, first call", once(100), paths),
        ("Warm", repeated(100), paths),
        ("New row count", once(101), paths),
        ("Under `jit`", repeated(100), jitted),
        ("One row", repeated(1), paths),
        ("`sample_posterior` on 256 rows, first call", once(256), posteriors),
        ("Warm", once(256), posteriors),
        ("New row count", once(257), posteriors),
    ]:
        ours, theirs = map(measure, functions)
        print_row(name, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}")


if __name__ == "__main__":
    main()
