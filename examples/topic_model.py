"""Find the topics of documents, with a variational autoencoder whose latent is Dirichlet."""

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import vernal as vn
from vernal import distributions as dist
from vernal import nn

TOPICS, WORDS, LENGTH = 4, 20, 100


class TopicModel(vn.Module):
    encoder: nn.Sequential
    word_logits: jax.Array
    prior: dist.Dirichlet = vn.frozen_field()

    def __init__(self, key):
        linear_key, head_key, word_key = jax.random.split(key, 3)
        head = nn.Head(dist.Dirichlet, 64, event_size=TOPICS, key=head_key)
        linear = eqx.nn.Linear(WORDS, 64, key=linear_key)
        self.encoder = nn.Sequential([jnp.log1p, linear, jax.nn.gelu, head])
        self.word_logits = jax.random.normal(word_key, (TOPICS, WORDS))
        self.prior = dist.Dirichlet(jnp.full(TOPICS, 0.5))

    @property
    def topics(self):
        return jax.nn.softmax(self.word_logits)

    def __call__(self, counts, *, key):
        """An estimate of one document's evidence lower bound."""
        posterior = self.encoder(counts)
        shares = posterior.sample(key)  # Gradients flow through the draw.
        words = dist.Multinomial(LENGTH, probs=shares @ self.topics)
        return words.log_prob(counts) - dist.kl_divergence(posterior, self.prior)


def negative_elbo(model, counts, key):
    elbo, model = vn.apply(model, counts, key)
    return -elbo.mean(), model


def main(steps=3000):
    rng = np.random.default_rng(0)
    true = rng.dirichlet(np.full(WORDS, 0.3), TOPICS)
    documents = rng.multinomial(LENGTH, rng.dirichlet(np.full(TOPICS, 0.5), 2000) @ true)
    init_key, fit_key = jax.random.split(jax.random.key(0))

    run = vn.fit(TopicModel(init_key), documents, key=fit_key, objective=negative_elbo, steps=steps)

    found = np.asarray(run.model.topics)
    distances = np.abs(true[:, None] - found).sum(-1) / 2  # Topics come in any order.
    print(f"Total variation from each true topic to the nearest found: {distances.min(1).round(3)}")
    plot(true, found[distances.argmin(1)])
    return distances.min(1)


def plot(true, found):
    figure, axes = plt.subplots(2, figsize=(7, 3.5), layout="constrained", sharex=True)
    for ax, topics, title in zip(axes, (true, found), ("True", "Found"), strict=True):
        ax.imshow(topics, cmap="Blues", vmin=0, vmax=true.max(), aspect="auto")
        ax.set(title=title, ylabel="topic", yticks=range(TOPICS))
    axes[1].set(xlabel="word", xticks=range(WORDS))
    figure.savefig("topic_model.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
