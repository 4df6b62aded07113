"""Invert a function that takes each value up to three times, with mixture-density networks."""

import jax
import matplotlib.pyplot as plt
import numpy as np

import vernal as vn
from vernal import distributions as dist
from vernal import nn


def effect_of(cause):
    """The problem of Bishop, "Mixture Density Networks" (1994)."""
    return cause + 0.3 * np.sin(2 * np.pi * cause)


def main(steps=3000):
    rng = np.random.default_rng(0)
    cause = rng.uniform(0, 1, 2000)
    effect = effect_of(cause) + rng.normal(0, 0.03, 2000)
    init_key, fit_key = jax.random.split(jax.random.key(0))

    def make_member(key):
        return nn.Regressor(effect, cause, family=dist.Normal, components=4, bins=0, key=key)

    run = vn.fit(
        vn.Ensemble(make_member, 5, key=init_key), (effect, cause), key=fit_key, steps=steps
    )

    # A mixture of five mixtures for each effect, and its density at each cause.
    grid = np.linspace(0, 1, 201)
    density = np.asarray(vn.predict(run.model, grid).prob(grid[:, None]))

    middle = density[:, 100]
    is_peak = (middle > np.roll(middle, 1)) & (middle > np.roll(middle, -1)) & (middle > 1)
    print(f"The likely causes of an effect of 0.5: {grid[is_peak]}")
    plot(grid, density, effect, cause)
    return grid[is_peak]


def plot(grid, density, effect, cause):
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.5), layout="constrained", sharey=True)
    left.plot(effect, cause, "k.", markersize=2)
    left.set(title="Data", xlabel="effect", ylabel="cause", xlim=(0, 1), ylim=(0, 1))
    figure.colorbar(right.pcolormesh(grid, grid, density, cmap="Blues", vmax=10), extend="max")
    right.set(title="Predicted density of the cause", xlabel="effect")
    figure.savefig("mixture_density.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
