"""Inside `shard_map`, a loop's carry must vary between devices as its inputs do."""

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import PartitionSpec

import vernal as vn
from vernal import distributions as dist
from vernal.distributions import Categorical

KEY, PAIR = jax.random.key(0), jnp.array([0.25, 0.75])


def chain(start=PAIR, row=PAIR, loc=PAIR):
    moves = Categorical(probs=jnp.stack([row, row[::-1]]))
    return dist.HiddenMarkov(Categorical(probs=start), moves, dist.Normal(loc), 2)


def infer(d, x=PAIR):
    marginals = d.posterior_marginals(x).probs
    return d.log_prob(x), marginals, d.viterbi(x), d.covariance(), d.sample(KEY)


def quantiles(p=PAIR, level=PAIR):
    return dist.Gamma(p, 1.0).icdf(level), dist.Poisson(p).icdf(level)


def draws(p=PAIR, key=KEY):
    families = dist.Multinomial(9, probs=p), dist.TruncatedNormal(p, 1.0, 0.0), chain(row=p)
    return [d.sample(key) for d in (*families, dist.Beta(p, p), dist.Poisson(p))]


CALLS = {
    "sequences": lambda p: infer(chain(), p),
    "first states": lambda p: infer(chain(start=p)),
    "moves": lambda p: infer(chain(row=p)),
    "gradient": jax.grad(lambda p: chain(loc=p).log_prob(PAIR)),
    "levels": lambda p: quantiles(level=p),
    "parameters of quantiles": quantiles,
    "parameters of draws": draws,
    "keys": lambda p: draws(key=jax.random.fold_in(KEY, p.argmax())),
}


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("varying", CALLS)
def test_each_device_has_results_of_its_own(varying):
    call, split = CALLS[varying], PartitionSpec("data")
    sharded = jax.shard_map(
        lambda p: jax.tree.map(lambda result: result[None], call(p)),
        mesh=vn.make_mesh(data=2),
        in_specs=split,
        out_specs=split,
    )
    # The types are checked in tracing, so nothing need be compiled.
    found, expected = jax.eval_shape(sharded, jnp.ones(4)), jax.eval_shape(call, PAIR)
    shapes = [(2, *array.shape) for array in jax.tree.leaves(expected)]
    assert [array.shape for array in jax.tree.leaves(found)] == shapes
