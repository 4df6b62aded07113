"""The extension protocol: a user's classes get all that Vernal's own have."""

import ast
import re
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import vernal as vn
from tests.own_parts import Warped
from tests.support import assert_trees_close
from vernal import bijectors, constraints, metrics, nn
from vernal import distributions as dist

KEY = jax.random.key(0)
ROOT = Path(__file__).parents[2]


def test_other_packages_use_only_the_private_members_that_the_manual_lists():
    """`testing` is left out: it examines the protocol itself."""
    private = {n for family in (dist.Distribution, dist.Mixture) for n in dir(family)}
    documented = set(re.findall(r"`(_\w+)", (ROOT / "docs/extending.md").read_text("utf-8")))
    used = {
        node.attr
        for package in (
            "estimators",
            "metrics",
            "models",
            "ensemble",
            "nn",
            "objectives",
            "plot",
            "stats",
            "train",
        )
        for path in (ROOT / "src/vernal" / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()")
    }
    assert {n for n in used & private if re.match("_[a-z]", n)} - documented == set()


def test_a_subclass_follows_the_units_of_its_targets_as_its_base_does():
    class MyGamma(dist.Gamma):
        pass

    x = np.linspace(0, 1, 20, dtype=np.float32)
    own, usual = (
        vn.predict(nn.Regressor(x, 200 + x, family=family, key=KEY), x)
        for family in (MyGamma, dist.Gamma)
    )
    assert type(own) is MyGamma
    assert_trees_close(jax.tree.leaves(own), jax.tree.leaves(usual))
    assert_allclose(own.mean(), 200, rtol=0.7)


def test_a_vector_support_without_a_vector_parameter_asks_for_event_shape():
    class Isotropic(dist.Distribution):
        scale: jax.Array = dist.parameter(constraints.positive)
        support = constraints.real_vector

        def _log_prob(self, x):
            return jax.scipy.stats.norm.logpdf(x, 0, self.scale[..., None]).sum(-1)

    class OfThree(Isotropic):
        event_shape = (3,)

    with pytest.raises(TypeError, match="Define event_shape"):
        Isotropic(2.0).log_prob(np.zeros(3))
    assert_allclose(OfThree(2.0).log_prob(np.zeros(3)), 3 * stats.norm(0, 2).logpdf(0), rtol=1e-6)


def test_a_family_of_labels_is_scored_as_a_classifier():
    class Nearest(dist.Distribution):
        centre: jax.Array = dist.parameter(constraints.real)
        support = constraints.integer_interval(0, 2)

        def _log_prob(self, x):
            distances = (jnp.arange(3) - self.centre[..., None]) ** 2
            return -((x - self.centre) ** 2) - jax.nn.logsumexp(-distances, -1)

    centres, y = np.array([0.1, 0.9, 2.2, 1.8]), [0, 1, 2, 0]
    assert metrics.accuracy(Nearest(centres), y) == 0.75
    same = dist.Categorical(logits=-((np.arange(3) - centres[:, None]) ** 2))
    assert metrics.evaluate(Nearest(centres), y) == pytest.approx(metrics.evaluate(same, y), 1e-5)


def test_a_constraint_has_a_bijector():
    class Ordered(constraints.Constraint):
        event_rank = 1

        def _contains(self, x):
            return (x[..., 1:] > x[..., :-1]).all(-1)

        def _constrain(self, raw):
            return jnp.concatenate([raw[..., :1], jnp.exp(raw[..., 1:])], -1).cumsum(-1)

        def _unconstrain(self, x):
            return jnp.concatenate([x[..., :1], jnp.log(jnp.diff(x))], -1)

    raw, onto = np.array([[0.5, -1.0, 2.0], [0, 0, 0]]), bijectors.biject_to(Ordered())
    y, log_det = onto.forward_and_log_det(raw)
    assert_allclose(y, [np.cumsum([0.5, 1 / np.e, np.e**2]), [0, 1, 2]], rtol=1e-6)
    assert_allclose(log_det, raw[:, 1:].sum(1), atol=1e-6)
    assert_allclose(onto.inverse(y), raw, atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        bijectors.Exp,
        lambda: bijectors.Chain([bijectors.Affine(1.0, [2.0, 3.0]), bijectors.Tanh()]),
        lambda: dist.Transformed(dist.Normal(0.0, 1.0), bijectors.Exp()),
    ],
)
def test_equal_values_hash_alike(make):
    first, second = make(), make()
    assert first == second
    assert hash(first) == hash(second)


def test_a_wrapper_shares_the_batch_axes_of_its_base_and_is_learned_with_it():
    class Contaminated(dist.Wrapper):
        share: jax.Array = dist.parameter(constraints.unit_interval)

        def _log_prob(self, x):
            wide = dist.Cauchy(0.0, 1.0).prob(x)
            return jnp.log((1 - self.share) * self.base.prob(x) + self.share * wide)

        def _sample(self, key, shape):
            first, second, third = jax.random.split(key, 3)
            usual, wide = self.base.expand(shape).sample(first), jax.random.cauchy(second, shape)
            return jnp.where(jax.random.bernoulli(third, self.share, shape), wide, usual)

    locs = np.array([0.0, 3.0])
    d = vn.filter_vmap(lambda loc: Contaminated(dist.Normal(loc, 1.0), 0.25))(locs)
    expected = 0.75 * stats.norm(locs).pdf(1) + 0.25 * stats.cauchy.pdf(1)
    assert_allclose(d.prob(1.0), expected, rtol=1e-6)
    assert len(set(Contaminated(dist.Normal(), [0, 0, 0]).sample(KEY, 2).ravel().tolist())) == 6
    assert len(jax.tree.leaves(vn.partition(nn.Learnable(d))[0])) == 3
    assert nn.Head(d[0], 4, key=KEY).linear.out_features == 3


class TestAFamilyThatHoldsALayer:
    @pytest.fixture
    def pair(self):
        """A batch of three, and SciPy's like."""
        layer, context = eqx.nn.Linear(2, 1, key=KEY), np.float32([[0, 1], [2, -1], [5, 5]])
        return Warped(layer, context), stats.logistic(context @ layer.weight[0] + layer.bias)

    def test_its_methods_match_scipy(self, pair):
        d, reference = pair
        x = np.array([[0.5], [-2.0]])
        assert_allclose(d.log_prob(x), reference.logpdf(x), rtol=1e-5)
        assert_allclose(d.mean(), reference.mean(), rtol=1e-5)
        assert_allclose(d.interval(0.8), reference.interval(0.8), rtol=1e-4)
        levels = reference.cdf(d.sample(KEY, 1000))
        assert stats.kstest(levels.ravel(), "uniform").pvalue > 1e-3
        assert abs(np.corrcoef(levels.T) - np.eye(3)).max() < 0.15

    def test_it_is_a_part_of_compounds(self, pair):
        d, reference = pair
        mixture = dist.Mixture(dist.Categorical(probs=[1, 1, 2]), d)
        assert_allclose(mixture.cdf(0.5), reference.cdf(0.5) @ [0.25, 0.25, 0.5], rtol=1e-5)
        assert_allclose(dist.Censored(d, high=1.0).log_prob(1.0), reference.logsf(1), rtol=1e-5)
        assert_allclose(d.to_event(1).log_prob(np.ones(3)), reference.logpdf(1).sum(), rtol=1e-5)

    @pytest.mark.exhaustive
    def test_it_passes_the_check_and_is_scored(self, pair):
        d, reference = pair
        vn.testing.check_distribution(d)
        z = np.ones(3) - reference.mean()
        assert_allclose(
            metrics.crps(d, np.ones(3)), np.mean(z - 2 * stats.logistic.logcdf(z) - 1), 1e-4
        )


class TestUndeclaredArraysAreLeftAsTheyAreGiven:
    def test_a_table_that_the_support_reads(self):
        class Die(dist.Distribution):
            scores: jax.Array
            sharpness: jax.Array = dist.parameter(constraints.real)

            @property
            def support(self):
                return constraints.integer_interval(0, len(self.scores) - 1)

            def _log_prob(self, x):
                total = jax.nn.logsumexp(self.sharpness[..., None] * self.scores, -1)
                return self.sharpness * self.scores[x.astype(int)] - total

        scores, sharpness = np.array([1.0, 2, 3]), np.array([0.5, 2.0])
        expected = special.log_softmax(np.outer(sharpness, scores), 1)[:, 2]
        assert_allclose(Die(jnp.asarray(scores), sharpness).log_prob(2), expected, rtol=1e-5)

    def test_a_base_with_the_batch_shape_is_indexed_with_the_parameters(self):
        class Moved(dist.Distribution):
            base: dist.Distribution
            shift: jax.Array = dist.parameter(constraints.real)
            support = constraints.real

            def _log_prob(self, x):
                return self.base.log_prob(x - self.shift)

            def _mean(self):
                return self.base.mean() + self.shift

        assert Moved(dist.Normal([10, 20], [1, 1]), [1, 2])[::-1].mean().tolist() == [22, 11]
