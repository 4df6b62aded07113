"""Sample a network's posterior from a trained ensemble, and see it widen in a gap of the data."""

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import vernal as vn
from vernal import distributions as dist
from vernal import nn

NOISE = 0.1


class Curve(vn.Module):
    mean: eqx.nn.MLP
    noise: nn.Learnable

    def __init__(self, key):
        self.mean = eqx.nn.MLP("scalar", "scalar", 16, 2, jnp.tanh, key=key)
        self.noise = nn.Learnable(dist.Normal(0.0, 0.3), fixed={"loc": 0.0})

    def __call__(self, x):
        return dist.Normal(self.mean(x), self.noise().scale)


def main(steps=2000):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-3, -1, 50), rng.uniform(1, 3, 50)])
    y = np.sin(2 * x) + rng.normal(0, NOISE, len(x))
    init_key, fit_key, chain_key = jax.random.split(jax.random.key(0), 3)

    ensemble = vn.Ensemble(Curve, 4, key=init_key)
    ensemble = vn.fit(ensemble, (x, y), key=fit_key, steps=steps).model
    posterior = vn.sample_posterior(ensemble, (x, y), key=chain_key, steps=2 * steps)

    grid = np.linspace(-3.5, 3.5, 141)
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
    widths = {}
    for ax, name, model in zip(axes, ("ensemble", "posterior"), (ensemble, posterior), strict=True):
        prediction = vn.predict(model, grid)
        low, high = prediction.interval(0.9)
        widths[name] = near, far = np.interp([2.0, 0.0], grid, high - low)
        print(f"The {name}'s 90% band is {near:.2f} wide at the data, and {far:.2f} in the gap.")
        vn.plot.bands(prediction, x=grid, ax=ax)
        ax.plot(x, y, "k.", markersize=3)
        ax.set(title=f"The {name}, of {len(model)} networks")
    axes[0].legend(loc="lower right", fontsize="small")
    axes[0].set_ylim(-2.2, 1.6)
    axes[1].get_legend().remove()
    figure.savefig("posterior_gap.png")
    plt.close(figure)
    return widths


if __name__ == "__main__":
    main()
