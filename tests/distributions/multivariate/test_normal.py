import equinox as eqx
import jax
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.distributions.families import MATRIX, ROOT, TRIPLE, run
from vernal import distributions as dist
from vernal.distributions import MultivariateNormal

FORMS = {"covariance_matrix": MATRIX, "precision_matrix": np.linalg.inv(MATRIX), "scale_tril": ROOT}
INVALID = {
    "indefinite": ("covariance_matrix", [[1, 2], [2, 1]]),
    "singular": ("covariance_matrix", [[1, 1], [1, 1]]),
    "singular_but_for_rounding": ("covariance_matrix", [[0.1, 0.1], [0.1, 0.1]]),
    "asymmetric": ("covariance_matrix", [[1, 0], [0.5, 1]]),
    "infinite": ("covariance_matrix", [[inf, 0], [0, 1]]),
    "negative": ("precision_matrix", [[-1, 0], [0, -1]]),
    "nan": ("precision_matrix", [[1, nan], [nan, 1]]),
    "upper": ("scale_tril", [[1, 0.5], [0, 1]]),
    "negative_diagonal": ("scale_tril", [[1, 0], [0, -1]]),
    "zero_diagonal": ("scale_tril", [[0, 0], [1, 1]]),
}


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        if inner := equation.params.get("jaxpr"):
            yield from equations(getattr(inner, "jaxpr", inner))


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("name", FORMS)
def test_each_matrix_gives_all_three_to_float64_accuracy(name, x64):
    def results(matrix):
        d = MultivariateNormal(TRIPLE, **{name: matrix})
        return [getattr(d, form) for form in FORMS], d.mode(), d.log_prob(np.ones(3))

    matrices, mode, log_prob = run(results, FORMS[name])
    assert_allclose(matrices, list(FORMS.values()), rtol=1e-13, atol=1e-14)
    assert_array_equal(mode, TRIPLE)
    assert_allclose(log_prob, stats.multivariate_normal.logpdf(np.ones(3), TRIPLE, MATRIX), 1e-13)


@pytest.mark.parametrize("vmap", [jax.vmap, vn.filter_vmap])
def test_out_axes_places_the_mapped_axis_among_the_batch_axes(vmap):
    x = np.arange(24.0).reshape(2, 4, 3) / 10
    d = vmap(lambda x: MultivariateNormal(x, covariance_matrix=np.eye(3)), out_axes=1)(x)
    assert (d.batch_shape, d.event_shape) == ((4, 2), (3,))
    assert_allclose(d.log_prob(np.zeros(3)), stats.norm.logpdf(x).sum(-1).T, rtol=1e-6)


@pytest.mark.parametrize("name", FORMS)
def test_a_shared_matrix_is_factored_and_solved_once_in_full_precision(name, key):
    d = MultivariateNormal(np.zeros((50, 3)), **{name: FORMS[name]})
    traced = jax.make_jaxpr(lambda: (d.log_prob(d.sample(key, 7)), d.covariance(), d.stddev()))()
    seen = {"cholesky": [], "triangular_solve": [], "dot_general": []}
    for equation in equations(traced.jaxpr):
        seen.get(equation.primitive.name, []).append(equation)
    assert all(e.invars[0].aval.size == 9 for e in seen["cholesky"] + seen["triangular_solve"])
    assert all(min(v.aval.size for v in e.invars) in (3, 9) for e in seen["dot_general"])
    precisions = {p for e in seen["dot_general"] for p in e.params["precision"] or [None]}
    assert precisions == {jax.lax.Precision.HIGHEST}


@pytest.mark.parametrize("fault", INVALID)
def test_an_invalid_concrete_matrix_is_rejected_with_its_place(fault):
    name, matrix = INVALID[fault]
    with pytest.raises(
        ValueError, match=rf"(?s)MultivariateNormal: {name} must be .* index \(1,\)"
    ):
        MultivariateNormal([0, 0], **{name: [np.eye(2), matrix]})


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("name", FORMS)
def test_an_invalid_traced_matrix_gives_nan(name, key):
    matrices = np.array([np.eye(2)] + [m for form, m in INVALID.values() if form == name])

    def results(matrix):
        d = MultivariateNormal([0, 0], **{name: matrix})
        return d.log_prob([1, 1]), d.sample(key), d.mean(), d.scale_tril, d.median()

    for found in run(results, matrices):
        assert np.isfinite(found[0]).all()
        assert np.isnan(found[1:]).all()


def test_a_matrix_that_left_jit_invalid_gives_nan_quantiles_or_raises_under_checks():
    make = eqx.filter_jit(lambda m: MultivariateNormal([0, 0], covariance_matrix=m))
    assert np.isnan(make(-np.eye(2)).median()).all()
    with vn.checks(), pytest.raises(eqx.EquinoxRuntimeError, match="positive definite"):
        make(-np.eye(2))


def test_a_matrix_inverted_in_float32_counts_as_symmetric():
    precision = np.linalg.inv(MATRIX) * (1 + 1e-5 * np.tri(3))
    found = np.asarray(MultivariateNormal(TRIPLE, precision_matrix=precision).precision_matrix)
    assert_array_equal(found, found.T)


@pytest.mark.parametrize(
    ("loc", "matrix", "message"),
    [
        (np.zeros(2), np.eye(3), "loc has 2 coordinates, but scale_tril is 3 by 3"),
        (np.zeros(1), np.eye(3), "loc has 1 coordinates"),
        (np.zeros(3), np.eye(1), "scale_tril is 1 by 1"),
        (np.zeros(3), np.ones((2, 3)), "scale_tril is 2 by 3"),
        (0.0, np.eye(3), "loc needs at least 1 trailing axes"),
        (np.zeros(3), np.ones(3), "scale_tril needs at least 2 trailing axes"),
        (np.zeros(3), None, "exactly one of scale_tril, covariance_matrix, precision_matrix"),
    ],
)
def test_sizes_that_do_not_fit_are_rejected(loc, matrix, message):
    with pytest.raises(ValueError, match=message):
        MultivariateNormal(loc, scale_tril=matrix)


def test_a_size_changed_by_tree_at_is_rejected_on_use():
    d = eqx.tree_at(lambda d: d.loc, MultivariateNormal(TRIPLE, scale_tril=ROOT), np.zeros(1))
    with pytest.raises(ValueError, match="loc has 1 coordinates"):
        d.mean()


def test_extreme_scales_neither_overflow_nor_give_nan():
    d = MultivariateNormal(np.zeros(3), scale_tril=np.diag([1e-30, 1, 1e30]))
    stddev, log_prob = run(lambda x: (d.stddev(), d.log_prob(x)), [[1e20, 0, 0], [inf, 0, 0]])
    assert_allclose(stddev, [1e-30, 1, 1e30], rtol=1e-6)
    assert_array_equal(log_prob, -inf)


def test_variances_at_both_ends_of_the_float_range_are_kept():
    def results(matrix):
        d = MultivariateNormal([0, 0], covariance_matrix=matrix)
        return d.covariance(), d.log_prob([0, 0])

    covariance, log_prob = run(results, np.diag([3e38, 1.5e-38]))
    assert_allclose(covariance, np.diag([3e38, 1.5e-38]), rtol=1e-6)
    # The two logs, each near 44, cancel.
    assert_allclose(log_prob, -np.log(2 * np.pi * 4.5**0.5), atol=1e-5)


def test_gradients_are_symmetric_for_a_covariance_and_lower_for_a_factor():
    def gradients(covariance, root):
        def log_prob(**matrix):
            return MultivariateNormal(np.zeros(3), **matrix).log_prob(TRIPLE)

        by_root = jax.grad(lambda m: log_prob(scale_tril=m))(root)
        return jax.grad(lambda m: log_prob(covariance_matrix=m))(covariance), by_root

    precision = np.linalg.inv(MATRIX)
    wanted = (np.outer(precision @ TRIPLE, precision @ TRIPLE) - precision) / 2
    assert_allclose(run(gradients, MATRIX, ROOT), [wanted, np.tril(2 * wanted @ ROOT)], rtol=1e-5)


@pytest.mark.parametrize("name", FORMS)
def test_a_change_of_units_scales_rows_and_columns(name):
    def results(shift, scale):
        d = MultivariateNormal([TRIPLE, -TRIPLE], **{name: FORMS[name]})._scaled(scale)
        d = d._shifted(shift)
        return d.mean(), d.covariance()

    scale = np.array([2.0, 0.1, 30])
    mean, covariance = run(results, np.ones(3), scale)
    assert_allclose(mean, 1 + scale * [TRIPLE, -TRIPLE], rtol=1e-6)
    assert_allclose(covariance, [MATRIX * np.outer(scale, scale)] * 2, rtol=1e-5)


def test_there_is_no_joint_cdf():
    with pytest.raises(NotImplementedError, match="fraction of draws"):
        MultivariateNormal(TRIPLE, scale_tril=ROOT).cdf(TRIPLE)


def test_a_large_batch_of_small_matrices_is_factored_as_a_single_one_is():
    matrices = stats.wishart(6, np.eye(3)).rvs(300, random_state=0).astype(np.float32)
    matrices[-1] = 2 - np.eye(3)

    def densities(x):
        each = (
            dist.Wishart(5.0, covariance_matrix=x[0]),
            dist.InverseWishart(5.0, scale_matrix=x[0]),
        )
        return [d.log_prob(x) for d in each]

    scale, points = matrices[0].astype(float), matrices[:-1].T.astype(float)
    wanted = [[*f(5, scale).logpdf(points), -np.inf] for f in (stats.wishart, stats.invwishart)]
    assert_allclose(run(densities, matrices), wanted, rtol=1e-4)
