"""Predict a car's fuel economy, with error bars, from a table with dates, text and missing values.

The cars are those of Donoho and Ramos (1982), as the vega-datasets package ships them.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from vega_datasets import local_data

import vernal as vn
from vernal import distributions as dist
from vernal import metrics
from vernal.estimators import EnsembleRegressor

PLOT = "deep_ensemble.png"


def main(steps=None):
    cars = pd.read_json(local_data.cars.filepath)
    cars = cars.dropna(subset="Miles_per_Gallon")
    cars["Maker"] = cars.pop("Name").str.split().str[0]
    y = cars.pop("Miles_per_Gallon").to_numpy()
    x, x_test, y, y_test = train_test_split(cars, y, test_size=0.25, random_state=0)

    model = EnsembleRegressor(steps=steps, random_state=0, progress=True).fit(x, y)
    print(f"\n{model.schema_}")
    prediction = model.predict_distribution(x_test)  # For each car, a mixture of five networks.

    # Each member trained alone, so their average score is what to expect of a single network.
    alone = [scores(prediction.components[:, i], y_test) for i in range(5)]
    linear = least_squares(as_numbers(x, like=x), y, as_numbers(x_test, like=x))
    table = {
        "ensemble of 5": scores(prediction, y_test),
        "single network": np.mean(alone, axis=0),
        "linear baseline": scores(linear, y_test),
    }
    print(f"\n{len(y_test)} test cars        NLL   RMSE  90% coverage")
    for name, (nll, rmse, coverage) in table.items():
        print(f"{name:<17} {nll:5.3f} {rmse:6.2f} {coverage:13.0%}")

    plot(prediction, y_test, model.history_)
    print(f"\nSaved {PLOT}")


def as_numbers(cars, like):
    """What a linear model needs done by hand: imputation, a number for the date, and dummies."""
    numbers = cars.select_dtypes("number").fillna(like.median(numeric_only=True))
    origins = [cars["Origin"] == origin for origin in ("Europe", "Japan")]
    return np.column_stack([numbers, pd.to_datetime(cars["Year"]).dt.year, *origins])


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


def plot(prediction, y, history):
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    vn.plot.bands(prediction, y, ax=left)
    left.set(title="The ensemble's predictions", ylabel="miles per gallon")
    vn.plot.training_curves(history, ax=right)
    right.set(title="Each member keeps its best step", ylabel="NLL")
    figure.savefig(PLOT, dpi=130)
    plt.close(figure)


if __name__ == "__main__":
    main()
