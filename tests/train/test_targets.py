import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest

import vernal as vn
from tests.support import regression_data
from vernal import distributions as dist
from vernal import nn
from vernal.objectives import nll
from vernal.train.targets import check_targets

X, Y = regression_data(8)
LABELS = np.arange(8) % 3
KEY = jax.random.key(0)


def never(*args, **kwargs):
    raise AssertionError("Training began.")


def fit(model, data, **options):
    optimizer = optax.GradientTransformation(lambda _: (), never)
    return vn.fit(model, data, key=KEY, optimizer=optimizer, progress=False, **options)


def own_nll(model, batch, key):
    prediction, model = vn.apply(model, batch[0], key)
    return -prediction.log_prob(batch[1]).mean(), model


def squared_error(model, batch, key):
    return jnp.mean((jax.vmap(model)(batch[0]) - batch[1]) ** 2), model


@pytest.fixture(scope="module", params=["single", "ensemble"])
def make(request):
    def ensemble(make_member):
        return vn.Ensemble(make_member, 2, key=KEY)

    return ensemble if request.param == "ensemble" else lambda make_member: make_member(KEY)


@pytest.fixture(scope="module")
def classifier(make):
    return make(lambda k: nn.Classifier(X, 3, key=k, width=4, depth=1))


@pytest.fixture(scope="module")
def regressor(make):
    return make(lambda k: nn.Regressor(X, Y, key=k, width=4, depth=1, components=2))


@pytest.mark.exhaustive_after(6)
@pytest.mark.parametrize("form", [list, np.array, jnp.array, pd.Series])
@pytest.mark.parametrize("label", [3, -1, 0.5])
def test_labels_out_of_range_are_refused(classifier, form, label):
    bad = form([0, 1, 2, 0, 1, label, 0, 1])
    with pytest.raises(ValueError, match=f"row 5 of data is {label}, which is out of range"):
        fit(classifier, (X, bad))
    with pytest.raises(ValueError, match=f"row 5 of validation is {label}"):
        fit(classifier, (X, LABELS), validation=(X, bad))


def test_any_objective_refuses_them_unless_it_gives_them_a_meaning(key):
    def ignoring_padding(model, batch, key):
        return own_nll(model, (batch[0], jnp.maximum(batch[1], 0)), key)

    model, data = nn.Head(dist.Categorical, 3, num_classes=3, key=key), (X, LABELS - 1)
    with pytest.raises(ValueError, match="row 0 of data is -1"):
        fit(model, data, objective=own_nll)
    assert callable(check_targets(model, ignoring_padding, data, "data"))


@pytest.mark.exhaustive_after(4)
@pytest.mark.parametrize("objective", [nll, own_nll])
@pytest.mark.parametrize("column", [Y[:, None], Y[:, None].tolist(), pd.DataFrame(Y)])
def test_a_column_of_targets_is_refused(regressor, objective, column):
    with pytest.raises(ValueError, match=r"\(8, 1\).*\(8,\).*\(8, 8\).*y\[:, 0\]"):
        fit(regressor, (X, column), objective=objective)


@pytest.mark.parametrize("objective", [squared_error, eqx.filter_jit(squared_error)])
@pytest.mark.parametrize(("size", "y", "fix"), [(1, Y, "None"), ("scalar", Y[:, None], "0")])
def test_a_squared_error_over_all_pairs_of_rows_is_refused(objective, size, y, fix):
    with pytest.raises(ValueError, match=rf"broadcasts them to \(8, 8\)\. Pass y\[:, {fix}\]"):
        fit(eqx.nn.Linear(3, size, key=KEY), (X, y), objective=objective)


def test_an_objective_may_reshape_for_itself_or_compare_rows_on_purpose():
    def reshaping(model, batch, key):
        return squared_error(model, (batch[0], batch[1][:, None]), key)

    def ranking(model, batch, key):
        errors = jax.vmap(model)(batch[0]) - batch[1]
        return jnp.mean((errors[:, None] - errors) ** 2), model

    for size, objective in ((1, reshaping), ("scalar", ranking)):
        assert callable(check_targets(eqx.nn.Linear(3, size, key=KEY), objective, (X, Y), "data"))


def test_a_pairwise_term_beside_targets_that_the_objective_reshapes_is_no_mistake():
    def contrastive(model, batch, key):
        outputs = jax.vmap(model)(batch[0])
        return ((outputs[:, 0] - batch[1]) ** 2).mean() + (outputs @ outputs.T).mean(), model

    assert callable(check_targets(eqx.nn.Linear(3, 1, key=KEY), contrastive, (X, Y), "data"))


@pytest.mark.exhaustive_after(3)
@pytest.mark.parametrize(
    ("family", "y", "value", "support", "remedy"),
    [
        (dist.Gamma, abs(Y) + 1, 0.0, "at least 0", "ZeroInflated"),
        (dist.Poisson, LABELS + 1, 2.5, "whole number", "Gamma"),
        (dist.Bernoulli, LABELS % 2, 0.3, "whole number .* at most 1", "Beta"),
        (dist.Beta, (LABELS + 1) / 4, 1.0, "at most 1", "Censored"),
        (dist.LogNormal, abs(Y), -1.0, "0", "StudentT"),
        (dist.Weibull, abs(Y) + 1, 0.0, "at least 0", "ZeroInflated"),
        (dist.Binomial(4, probs=0.5), LABELS, 5.0, "at most 4", "Poisson"),
        (dist.Censored(dist.Normal(0.0, 1.0), low=0.0), abs(Y), -1.0, "at least 0", "Normal"),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_a_target_outside_the_support_is_refused_with_a_family_that_fits(
    make, family, y, value, support, remedy
):
    y = np.where(np.arange(8) == 5, value, y).astype(np.float32)
    model = make(lambda k: nn.Regressor(X, y, family=family, width=4, depth=1, key=k))
    with pytest.raises(ValueError, match=f"row 5 of data is {value}.*support.*{support}.*{remedy}"):
        fit(model, (X, y))
    assert callable(check_targets(model, nll, (X, y, np.arange(8) != 5), "data"))


@pytest.mark.exhaustive
def test_an_edge_of_finite_density_and_a_bound_that_is_learned_are_left_to_training():
    y = np.r_[0, abs(Y[1:])].astype(np.float32)
    inflated = dist.ZeroInflated(dist.Gamma(2.0, 1.0), gate=0.1)
    for start in (dist.Exponential(1.0), inflated, dist.Uniform(0.1, 0.2)):
        assert callable(check_targets(nn.Learnable(start), nll, y, "data"))
    with pytest.raises(ValueError, match=r"row 0 of data is 0\.0"):
        fit(nn.Learnable(dist.Gamma(1.0, 1.0)), y)
