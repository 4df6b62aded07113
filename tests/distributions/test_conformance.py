"""What every family must do. A new family joins by adding itself to `CASES`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree import leaves
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.distributions.families import CASES, quick_jit
from vernal import distributions as dist

T = np.float32(1.25)
GRID = np.array([[0.75, 1.0, 1.125, 1.25], [1.375, 1.5, 0.875, 1.0], [1.25, 0.75, 1.5, 1.125]])
GRID = GRID.astype(np.float32)
LEVEL = 0.15625
DRAWS = 4000


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


# Shapes follow from the declaration, so families that are declared alike need not repeat them.
REPEATS = {"by_precision", "by_scale_tril", "user_exponential", "user_geometric", "user_uniform"}
REPEATS |= {"cauchy", "laplace", "logistic", "gumbel", "log_normal", "exponential", "weibull"}
REPEATS |= {"half_cauchy", "inverse_gamma", "gamma", "bernoulli", "geometric", "negative_binomial"}
REPEATS |= {"half_normal", "beta", "poisson"}
once_per_family = pytest.mark.parametrize("case", sorted(CASES.keys() - REPEATS), indirect=True)
# These take long to compile, and another case runs the same code.
SAME_QUANTILE_GRADIENTS = ["nested_mixture", "dirichlet", "chi2", "inverse_gamma", "multinomial"]


def has_variance(case):
    return np.isfinite(case.reference(1.0, 0).variance).all()


def point(case):
    """An event inside the support."""
    if case.point is not None:
        return np.float32(case.point)
    return np.float32([0.5, -0.25, 1.0]) if case.event_shape else np.float32(1)


def expected(case, read, t=float(T)):
    return np.array([read(case.reference(t, i)) for i in range(2)])


def test_every_public_family_has_a_case():
    made = {type(jax.eval_shape(case.make, T)).__name__ for case in CASES.values()}
    assert made >= {name for name in dist.__all__ if name[0].isupper()} - {"Distribution"}


def test_values_and_gradients_match_scipy_and_its_finite_differences(case):
    x = point(case)

    # For each quantity: Vernal's way to it, and the reference's.
    differentiated = {
        "log_prob": (lambda d: d.log_prob(x), lambda r: r.log_prob(x)),
        "stddev": (lambda d: d.stddev(), lambda r: np.sqrt(r.variance)),
        "interval": (
            lambda d: jnp.stack(d.interval(1 - 2 * LEVEL), 1),
            lambda r: [r.icdf(LEVEL), r.icdf(1 - LEVEL)],
        ),
    }
    others = {
        "prob": (lambda d: d.prob(x), lambda r: np.exp(r.log_prob(x))),
        "mean": (lambda d: d.mean(), lambda r: r.mean),
        "variance": (lambda d: d.variance(), lambda r: r.variance),
        "covariance": (lambda d: d.covariance(), lambda r: r.covariance),
    }
    if any(case is CASES[name] for name in SAME_QUANTILE_GRADIENTS):
        others["interval"] = differentiated.pop("interval")
    if not has_variance(case):
        others["stddev"] = differentiated.pop("stddev")
    if case.reference(1.0, 0).entropy is not None:
        differentiated["entropy"] = (lambda d: d.entropy(), lambda r: r.entropy)
    if not case.event_shape:
        others["cdf"] = (lambda d: d.cdf(x), lambda r: r.cdf(x))
        others["log_sf"] = (lambda d: d.log_sf(x), lambda r: np.log1p(-r.cdf(x)))
    # One backward pass checks all: unequal weights keep two errors from cancelling.
    weights = dict(zip(differentiated, [1.0, 0.7, 0.4, 1.3], strict=False))

    def total(t):
        d = case.make(t)
        values = {name: way[0](d) for name, way in differentiated.items()}
        values |= {name: way[0](jax.lax.stop_gradient(d)) for name, way in others.items()}
        return sum(weight * values[name].sum() for name, weight in weights.items()), values

    def reference_total(t):
        return sum(w * expected(case, differentiated[n][1], t).sum() for n, w in weights.items())

    slope, found = quick_jit(jax.grad(total, has_aux=True))(T)
    for name, (_, read) in (differentiated | others).items():
        wanted = expected(case, read)
        assert (found[name].shape, found[name].dtype) == (wanted.shape, np.float32), name
        assert_allclose(found[name], wanted, rtol=1e-5, atol=1e-6, err_msg=name)
    before, after = (reference_total(float(T) + step) for step in (-1e-5, 1e-5))
    assert_allclose(slope, (after - before) / 2e-5, rtol=1e-4, atol=1e-5)


@once_per_family
def test_axes_added_by_plain_jax_are_batch_axes_and_can_be_indexed(case):
    x, make = point(case), jax.jit(case.make)

    @quick_jit
    def compute(grid, index):
        nested = jax.vmap(jax.vmap(make, out_axes=1))(grid)
        rows = {
            "scan": jax.lax.scan(lambda _, t: (None, make(t)), None, grid[2])[1],
            "tree_stack": jax.tree.map(lambda *leaves: jnp.stack(leaves), *[make(grid[2, 0])] * 4),
        }
        columns = {"index": nested[index], "reshape": nested.reshape((6, 4))[4:]}
        full = nested.expand(nested.batch_shape)
        return nested.log_prob(x), jax.vmap(lambda d: d.mean(), 1, 1)(full), nested, rows, columns

    log_prob, mean, nested, rows, columns = compute(GRID, 2)
    references = [[[case.reference(float(t), i) for t in row] for i in range(2)] for row in GRID]
    for found, read in [(log_prob, lambda r: r.log_prob(x)), (mean, lambda r: r.mean)]:
        wanted = np.array([[list(map(read, line)) for line in plane] for plane in references])
        assert found.shape == wanted.shape
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)

    # `nested` is now known to be right, so the others must hold its last plane.
    def plane(d):
        return [
            np.broadcast_to(a, d.batch_shape + a.shape[len(d.batch_shape) :]) for a in leaves(d)
        ]

    assert [d.batch_shape for d in (*rows.values(), *columns.values())] == [(4, 2)] * 2 + [
        (2, 4)
    ] * 2
    for k, leaf in enumerate(plane(nested)):
        assert_allclose(plane(rows["scan"])[k].swapaxes(0, 1), leaf[2], rtol=1e-6)
        assert_allclose(plane(rows["tree_stack"])[k][3], leaf[2, :, 0], rtol=1e-6)
        for d in columns.values():
            assert_array_equal(plane(d)[k], leaf[2])


@once_per_family
def test_abstract_and_empty_batches_have_the_right_shapes(case, key):
    event, dtype = case.event_shape, np.int32 if case.is_discrete else np.float32
    d = jax.eval_shape(jax.vmap(case.make), GRID[0, :0])
    assert (d.batch_shape, d.event_shape, d.dtype) == ((0, 2), event, dtype)
    assert d.reparameterized == case.reparameterized
    assert "batch_shape=(0, 2)" in repr(d)

    @quick_jit
    def compute(d):
        draws, log_prob = d.sample_and_log_prob(key, 5)
        return draws, log_prob, d.log_prob(draws), d.mean(), d.stddev()

    draws, *rest = compute(jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), d))
    assert (draws.shape, draws.dtype) == ((5, 0, 2, *event), dtype)
    assert [a.shape for a in rest] == [(5, 0, 2)] * 2 + [(0, 2, *event)] * 2


def test_draws_follow_the_reference_independently_and_invalid_members_give_nan(case, key):
    @quick_jit
    def compute(ts):
        d = jax.vmap(case.make)(ts)
        return *d.sample_and_log_prob(key, DRAWS), d.sample(key, DRAWS), d.mean()

    found = [np.asarray(a) for a in compute(np.float32([T, T, np.nan]))]
    draws, log_prob, plain, mean = found
    assert_allclose(plain, draws, rtol=1e-6, atol=1e-6)
    assert_array_equal(draws[:, 2], -1 if case.is_discrete else np.nan)
    assert np.isnan(log_prob[:, 2]).all()
    assert np.isnan(mean[2]).all()

    for i in range(2):
        reference, x = case.reference(float(T), i), draws[:, 0, i].astype(float)
        assert_allclose(log_prob[:, 0, i], reference.log_prob(x), rtol=1e-5, atol=1e-5)
        # By the Dvoretzky-Kiefer-Wolfowitz inequality, this fails with probability under 1e-5.
        for edge in x[:40]:
            assert_allclose((x <= edge).mean(0), reference.cdf(edge), atol=2.5 / DRAWS**0.5)
        if not has_variance(case):
            continue
        spread = np.sqrt(reference.variance)
        assert np.all(abs(x.mean(0) - reference.mean) < 4.5 * spread / DRAWS**0.5)
        error = (np.cov(x.T) - reference.covariance) / np.multiply.outer(spread, spread)
        assert abs(error).max() < 0.2  # Four standard errors for the heaviest tail here.

    # By rank, since some families have no variance.
    first_coordinates = stats.rankdata(draws[:, :2].reshape(DRAWS, 4, -1)[..., 0], axis=0)
    assert_allclose(np.corrcoef(first_coordinates.T), np.eye(4), atol=4.5 / DRAWS**0.5)


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if case.reparameterized and has_variance(case)]
)
def test_gradient_through_draws_estimates_that_of_the_second_moment(name, key):
    case = CASES[name]

    def squares(t):
        return (case.make(t).sample(key, DRAWS) ** 2).reshape(DRAWS, -1).sum(1)

    slopes = np.asarray(quick_jit(jax.jacfwd(squares))(T))
    before, after = (
        expected(case, lambda r: r.variance + r.mean**2, float(T) + h).sum() for h in (-1e-5, 1e-5)
    )
    assert abs(slopes.mean() - (after - before) / 2e-5) < 4.5 * slopes.std() / DRAWS**0.5
