"""Each family can be predicted by a head, and learned."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import special

import vernal as vn
from tests.distributions.families import run
from tests.families.catalog import KINDS, SPECS
from tests.families.tiers import tiered
from vernal import distributions as dist
from vernal import nn

KEY = jax.random.key(0)
OPTIONS = {
    "DirichletMultinomial": {"event_size": 3, "fixed": {"total_count": 5}},
    "OrderedLogistic": {"num_classes": 4},
    "RelaxedBernoulli": {"fixed": {"temperature": 0.5}},
}
SIZED = "InverseWishart LKJCholesky MultivariateStudentT OneHotCategorical VonMisesFisher Wishart"
OPTIONS |= {name: {"event_size": 3} for name in [*SIZED.split(), "RelaxedOneHotCategorical"]}
NAMES = list(dict.fromkeys([*OPTIONS, *(spec.name for spec in KINDS["continuous"])]))


@pytest.mark.parametrize(
    "name", [tiered(name in ("OrderedLogistic", "Wishart"), name) for name in NAMES]
)
def test_a_head_gives_valid_parameters_from_the_class_and_a_learnable_starts_at_them(name):
    options = OPTIONS.get(name, {})
    head = nn.Head(SPECS[name].family, 2, key=KEY, **options)

    def results(x):
        pred = vn.apply(head, x)[0]
        return pred._is_valid(), pred[1], nn.Learnable(pred[1], fixed=options.get("fixed"))()

    is_valid, start, learned = run(results, np.float32([[0, 0], [1, -1], [9, -20]]))
    assert is_valid.all()
    for found, given in zip(jax.tree.leaves(learned), jax.tree.leaves(start), strict=True):
        assert_allclose(found, given, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "message"),
    [(dist.OrderedLogistic, "Pass num_classes=K to Head"), (dist.LKJCholesky, "Give event_size=")],
)
def test_a_size_that_the_class_leaves_open_is_asked_for(family, message):
    with pytest.raises(ValueError, match=message):
        nn.Head(family, 2, key=KEY)


def test_a_longer_exposure_holds_more_tweedie_claims_of_the_same_size():
    x, y = np.float32([[1, 0.5], [1, 2], [0, 1], [2, 1]]), np.float32([0, 30, 0, 8])
    pred = vn.predict(nn.Regressor(x, y, family=dist.Tweedie, exposure=1, key=KEY), x[:2])
    for value in pred.mean(), pred.variance(), pred.log_prob(0.0):
        assert_allclose(value[1], 4 * value[0], rtol=1e-5)


@pytest.mark.exhaustive
def test_the_power_of_a_tweedie_is_learned_with_its_mean_and_dispersion():
    rng = np.random.default_rng(0)
    y = rng.gamma(rng.poisson(2.0, 4000) * 0.4 / 0.6, 1.5).astype(np.float32)
    run = vn.fit(
        nn.Learnable(dist.Tweedie(1.0, 1.0, 1.3)),
        y,
        key=KEY,
        optimizer=optax.adam(0.02),
        steps=400,
        validation=None,
        progress=False,
    )
    found = run.model()
    assert_allclose(
        [found.mean(), found.dispersion, found.power], [2, 2**0.4 / 0.8, 1.6], rtol=0.06
    )


def test_a_mixture_of_ranks_has_the_probability_of_each():
    d = dist.Mixture(dist.Categorical(probs=[1, 1]), dist.OrderedLogistic([0.0, 3.0], [0.0, 1.0]))
    wanted = np.diff([0, *special.expit([[0, 1], [-3, -2]]).mean(0), 1])
    assert_allclose(run(lambda: d.probs), wanted, rtol=1e-6)


def test_ratings_that_start_at_one_are_to_be_numbered_from_zero():
    x, y = np.arange(20.0), 1 + np.arange(20) % 3
    model = nn.Regressor(x, y, family=dist.OrderedLogistic(0.0, [0.0, 1.0]), key=KEY)
    with pytest.raises(ValueError, match="Number labels from 0"):
        vn.fit(model, (x, y), key=KEY, progress=False)


def test_peaks_are_scaled_by_their_excess_over_the_threshold():
    x, y = np.arange(3.0), np.float32([101, 102, 104])
    model = nn.Regressor(x, y, family=dist.GeneralizedPareto(100.0, 1.0, 0.1), key=KEY)
    assert (model.y_scale, vn.predict(model, x).loc.max()) == (2, 100)
