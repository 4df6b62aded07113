"""Sample the posterior of a hidden Markov model with BlackJAX's NUTS."""

import blackjax
import blackjax.util
import jax
import jax.numpy as jnp
import numpy as np

from vernal import bijectors
from vernal import distributions as dist

TRUE = {
    "transition": jnp.array([[0.9, 0.1], [0.25, 0.75]]),
    "loc": jnp.array([-1.0, 2.0]),
    "scale": jnp.array(0.8),
}
PRIORS = {
    "transition": dist.Dirichlet(jnp.ones((2, 2))),  # One for each row.
    "loc": dist.Normal([-2.0, 2.0], 2.0),
    "scale": dist.HalfNormal(2.0),
}
# NUTS moves through all real numbers, and these map them onto each prior's support.
MAPS = {name: bijectors.biject_to(prior.support) for name, prior in PRIORS.items()}


def model(transition, loc, scale, length):
    initial = dist.Categorical(probs=[0.5, 0.5])
    moves = dist.Categorical(probs=transition)
    return dist.HiddenMarkov(initial, moves, dist.Normal(loc, scale), length)


def main(length=500, draws=500):
    data_key, warmup_key, chain_key = jax.random.split(jax.random.key(0), 3)
    observed = model(**TRUE, length=length).sample(data_key)

    def log_posterior(free):
        values, log_prior = {}, 0.0
        for name, prior in PRIORS.items():
            values[name], log_det = MAPS[name].forward_and_log_det(free[name])
            log_prior += prior.log_prob(values[name]).sum() + log_det.sum()
        return log_prior + model(**values, length=length).log_prob(observed)

    start = {name: MAPS[name].inverse(prior.mean()) for name, prior in PRIORS.items()}
    warmup = blackjax.window_adaptation(blackjax.nuts, log_posterior)
    # BlackJAX's annotations leave out the number of steps and the result.
    (state, tuned), _ = warmup.run(warmup_key, start, draws)  # pyright: ignore
    nuts = blackjax.nuts(log_posterior, **tuned)
    _, (chain, _) = blackjax.util.run_inference_algorithm(chain_key, nuts, draws, state)
    posterior = {name: np.asarray(MAPS[name].forward(chain.position[name])) for name in PRIORS}

    print(f"{'':<16}  true   posterior")
    for name, values in posterior.items():
        for index in np.ndindex(values.shape[1:]):
            label, own = f"{name}{list(index) or ''}", values[:, *index]
            print(f"{label:<16} {TRUE[name][index]:5.2f}  {own.mean():5.2f} ± {own.std():.2f}")
    return posterior


if __name__ == "__main__":
    main()
