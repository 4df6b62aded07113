"""A convolutional variational autoencoder of digits, with an annealed KL and logged terms."""

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

LATENT, CHANNELS = 6, 16


class VAE(vn.Module):
    encoder: nn.Sequential
    decoder: nn.Sequential

    def __init__(self, *, key):
        keys, features = jax.random.split(key, 5), CHANNELS * 4 * 4
        self.encoder = nn.Sequential(
            [
                eqx.nn.Conv2d(1, CHANNELS, 4, stride=2, padding=1, key=keys[0]),
                jax.nn.gelu,
                jnp.ravel,
                nn.Head(dist.Normal, features, event_size=LATENT, key=keys[1]),
            ]
        )
        self.decoder = nn.Sequential(
            [
                eqx.nn.Linear(LATENT, features, key=keys[2]),
                jax.nn.gelu,
                lambda hidden: hidden.reshape(CHANNELS, 4, 4),
                eqx.nn.ConvTranspose2d(CHANNELS, 1, 4, stride=2, padding=1, key=keys[3]),
                lambda logits: dist.Bernoulli(logits=logits).to_event(),
            ]
        )

    def __call__(self, image, *, key):
        posterior = self.encoder(image)
        return posterior, self.decoder(posterior.sample(key))


PRIOR = dist.Normal(jnp.zeros(LATENT), 1.0).to_event()


def negative_elbo(model, images, key, kl_weight=1.0):
    (posterior, likelihood), model = vn.apply(model, images, key)
    reconstruction = -likelihood.log_prob(images).mean()
    kl = dist.kl_divergence(posterior, PRIOR).mean()
    return reconstruction + kl_weight * kl, model, {"reconstruction": reconstruction, "kl": kl}


def main(steps=3000):
    def annealed(model, images, key, *, step):  # Declaring `step` is what asks for it.
        return negative_elbo(model, images, key, jnp.minimum(3 * step / steps, 1))

    images = (load_digits().images[:, None] > 7).astype(np.float32)
    train, test = np.split(np.random.default_rng(0).permutation(images), [1500])
    init_key, fit_key, key = jax.random.split(jax.random.key(0), 3)
    run = vn.fit(
        VAE(key=init_key),
        train,
        key=fit_key,
        objective=annealed,
        validation_objective=negative_elbo,
        steps=steps,
    )

    bound, _, terms = vn.filter_jit(negative_elbo)(run.model, test, key)
    pixels = dist.Bernoulli(probs=(train.sum(0) + 1) / (len(train) + 2)).to_event()
    baseline = metrics.nll(pixels, test)
    print(f"Test NLL: at most {bound:.1f} nats, of which {terms['kl']:.1f} is KL.")
    print(f"With independent pixels it is {baseline:.1f}.")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    vn.plot.training_curves(run, ax=left)
    draws = vn.predict(run.model.decoder, PRIOR.sample(key, 36)).mean()
    tiles = np.pad(draws.reshape(6, 6, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)])
    right.imshow(np.block([list(row) for row in tiles]), cmap="gray_r")
    right.set(title="Decoded draws from the prior", xticks=[], yticks=[])
    figure.savefig("vae.png")
    return run, bound, baseline


if __name__ == "__main__":
    main()
