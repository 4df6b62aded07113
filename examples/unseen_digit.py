"""Classify digits. The members disagree about a digit that they were never shown."""

import jax
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import vernal as vn
from vernal import metrics, nn

UNSEEN = 9


def main(steps=3000):
    x, y = map(np.asarray, load_digits(return_X_y=True))
    is_test = np.arange(len(y)) % 4 == 0
    is_training = ~is_test & (y != UNSEEN)
    x, y, x_test, y_test = x[is_training], y[is_training], x[is_test], y[is_test]
    init_key, fit_key = jax.random.split(jax.random.key(0))

    ensemble = vn.Ensemble(lambda key: nn.Classifier(x, 9, bins=0, key=key), 5, key=init_key)
    run = vn.fit(ensemble, (x, y), key=fit_key, steps=steps)
    prediction = vn.predict(run.model, x_test)
    _, disagreement = metrics.decompose_entropy(prediction)

    is_seen = y_test != UNSEEN
    accuracy = metrics.accuracy(prediction[is_seen], y_test[is_seen])
    auc = roc_auc_score(~is_seen, disagreement)
    print(f"Accuracy on the digits 0 to 8: {accuracy:.1%}")
    print(f"Probability that a {UNSEEN} draws more disagreement than another digit: {auc:.1%}")
    plot(np.asarray(disagreement), y_test)
    return accuracy, auc


def plot(disagreement, digits):
    figure, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(digits))
    colors = np.where(digits == UNSEEN, "C3", "C0").tolist()
    ax.scatter(digits + jitter, disagreement, s=10, c=colors)
    ax.set(title=f"No {UNSEEN} was in the training data", xticks=range(10))
    ax.set(xlabel="digit", ylabel="mutual information, nats")
    figure.savefig("unseen_digit.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
