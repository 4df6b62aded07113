"""Four tables whose targets need a family of their own, and the linear model that matches each.

A linear model has a linear predictor for the location, and constants for its other parameters. All
are fitted by maximum likelihood, on one-hot columns and standardised, imputed numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import vernal as vn
from vernal import distributions as dist

GRADES = 11


def counts(table):
    others = ["nvisits", "ovisits", "novisits", "emergency", "hospital"]
    return table.drop(columns=["visits", *others]), table["visits"].to_numpy()


def claims(table):
    table = table[table["duration"] > 0]
    return table.drop(columns=["antskad", "skadkost"]), table["skadkost"].to_numpy()


def survival(table):
    table = table[table["futime"] > 0]  # A death on the first day has no density.
    years = table["futime"].to_numpy() / 365.25
    y = vn.data.Between(years, np.where(table["death"] == 1, years, np.inf))
    return table.drop(columns=["futime", "death", "chapter"]), y


def grades(table):
    table = table.dropna(subset="vocab")
    return table.drop(columns="vocab"), table["vocab"].to_numpy()


def negative_binomial(predictor, constants, x):
    return dist.NegativeBinomial(jnp.exp(constants[0]), logits=predictor)


def tweedie(predictor, constants, x):
    """The usual model of a pure premium: the dispersion of a rate falls with the exposure."""
    years, power = x["duration"].to_numpy(), 1 + jax.nn.sigmoid(constants[0])
    return dist.Tweedie(
        years * jnp.exp(predictor), years ** (1 - power) * jnp.exp(constants[1]), power
    )


def weibull(predictor, constants, x):
    return dist.Weibull(jnp.exp(predictor), jnp.exp(constants[0]))


def ordered_logit(predictor, constants, x):
    return dist.OrderedLogistic(predictor, jnp.exp(constants).cumsum())


class Task(NamedTuple):
    read: Callable
    options: dict  # Of the estimator.
    linear: Callable
    start: list  # The intercept and the constants that the linear model starts from.
    categorical: tuple = ()


TASKS = {
    "NMES1988": Task(counts, {"family": dist.NegativeBinomial}, negative_binomial, [1, 0]),
    "dataOhlsson": Task(
        claims,
        {"family": dist.Tweedie, "exposure": "duration"},
        tweedie,
        [5, 0, 7],
        ("zon", "mcklass"),
    ),
    "flchain": Task(survival, {"family": dist.Weibull}, weibull, [3, 0]),
    "GSSvocab": Task(
        grades,
        {"family": dist.OrderedLogistic(0.0, np.linspace(-4, 4, GRADES - 1))},
        ordered_logit,
        [5] + [0] * (GRADES - 1),
    ),
}


def read(folder, name):
    return TASKS[name].read(pd.read_csv(folder / f"{name}.csv").drop(columns="rownames"))


def estimator(task, x, y, seed):
    options = {"categorical": task.categorical, "random_state": seed, **task.options}
    return vn.estimators.EnsembleRegressor(**options).fit(x, y).predict_distribution


def linear_model(task, x, y, seed):
    def inputs(x):
        x = x.drop(columns=task.options.get("exposure", []))
        return x.astype(dict.fromkeys(task.categorical, str))

    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(inputs(x))

    def predict(weights, x):
        columns, own = encoder.transform(inputs(x)), len(task.start)
        return task.linear(weights[0] + columns @ weights[own:], weights[1:own], x)

    with jax.enable_x64():
        loss = jax.jit(jax.value_and_grad(lambda weights: vn.metrics.nll(predict(weights, x), y)))
        start = np.concatenate([task.start, np.zeros(len(encoder.get_feature_names_out()))])
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-10).x
    return lambda x: predict(jnp.asarray(best), x)


CONTENDERS = {"Vernal": estimator, "Linear model": linear_model}
