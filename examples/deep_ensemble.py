"""Predict how far diabetes progresses in a year, with error bars, from ten measurements."""

import jax
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

PLOT = "deep_ensemble.png"


def main(patience=200):
    x, y = load_diabetes(return_X_y=True)
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.25, random_state=0)
    init_key, fit_key = jax.random.split(jax.random.key(0))

    ensemble = vn.Ensemble(lambda key: nn.Regressor(x, y, key=key), 5, key=init_key)
    run = vn.fit(ensemble, (x, y), key=fit_key, patience=patience)
    prediction = vn.predict(run.model, x_test)  # A mixture of five Student-t's for each patient.

    # Each member trained alone, so their average score is what to expect of a single network.
    alone = [scores(prediction.components[:, i], y_test) for i in range(5)]
    table = {
        "ensemble of 5": scores(prediction, y_test),
        "single network": np.mean(alone, axis=0),
        "linear baseline": scores(least_squares(x, y, x_test), y_test),
    }
    print(f"\n{len(y_test)} test patients   NLL   RMSE  90% coverage")
    for name, (nll, rmse, coverage) in table.items():
        print(f"{name:<17} {nll:5.3f} {rmse:6.1f} {coverage:13.0%}")

    plot(prediction, y_test, run)
    print(f"\nSaved {PLOT}")


def least_squares(x, y, x_test):
    """Linear regression's exact prediction: noise, plus the uncertainty of the coefficients."""
    x, x_test = (np.column_stack([np.ones(len(rows)), rows]) for rows in (x, x_test))
    inverse = np.linalg.pinv(x)
    weights, df = inverse @ y, len(y) - x.shape[1]
    noise = np.sum((y - x @ weights) ** 2) / df
    leverage = np.sum((x_test @ inverse) ** 2, axis=1)
    return dist.StudentT(df, x_test @ weights, np.sqrt(noise * (1 + leverage)))


def scores(prediction, y):
    return [score(prediction, y) for score in (metrics.nll, metrics.rmse, metrics.coverage)]


def plot(prediction, y, run):
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    vn.plot.bands(prediction, y, ax=left)
    left.set(title="The ensemble's predictions", ylabel="progression after a year")
    vn.plot.training_curves(run, ax=right)
    right.set(title="Each member keeps its best step", ylabel="NLL")
    figure.savefig(PLOT, dpi=130)
    plt.close(figure)


if __name__ == "__main__":
    main()
