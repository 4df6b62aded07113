"""`Joint`, and mixtures of it. Their values are pytrees, so they have no conformance spec."""

import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import vernal as vn
from vernal import distributions as dist

exhaustive = pytest.mark.exhaustive
LOC, RATE = np.array([-1.0, 0.0, 2.0], np.float32), np.array([1.0, 2.0, 6.0], np.float32)
WEIGHTS = np.array([0.2, 0.3, 0.5], np.float32)
NORMAL, POISSON = stats.norm(LOC, 2.0), stats.poisson(RATE)
X = {"a": 0.5, "n": 2}


class Action(NamedTuple):
    steer: Any
    gear: Any


def pair(loc=LOC, rate=RATE):
    return dist.Joint({"a": dist.Normal(loc, 2.0), "n": dist.Poisson(rate)})


def mixture(kind, pair=pair):
    """Two ways to write one distribution. The second lists a joint beside a mixture."""
    if kind == "stacked":
        return dist.Mixture(dist.Categorical(probs=WEIGHTS), pair())
    inner = dist.Mixture(dist.Categorical(probs=WEIGHTS[:2]), pair(LOC[:2], RATE[:2]))
    return dist.Mixture(dist.Categorical(probs=[0.5, 0.5]), [inner, pair(LOC[2], RATE[2])])


def assert_trees_close(found, expected, **tolerances):
    tolerances = tolerances or {"rtol": 1e-5, "atol": 1e-6}
    jax.tree.map(lambda a, b: assert_allclose(a, b, **tolerances), found, expected)


def test_the_density_is_the_product_over_any_pytree():
    vector, label = dist.Normal(jnp.zeros(2), 1.0).to_event(), dist.Categorical(probs=[1, 3])
    d = dist.Joint({"act": Action(dist.Normal(LOC, 2.0), label), "rest": [dist.Joint((vector,))]})
    assert d.batch_shape == (3,)
    assert d.event_shape == {"act": Action((), ()), "rest": [((2,),)]}
    assert d.dtype == {"act": Action(np.float32, np.int32), "rest": [(np.float32,)]}
    expected = NORMAL.logpdf(0.5) + np.log(0.75) + stats.norm.logpdf([1, 2]).sum()
    assert_allclose(d.log_prob({"act": Action(0.5, 1), "rest": [([1, 2],)]}), expected, rtol=1e-6)
    assert_allclose(d.log_prob({"act": Action(0.5, 1), "rest": ([[1, 2]],)}), expected, rtol=1e-6)
    assert d.parts["act"].gear.batch_shape == (3,)


@exhaustive
def test_tails_are_those_of_all_parts_at_once():
    d, cdf = pair(), NORMAL.cdf(0.5) * POISSON.cdf(2)
    found = [d.prob(X), d.cdf(X), d.sf(X), d.log_cdf(X), d.log_sf(X)]
    expected = [NORMAL.pdf(0.5) * POISSON.pmf(2), cdf, 1 - cdf, np.log(cdf), np.log1p(-cdf)]
    assert_trees_close(found, expected)
    far = dist.Joint([dist.Normal(), dist.Normal()]).log_sf([20.0, 20.0])
    assert_allclose(far, np.log(2) + stats.norm.logsf(20), rtol=1e-6)


@exhaustive
def test_statistics_are_those_of_each_part():
    d, pairs = (
        dist.Joint((dist.Normal(LOC, 2.0), dist.Exponential(0.5))),
        (NORMAL, stats.expon(0, 2)),
    )
    for found, read in [
        (d.mean(), lambda s: s.mean()),
        (d.variance(), lambda s: s.var()),
        (d.stddev(), lambda s: s.std()),
        (d.skewness(), lambda s: s.stats("s")),
        (d.kurtosis(), lambda s: s.stats("k")),
        (d.median(), lambda s: s.median()),
        (d.icdf(0.1), lambda s: s.ppf(0.1)),
        (d.isf(0.1), lambda s: s.isf(0.1)),
        (d.interval(0.8)[0], lambda s: s.ppf(0.1)),
        (d.interval(0.8)[1], lambda s: s.ppf(0.9)),
    ]:
        assert [own.shape for own in found] == [(3,), (3,)]
        assert_trees_close(found, tuple(map(read, pairs)))
    assert_trees_close(d.mode(), (LOC, np.zeros(3)))
    assert_trees_close(d.covariance(), ((4.0, 0.0), (0.0, 4.0)))
    assert_allclose(d.entropy(), sum(s.entropy() for s in pairs), rtol=1e-6)


def test_each_part_and_each_element_draws_its_own_noise(key):
    d = dist.Joint([dist.Normal(), dist.Normal(jnp.zeros(2), 1.0)])
    (a, b), log_prob = d.sample_and_log_prob(key, 4000)
    assert_allclose(np.cov(np.hstack([a, b]).T), np.eye(4), atol=0.1)
    assert_allclose(log_prob, stats.norm.logpdf(a) + stats.norm.logpdf(b), rtol=1e-5)


@exhaustive
def test_gradients_flow_through_draws(key):
    def total(loc):
        return dist.Joint([dist.Normal(loc, 1.0), dist.Normal(2 * loc, 1.0)]).sample(key)

    assert jax.jacrev(total)(0.0) == [1.0, 2.0]
    assert dist.Joint([dist.Normal()]).reparameterized
    assert not pair().reparameterized


def test_added_axes_are_batch_axes():
    def make(loc):
        return pair(loc, jnp.asarray(RATE))

    expected = NORMAL.logpdf(0.5)[:, None] + POISSON.logpmf(2)
    mapped = jax.vmap(make)(LOC)
    assert_allclose(jax.jit(lambda d: d.log_prob(X))(mapped), expected, rtol=1e-5)
    assert mapped[1:, 0].batch_shape == (2,)
    assert mapped.expand((4, 3, 3)).reshape(-1).batch_shape == (36,)


@exhaustive
def test_it_goes_through_scans_indexing_and_pickling():
    d, expected = pair(), NORMAL.logpdf(0.5) + POISSON.logpmf(2)
    _, scanned = vn.filter_scan(lambda _, one: (None, one.log_prob(X)), None, d)
    assert_allclose(scanned, expected, rtol=1e-5)
    assert_allclose(vn.stack(list(d)).log_prob(X), expected, rtol=1e-5)
    assert_allclose(d.to_event().log_prob(jax.tree.map(lambda x: [x] * 3, X)), expected.sum(), 1e-5)
    for own in d, mixture("nested"):
        assert pickle.loads(pickle.dumps(own)) == own


def test_a_mapping_of_another_kind_or_order_is_matched_by_key():
    d = dist.Joint(OrderedDict(b=dist.Normal(), a=dist.Normal(5.0)))
    for x in {"a": 5.0, "b": 0.0}, OrderedDict(a=5.0, b=0.0):
        assert_allclose(d.log_prob(x), 2 * stats.norm.logpdf(0), rtol=1e-6)
        assert_allclose(dist.Joint(dict(d.tree)).log_prob(x), 2 * stats.norm.logpdf(0), rtol=1e-6)


def test_a_part_is_replaced_by_its_name_and_the_given_tree_is_not_shared():
    tree = {"arm": [dist.Normal(), dist.Normal()], "n": dist.Poisson(1.0)}
    d = dist.Joint(tree)
    tree["arm"].clear()
    changed = d.replace(**{"arm.1": dist.Normal(LOC, 1.0)})
    assert changed.batch_shape == (3,)
    assert_array_equal(changed.tree["arm"][1].loc, LOC)
    with pytest.raises(TypeError, match=r"no part 'leg'.*arm\.0, arm\.1, n"):
        d.replace(leg=dist.Normal())
    alike = dist.Joint({"a.b": dist.Normal(LOC), "a": {"b": dist.Normal()}})
    assert alike.parts["a"]["b"].batch_shape == (3,)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ({"a": 0.0}, r"x is a dict with the keys \['a'\], but should be .* \['a', 'n'\]"),
        ({**X, "z": 0.0}, r"keys \['a', 'n', 'z'\]"),
        ((0.5, 2), "x is a tuple of 2, but should be a dict"),
        (np.zeros(2), r"x is one array of shape \(2,\)"),
        ({"a": np.zeros(2), "n": 1}, r"x\['a'\] has shape \(2,\), which does not broadcast"),
        ({"a": np.zeros((2, 1)), "n": np.zeros((4, 1))}, "batch axes of x do not broadcast"),
        ({"a": {"b": 0.0}, "n": 1}, r"x\['a'\] must be real numbers"),
    ],
)
def test_a_value_of_another_structure_is_rejected(x, message):
    for d in pair(), dist.Mixture(dist.Categorical(probs=[1]), [pair()]):
        with pytest.raises((TypeError, ValueError), match=message):
            d.log_prob(x)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dist.Joint({}), "in a dict, tuple or list"),
        (lambda: dist.Joint(dist.Normal()), "in a dict, tuple or list"),
        (lambda: dist.Joint({"a": 1.0}), r"tree\['a'\] is 1.0"),
        (lambda: pair(LOC, RATE[:2]), r"do not broadcast: a \(3,\), n \(2,\)"),
        (lambda: dist.Independent(pair(), 1), "Apply it to the parts"),
        (lambda: dist.Transformed(pair(), vn.bijectors.Exp()), "Apply it to the parts"),
        (lambda: mixed(pair(), dist.Normal()), "cannot mix pytrees with arrays"),
        (lambda: mixed(dist.Normal(), dist.Normal()).replace(components=pair()[:2]), "a new dist"),
        (lambda: mixed(pair(), dist.Joint([dist.Normal()])), "same structure"),
        (lambda: mixed(pair(), pair().replace(a=dist.Dirichlet([1, 1]))), "kinds of value"),
    ],
)
def test_what_makes_no_joint_is_rejected(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def mixed(*components):
    return dist.Mixture(dist.Categorical(probs=[1] * len(components)), components)


@exhaustive
def test_impossible_missing_and_invalid_inputs_are_marked(key):
    d = dist.Joint([dist.Gamma(0.5, 1.0), dist.Exponential(1.0)])
    found = d.log_prob([[0.0, 0.0, np.nan], [-1.0, 1.0, -1.0]])
    assert_array_equal(found, [-np.inf, np.inf, np.nan])

    @jax.jit
    def invalid(value):
        weights = dist.Categorical(probs=jnp.array([value, 1.0, 1.0]))
        both = pair(0.0, value), dist.Mixture(weights, pair())
        return [(own.log_prob(X), own.sample(key)) for own in both]

    for log_prob, x in invalid(-1.0):
        assert_array_equal([log_prob, x["a"], x["n"]], [np.nan, np.nan, -1])
    with pytest.raises(ValueError, match="largest that int32 holds"):
        pair(0.0, 1e12).sample(key)


@exhaustive
def test_results_keep_their_dtype_in_strict_modes(key, x64):
    dtype = jnp.float16
    d = dist.Joint([dist.Normal(jnp.zeros(2, dtype), 1.0), dist.Bernoulli(probs=dtype(0.5))])

    def results(own):
        x, log_prob = own.sample_and_log_prob(key, 3)
        return x[0], log_prob, own.log_prob(x), own.log_prob([0.0, 1]), own.mean()[0]

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        for own in d, dist.Mixture(dist.Categorical(probs=[1, 1]), d):
            assert [array.dtype for array in jax.eval_shape(results, own)] == [dtype] * 5


@exhaustive
def test_the_divergence_is_the_sum_over_parts(key):
    p, q = pair(), pair(0.0, 2.0)
    expected = LOC**2 / 8 + RATE * np.log(RATE / 2) - RATE + 2
    assert_allclose(dist.kl_divergence(p, q), expected, atol=1e-6)
    assert_allclose(dist.kl_monte_carlo(p, q, key, 20_000), expected, atol=0.1)
    with pytest.raises(ValueError, match="event_shape"):
        dist.kl_divergence(p, dist.Joint({"a": dist.Normal()}))
    with pytest.raises(NotImplementedError, match="kl_monte_carlo"):
        dist.kl_divergence(p, mixture("stacked"))


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("kind", ["stacked", "nested"])
def test_a_mixture_takes_all_parts_from_one_component(kind, key):
    def normals(loc=LOC, other=RATE):
        return dist.Joint({"a": dist.Normal(loc, 2.0), "b": dist.Normal(other, 1.0)})

    d = mixture(kind, normals)
    assert isinstance(d, dist.Mixture)
    x, log_prob = d.sample_and_log_prob(key, 20_000)
    a, b = np.asarray(x["a"])[:, None], np.asarray(x["b"])[:, None]
    expected = special.logsumexp(NORMAL.logpdf(a) + stats.norm(RATE).logpdf(b), 1, WEIGHTS)
    assert_allclose(log_prob, expected, rtol=1e-5)
    between = WEIGHTS @ (LOC * RATE) - (WEIGHTS @ LOC) * (WEIGHTS @ RATE)
    assert_allclose(np.cov(a[:, 0], b[:, 0])[0, 1], between, atol=0.25)
    if kind == "nested":
        assert_allclose(d.covariance()["a"]["b"], between, rtol=1e-5)


@exhaustive
def test_a_mixture_has_tails_and_the_statistics_of_its_marginals():
    d, cdf = mixture("stacked"), WEIGHTS @ (NORMAL.cdf(0.5) * POISSON.cdf(2))
    assert_trees_close([d.cdf(X), d.log_sf(X)], [cdf, np.log1p(-cdf)])
    assert_allclose(d.prob(X), WEIGHTS @ (NORMAL.pdf(0.5) * POISSON.pmf(2)), rtol=1e-5)
    assert_trees_close(d.mean(), {"a": WEIGHTS @ LOC, "n": WEIGHTS @ RATE})
    for method in d.mode, d.entropy, d.expand(2).to_event:
        with pytest.raises(NotImplementedError, match="no formula"):
            method()


@exhaustive
def test_a_batch_of_mixtures_with_vectors_is_a_part_of_a_joint(key):
    locs = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    vectors = dist.MultivariateNormal(locs, scale_tril=np.broadcast_to(np.eye(4), (2, 3, 4, 4)))
    inner = dist.Mixture(dist.Categorical(probs=WEIGHTS), dist.Joint([vectors, dist.Normal(LOC)]))
    d = dist.Joint({"both": inner, "other": dist.Normal()})
    x, log_prob = d.sample_and_log_prob(key, 20)
    v, s = (np.asarray(own)[:, :, None] for own in x["both"])
    each = stats.norm(locs).logpdf(v).sum(-1) + stats.norm(LOC).logpdf(s)
    expected = special.logsumexp(each, -1, WEIGHTS) + stats.norm.logpdf(x["other"])
    assert_trees_close(log_prob, expected)
    offsets = locs - (WEIGHTS @ locs)[:, None]
    covariance = d.covariance()["both"][0]
    assert_allclose(covariance["both"][1], (WEIGHTS * LOC) @ offsets, rtol=1e-5)
    assert_array_equal(covariance["other"], np.zeros((2, 4)))


@exhaustive
def test_a_point_mass_in_one_part_outweighs_a_density():
    d = mixed(*(dist.Joint([own, dist.Normal()]) for own in (dist.Delta(0.0), dist.Normal())))
    expected = np.log(0.5) + stats.norm.logpdf(0) + np.array([0, stats.norm.logpdf(1)])
    assert_allclose(d.log_prob([[0.0, 1.0], 0.0]), expected, rtol=1e-6)


class Member(vn.Module):
    centre: jax.Array
    join: Any = vn.field(static=True)

    def __call__(self, x):
        return self.join({name: dist.Normal(self.centre, 0.1) for name in "ab"})


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("join", [dist.Joint, dict])
def test_an_ensemble_of_joints_keeps_the_dependence_that_one_of_dicts_loses(join):
    ensemble = vn.Ensemble.from_members([Member(jnp.array(m), join) for m in (3.0, -3.0)])
    pred = vn.predict(ensemble, np.zeros((2, 1)))
    near, far = stats.norm(3, 0.1).logpdf([3, -3])
    expected = near + far if join is dist.Joint else 2 * (near + np.log(0.5))
    assert round(expected) == (-1797 if join is dist.Joint else 1)
    found = (pred if join is dist.Joint else dist.Joint(pred)).log_prob({"a": 3.0, "b": -3.0})
    assert_allclose(found, [expected] * 2, rtol=1e-5)


def test_it_is_saved_with_its_structure(tmp_path):
    path, d = tmp_path / "joint.safetensors", mixture("nested")
    vn.save(path, d)
    assert vn.load(path) == d == vn.load(path, d)
    vn.save(path, named := dist.Joint(Action(dist.Normal(), dist.Poisson(1.0))))
    assert eqx.tree_equal(vn.load(path, classes=[Action]), named)
    vn.save(path, dist.Joint({"a": dist.Normal()}))
    with pytest.raises(ValueError, match="'a'"):
        vn.load(path, dist.Joint({"b": dist.Normal()}))


@exhaustive
def test_check_distribution_checks_each_part():
    class Unnormalised(dist.Distribution):
        rate: jax.Array = dist.parameter(vn.constraints.positive)
        support = vn.constraints.nonnegative

        def _log_prob(self, x):
            return -self.rate * x

    with pytest.raises(AssertionError, match="normalisation"):
        vn.testing.check_distribution(dist.Joint({"a": [Unnormalised(2.0)]}))
