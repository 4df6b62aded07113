"""The models in the files of `version_1/`, beside those of `test_version_1.py`.

`python -m tests.checkpoint.released`, with release 0.1.0 on the path, wrote them. It leaves a file
that exists as it is. So a case here never changes, and new cases go in a new group.
"""

import math
import warnings
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from safetensors.numpy import save_file

import vernal as vn
from vernal import bijectors, constraints, nn
from vernal import distributions as dist

FOLDER = Path(__file__).with_name("version_1")
X = np.sin(np.arange(40.0) ** 2).reshape(20, 2)
Y = 10 + X[:, 0] ** 2 - X[:, 1]
FRAME = pd.DataFrame(X, columns=["age", "dose"])
ADAM = optax.adam(0.01)
TRIL = [[1.0, 0.0], [0.5, 2.0]]

NEED_NO_OPTIONS = """Bernoulli Beta Cauchy Chi2 Delta Exponential Gamma Geometric Gumbel HalfCauchy
    HalfNormal InverseGamma Laplace LogNormal Logistic NegativeBinomial Normal Poisson StudentT
    TruncatedNormal Uniform Weibull""".split()  # noqa: SIM905


def heads():
    count, pair = {"total_count": 5}, {"event_size": 2}
    options = {name: {} for name in NEED_NO_OPTIONS} | {
        "BetaBinomial": {"fixed": count},
        "Binomial": {"fixed": count},
        "Categorical": {"num_classes": 3},
        "Dirichlet": {"event_size": 3},
        "LowRankMultivariateNormal": pair,
        "Multinomial": {"fixed": count, "event_size": 3},
        "MultivariateNormal": pair,
        "Bernoulli by probs": {"constraints": {"probs": constraints.interval(0.1, 0.9)}},
        "Categorical vector": {"num_classes": 3, "event_size": 2},
        "MultivariateNormal by covariance": pair
        | {"constraints": {"covariance_matrix": constraints.positive_definite}},
        "MultivariateNormal fixed": pair | {"fixed": {"scale_tril": TRIL}, "components": 2},
        "Normal vector": pair | {"fixed": {"scale": [1.0, 2.0]}},
        "Normal bounded": {"constraints": {"scale": constraints.greater_than(jnp.asarray(0.5))}},
        "Normal mixture": pair | {"components": 3},
        "StudentT fixed": {"fixed": {"df": 4.0}},
        "TruncatedNormal fixed": {"fixed": {"low": 0.0, "high": math.inf}},
    }
    key = jax.random.key(0)
    return {
        name: nn.Head(getattr(dist, name.split()[0]), 2, key=key, **given)
        for name, given in options.items()
    }


def learnable_families():
    starts = [
        dist.Normal([0.0, 1.0], 2.0),
        dist.Gamma(2.0, 3.0),
        dist.Uniform(2.0, 3.0),
        dist.TruncatedNormal(0.0, 1.0, -2.0, 3.0),
        dist.Poisson(3.0),
        dist.Bernoulli(logits=0.5),
        dist.Geometric(probs=0.25),
        dist.Categorical(probs=[0.25, 0.75]),
        dist.Dirichlet([1.0, 2.0]),
        dist.MultivariateNormal([0.0, 1.0], scale_tril=TRIL),
        dist.LowRankMultivariateNormal([0.0, 1.0], [[1.0], [2.0]], [3.0, 4.0]),
    ]
    return {type(start).__name__: nn.Learnable(start) for start in starts} | {
        "fixed": nn.Learnable(dist.Binomial(5, probs=0.25), fixed={"total_count": 5}),
        "bounded": nn.Learnable(dist.StudentT(4.0), constraints={"df": constraints.interval(2, 9)}),
    }


def learnable_compounds():
    normal, coin = dist.Normal([0.0, 1.0], 2.0), dist.Categorical(logits=[0.0, 1.0])
    listed = dist.Mixture(coin, [dist.Normal(0.0, 1.0), dist.Cauchy(2.0, 3.0)])
    steps = bijectors.Chain([bijectors.Exp(), bijectors.Affine(1.0, 0.5)])
    starts = [
        normal.to_event(1),
        dist.Mixture(coin, normal),
        dist.Transformed(dist.Normal(0.0, 1.0), steps),
        dist.ZeroInflated(dist.Poisson(3.0), 0.25),
        dist.Censored(normal, -1.0, 1.0),
        dist.HiddenMarkov(coin, dist.Categorical(logits=np.eye(2)), normal, 3),
    ]
    return {type(start).__name__: nn.Learnable(start) for start in starts} | {
        "listed": nn.Learnable(listed),
        "fixed part": nn.Learnable(listed, fixed={"components[0]": dist.Normal(1.0, 2.0)}),
        "fixed inside": nn.Learnable(dist.Mixture(coin, normal), fixed={"scale": 0.5}),
        "gate_logits": nn.Learnable(dist.ZeroInflated(dist.Exponential(2.0), gate_logits=0.5)),
    }


def learnable_bijectors():
    affine = bijectors.Affine(1.0, 2.0)
    starts = [
        affine,
        bijectors.TriangularAffine([1.0, 2.0, 3.0], np.tri(3)),
        bijectors.Exp(),
        bijectors.Sigmoid(),
        bijectors.Softplus(),
        bijectors.Tanh(),
        bijectors.StickBreaking(),
        bijectors.Inverse(affine),
        bijectors.Chain([bijectors.StickBreaking(), affine]),
    ]
    names = "real positive unit_interval real_vector simplex lower_cholesky positive_definite"
    onto = {name: getattr(constraints, name) for name in names.split()} | {
        "interval": constraints.interval(2.0, 6.0),
        "greater_than": constraints.greater_than(2.0),
        "less_than": constraints.less_than(2.0),
        "positive vector": dist.Gamma(np.ones(3), 1.0).to_event(1).support,
    }
    return {type(start).__name__: nn.Learnable(start) for start in starts} | {
        f"onto {name}": nn.Learnable(bijectors.biject_to(domain)) for name, domain in onto.items()
    }


def regressors():
    positive = "Exponential Gamma HalfCauchy HalfNormal InverseGamma LogNormal Weibull"
    vector = np.stack([Y, -100 * Y], 1)
    targets = dict.fromkeys(positive.split(), 20 * Y)
    targets |= dict.fromkeys(["Geometric", "NegativeBinomial", "Poisson"], np.round(Y))
    targets |= dict.fromkeys(["Normal", "MultivariateNormal", "LowRankMultivariateNormal"], vector)
    targets |= {"Uniform": Y, "Chi2": Y, "Dirichlet": abs(X) + 0.1, "Gamma mixture": abs(vector)}
    options = {"key": jax.random.key(0), "width": 2, "depth": 1, "bins": 2}
    return {
        name: nn.Regressor(
            X, y, family=getattr(dist, family), components=2 if is_mixture else None, **options
        )
        for name, y in targets.items()
        for family, *is_mixture in [name.split()]
    }


class Shear(bijectors.Bijector):
    """A user's bijector, with a layer and a table in ordinary fields."""

    layer: eqx.nn.Linear
    table: jax.Array
    domain = codomain = constraints.real_vector

    def __init__(self, seed):
        self.layer, self.table = eqx.nn.Linear(1, 1, key=jax.random.key(seed)), jnp.ones(2) * seed

    def _shift(self, x):
        first = jnp.vectorize(self.layer, signature="(n)->(n)")(x[..., :1])
        return jnp.array([0.0, 1.0]) * self.table * first

    def _forward(self, x):
        return x + self._shift(x)

    def _inverse(self, y):
        return y - self._shift(y)

    def _forward_log_det(self, x):
        return jnp.zeros(x.shape[:-1])


class Tilted(dist.Distribution):
    """A user's family, with a layer beside a parameter."""

    layer: eqx.nn.Linear
    scale: jax.Array = dist.parameter(constraints.positive)
    support = constraints.real

    def _log_prob(self, x):
        return dist.Normal(self.layer(jnp.ones(2))[0], self.scale).log_prob(x)

    def _sample(self, key, shape):
        return dist.Normal(self.layer(jnp.ones(2))[0], self.scale).sample(key, shape)


class Fixed(vn.Module):
    distribution: dist.Distribution = vn.frozen_field()

    def __call__(self, x):
        return self.distribution


def holding_networks(seed=1):
    base, chain = dist.Normal(jnp.zeros(2), 1.0), bijectors.Chain([Shear(seed), Shear(seed + 1)])
    tilted = Tilted(eqx.nn.Linear(2, 1, key=jax.random.key(seed)), 2.0)
    return {
        "flow": nn.Learnable(dist.Transformed(base, Shear(seed))),
        "chain": nn.Learnable(dist.Transformed(base, chain)),
        "family": nn.Learnable(tilted),
        "wrapped family": nn.Learnable(dist.Transformed(tilted, bijectors.Exp())),
        "batch": Fixed(dist.Transformed(dist.Normal(jnp.zeros((3, 2)), 1.0), Shear(seed))),
    }


def fit_flow(folder, steps=4):
    options = {"optimizer": ADAM, "validation": 0.2, "progress": False, "checkpoint": folder}
    return vn.fit(holding_networks()["chain"], X, key=jax.random.key(1), steps=steps, **options)


GROUPS = [heads, learnable_families, learnable_compounds, learnable_bijectors, regressors]


@vn.filter_jit
def outputs(models, points):
    """The log-density at each model's points, or a bijector's values and log-determinants."""
    found = {}
    for name, model in models.items():
        made = model(jnp.asarray(X[3]))
        if isinstance(made, dist.Distribution):
            found[name] = made.log_prob(points[name])
        else:
            found[name] = jnp.append(*made.forward_and_log_det(points[name]))
    return found


class Line(vn.Module):
    """A user's own module, which has no field for the names of its columns."""

    weight: jax.Array

    def __call__(self, x, *, key=None):
        return dist.Normal(self.weight @ x, 1.0)


def on_frames():
    """Models that know their columns from being made, and two that will from being trained."""
    key, small = jax.random.key(0), {"width": 2, "depth": 1, "bins": 2}
    return {
        "regressor": nn.Regressor(FRAME, Y, key=key, **small),
        "classifier": nn.Classifier(FRAME, 3, key=key, **small),
        "regressors": vn.Ensemble(lambda k: nn.Regressor(FRAME, Y, key=k, **small), 2, key=key),
        "classifiers": vn.Ensemble(lambda k: nn.Classifier(FRAME, 3, key=k, **small), 2, key=key),
        "trained module": Line(jnp.zeros(2)),
        "trained regressor": nn.Regressor(X, Y, key=key, **small),
    }


def fit_on_frame(model, folder, steps=4):
    options = {"optimizer": ADAM, "validation": None, "progress": False, "checkpoint": folder}
    return vn.fit(model, (FRAME, Y), key=jax.random.key(1), steps=steps, **options)


# An outlier, a rare flag, and timestamps that float32 rounds.
WILD_X = np.column_stack([[*X[1:, 0], 99999], np.arange(20) == 3, 1.7e9 + 20 * np.arange(20)])
WILD_Y = np.where(np.arange(20) == 5, 99999, Y)


def on_wild_data():
    small = {"width": 2, "depth": 1, "bins": 2}
    with warnings.catch_warnings(action="ignore"):  # Release 0.1.0 warns of the timestamps.
        return vn.Ensemble(
            lambda k: nn.Regressor(WILD_X, WILD_Y, key=k, **small), 2, key=jax.random.key(0)
        )


def fit_on_wild_data(folder, steps=4):
    options = {"optimizer": ADAM, "steps": steps, "progress": False, "checkpoint": folder}
    return vn.fit(on_wild_data(), (WILD_X, WILD_Y), key=jax.random.key(1), **options)


def _as_if_trained(models):
    params, *rest = vn.partition(models)
    wave = jax.tree.map(lambda a: 0.3 * np.cos(np.arange(a.size)).reshape(a.shape), params)
    return vn.combine(eqx.apply_updates(params, wave), *rest)


def _points(model):
    made = model(jnp.asarray(X[3]))
    if isinstance(made, dist.Distribution):
        return made.sample(jax.random.key(2), (3,))
    return jnp.array([-0.5, 0.25, 1.0])


def _write_missing():
    for group in [*GROUPS, holding_networks]:
        if not (path := FOLDER / f"{group.__name__}.safetensors").exists():
            models = _as_if_trained(group())
            points = {name: _points(model) for name, model in models.items()}
            arrays = {f"{name}: points": array for name, array in points.items()}
            arrays |= {f"{name}: output": a for name, a in outputs(models, points).items()}
            assert all(np.isfinite(array).all() for array in arrays.values())
            vn.save(path, models)
            save_file(jax.device_get(arrays), path.with_suffix(".outputs.safetensors"))
    if not (path := FOLDER / "flow_train_state.safetensors").exists():
        vn.save(path, fit_flow(FOLDER / "run_of_flow").train_state)
    if not (path := FOLDER / "on_frames.safetensors").exists():
        models = _as_if_trained(on_frames())
        models["trained module"] = fit_on_frame(Line(jnp.zeros(2)), FOLDER / "run_on_frame").model
        models["trained regressor"] = fit_on_frame(models["trained regressor"], None).model
        vn.save(path, models)
    if not (path := FOLDER / "on_wild_data.safetensors").exists():
        model = fit_on_wild_data(FOLDER / "run_on_wild_data").model
        vn.save(path, {"model": model, "mean": np.asarray(vn.predict(model, WILD_X).mean())})


if __name__ == "__main__":
    _write_missing()
