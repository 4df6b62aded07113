"""Infer how an epidemic spreads from a simulator alone, with an ensemble of flows."""

import jax
import matplotlib.pyplot as plt
import numpy as np

import vernal as vn
from vernal import constraints, nn

# A uniform prior for the infections that a case causes in a day, and for the days that it lasts.
LOW, HIGH = np.array([0.2, 2.0]), np.array([1.0, 10.0])
PEOPLE, WEEKS, REPORTED = 2000, 8, 0.3
TRUTH = np.array([0.45, 5.0])


def simulate(parameters, rng):
    """The reported cases of each week, in a stochastic SIR model. Its likelihood has no formula."""
    rate, days = parameters.T
    ill, cases = np.full(len(rate), 10), []
    healthy = PEOPLE - ill
    for _ in range(7 * WEEKS):
        cases.append(rng.binomial(healthy, -np.expm1(-rate * ill / PEOPLE)))
        healthy, ill = healthy - cases[-1], ill + cases[-1] - rng.binomial(ill, 1 / days)
    return rng.binomial(np.reshape(cases, (WEEKS, 7, -1)).sum(1).T, REPORTED)


def main(steps=3000, members=3):
    rng = np.random.default_rng(0)
    parameters = rng.uniform(LOW, HIGH, (10_000, 2))
    cases = simulate(parameters, rng)
    init_key, fit_key, draw_key = jax.random.split(jax.random.key(0), 3)

    def make_member(key):
        return nn.Flow(parameters, x=cases, support=constraints.interval(LOW, HIGH), key=key)

    flows = vn.Ensemble(make_member, members, key=init_key)
    model = vn.fit(flows, (cases, parameters), key=fit_key, steps=steps).model

    # One training run serves any observation, so new simulations can test its intervals.
    truths = rng.uniform(LOW, HIGH, (300, 2))
    draws = vn.predict(model, simulate(truths, rng)).sample(draw_key, 200)
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    coverage = ((low < truths) & (truths < high)).mean(0)
    print(f"90% intervals cover {coverage[0]:.0%} of the rates and {coverage[1]:.0%} of the days.")

    observed = simulate(TRUTH[None], rng)
    draws = np.asarray(vn.predict(model, observed)[0].sample(draw_key, 1000))
    print(f"The truth is {TRUTH}, and the posterior mean {draws.mean(0).round(2)}.")
    plot(draws, observed[0], simulate(draws[:60], rng))
    return draws, coverage


def plot(draws, observed, replicas):
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.5), layout="constrained")
    left.plot(*draws.T, ".", markersize=3, alpha=0.4, label="posterior draws")
    left.plot(*TRUTH, "k+", markersize=12, label="truth")
    left.set(xlabel="infections by a case in a day", ylabel="days that a case lasts")
    left.set(
        xlim=(LOW[0], HIGH[0]), ylim=(LOW[1], HIGH[1]), title="The posterior, in the prior's box"
    )
    left.legend()
    weeks = np.arange(1, WEEKS + 1)
    right.plot(weeks, replicas.T, color="C0", alpha=0.2)
    right.plot(weeks, observed, "ko", label="observed")
    right.set(xlabel="week", ylabel="reported cases", title="Simulations from the posterior")
    right.legend()
    figure.savefig("simulation_based_inference.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
