import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.distributions.families import run
from vernal import distributions as dist
from vernal.distributions import Categorical, HiddenMarkov, Normal

START = np.array([0.75, 0.25, 0.0])
MOVES = np.array([[0.5, 0.5, 0.0], [0.125, 0.25, 0.625], [0.25, 0.25, 0.5]])
LOCS = np.array([-1.0, 0.5, 2.0])
X = np.array([0.25, -0.5, 1.25, 2.0])


def model(start=START, moves=MOVES, locs=LOCS, steps=4):
    return HiddenMarkov(Categorical(probs=start), Categorical(probs=moves), Normal(locs), steps)


def every_path(x, start=START, moves=MOVES, locs=LOCS):
    """All paths, and the joint density of each with x. NaN marks a missing value."""
    paths = np.array(list(itertools.product(range(3), repeat=len(x))))
    start, moves = start / start.sum(), moves / moves.sum(1, keepdims=True)
    prior = start[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(1)
    return paths, prior * np.nanprod(stats.norm.pdf(x, locs[paths]), 1)


def test_inference_matches_enumeration_with_missing_values_and_padding():
    xs = np.array([X, [0.25, nan, 1.25, 2.0], [0.25, 0.0, nan, nan]])

    def infer(xs):
        d, mask = model(), ~jnp.isnan(xs)
        return d.log_prob(xs, mask), d.posterior_marginals(xs, mask).probs, d.viterbi(xs, mask)

    for x, length, (log_prob, marginals, path) in zip(
        xs, [4, 4, 2], zip(*run(infer, xs), strict=True), strict=True
    ):
        paths, joint = every_path(x)
        assert_allclose(log_prob, np.log(joint.sum()), rtol=1e-6)
        assert_allclose(
            marginals, np.tensordot(joint / joint.sum(), np.eye(3)[paths], 1), atol=1e-6
        )
        paths, joint = every_path(x[:length])
        assert_array_equal(path, [*paths[joint.argmax()], *[-1] * (4 - length)])


@pytest.mark.exhaustive
def test_gradients_match_finite_differences_at_probabilities_of_zero_too():
    def log_prob(start, moves, locs):
        return model(start, moves, locs).log_prob(X)

    def reference(flat):
        return np.log(every_path(X, flat[:3], flat[3:12].reshape(3, 3), flat[12:])[1].sum())

    def derivatives(*parameters):
        curvature = jax.jacfwd(jax.grad(log_prob, 2), 2)(*parameters)
        return jax.grad(log_prob, (0, 1, 2))(*parameters), curvature.trace()

    slopes, curvature = run(derivatives, START, MOVES, LOCS)
    flat = np.concatenate([START, MOVES.ravel(), LOCS])
    after, before = np.array(
        [[reference(flat + s * h) for h in 1e-4 * np.eye(15)] for s in (1, -1)]
    )
    assert_allclose(np.concatenate(slopes, None), (after - before) / 2e-4, rtol=1e-4, atol=1e-6)
    assert_allclose(curvature, (after + before - 2 * reference(flat))[12:].sum() / 1e-8, rtol=1e-4)


@pytest.mark.exhaustive
def test_a_state_that_falls_far_behind_can_recover_in_a_long_sequence():
    x = np.repeat([0.0, 10.0], [2000, 2001])

    def log_prob(locs):
        return model(np.ones(2), np.eye(2), locs, len(x)).log_prob(x)

    value, slopes = run(jax.value_and_grad(log_prob), np.float32([0, 10]))
    assert_allclose(value, stats.norm.logpdf(x, 10).sum() - np.log(2), rtol=1e-6)
    assert_allclose(slopes, [0, -20_000], rtol=1e-5, atol=1e-3)


@pytest.mark.exhaustive
def test_a_sequence_that_cannot_occur():
    def infer(x):
        emission = Categorical(probs=np.eye(2))
        d = HiddenMarkov(Categorical(probs=[1, 0]), emission, emission, 2)
        return d.log_prob(x), d.posterior_marginals(x).probs, d.viterbi(x)

    log_prob, marginals, paths = run(infer, np.array([[0, 0], [0, 1], [0, nan]]))
    assert_array_equal(log_prob, [0, -np.inf, nan])
    assert_array_equal(marginals[:, 1], [[1, 0], [nan, nan], [nan, nan]])
    assert_array_equal(paths, [[0, 0], [-1, -1], [-1, -1]])


def test_vector_observations_have_the_covariance_of_the_paths():
    locs = np.stack([LOCS, LOCS**2], 1)
    d = model().replace(emission=Normal(locs).to_event(1))
    paths, prior = every_path([nan] * 4)
    wanted = np.cov(locs[paths].reshape(-1, 8).T, aweights=prior, bias=True) + np.eye(8)
    assert_allclose(run(d.covariance).reshape(8, 8), wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HiddenMarkov(START, MOVES, Normal(LOCS), 4), "initial must be a Categorical"),
        (lambda: model(moves=np.eye(2)), "initial has 3 states, but transition leads to 2"),
        (lambda: model(locs=LOCS[:2]), r"emission has batch_shape \(2,\)"),
        (lambda: model(steps=0), "num_steps must be at least 1"),
        (lambda: model().log_prob(X[:3]), r"not the event_shape \(4,\)"),
        (lambda: model().viterbi(X, mask=3), "From lengths"),
        (lambda: model().log_prob([X, X], np.ones((3, 4), bool)), "one row of the mask for each"),
        (lambda: dist.kl_divergence(model(), model()), "kl_monte_carlo"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        make()


@pytest.mark.exhaustive
def test_an_outlier_that_no_state_explains_better_tells_nothing():
    def infer(x):
        d = model(locs=np.zeros(3), start=START[::-1])
        return d.posterior_marginals(x).probs, d.viterbi(x)

    marginals, path = run(infer, np.float32([1e4, 1e4, 0, 1e4]))
    priors = [START[::-1] @ np.linalg.matrix_power(MOVES, step) for step in range(4)]
    assert_allclose(marginals, priors, atol=1e-6)
    assert_array_equal(path, [2, 2, 2, 2])
