import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import vernal as vn
from tests.distributions.families import ROOT, TRIPLE, run
from vernal import constraints, nn
from vernal import distributions as dist
from vernal.bijectors import (
    Affine,
    Bijector,
    Chain,
    Exp,
    Inverse,
    Sigmoid,
    Softplus,
    StickBreaking,
    Tanh,
    TriangularAffine,
    biject_to,
)

X = np.float32([0.5, -1.25, 2.0])
LOWER = np.tril_indices(2)


class Sinh(Bijector):
    def _forward(self, x):
        return jnp.sinh(x)

    def _inverse(self, y):
        return jnp.arcsinh(y)


def broken_stick(x):
    shares, left = [], 1.0
    for index, logit in enumerate(x):
        shares.append(left * special.expit(logit - np.log(len(x) - index)))
        left -= shares[-1]
    return np.array([*shares, left])


def factor(x):
    return np.array([[np.exp(x[0]), 0], [x[1], np.exp(x[2])]])


# Each bijector, and the same map in NumPy.
MAPS = {
    "affine": (lambda: Affine(TRIPLE, -2.0), lambda x: TRIPLE - 2 * x),
    "triangular": (lambda: TriangularAffine(TRIPLE, ROOT), lambda x: TRIPLE + ROOT @ x),
    "exp": (Exp, np.exp),
    "softplus": (Softplus, lambda x: np.logaddexp(0, x)),
    "sigmoid": (Sigmoid, special.expit),
    "tanh": (Tanh, np.tanh),
    "user": (Sinh, np.sinh),
    "stick_breaking": (StickBreaking, broken_stick),
    "chain": (
        lambda: Chain([StickBreaking(), Affine(1.0, TRIPLE), Inverse(Exp()), Softplus()]),
        lambda x: broken_stick(1 + TRIPLE * np.log(np.logaddexp(0, x))),
    ),
    "identity": (lambda: biject_to(constraints.real_vector), lambda x: x),
    "mixed_bounds": (
        lambda: biject_to(constraints.interval([1, -inf, 2], [inf, 0, 6])),
        lambda x: np.array([1 + np.exp(x[0]), -np.exp(-x[1]), 2 + 4 * special.expit(x[2])]),
    ),
    "support": (
        lambda: biject_to(dist.Uniform(-1.0, np.ones(3)).to_event().support),
        lambda x: np.tanh(x / 2),
    ),
    "lower_cholesky": (lambda: biject_to(constraints.lower_cholesky), factor),
    "positive_definite": (
        lambda: biject_to(constraints.positive_definite),
        lambda x: factor(x) @ factor(x).T,
    ),
}


@pytest.mark.parametrize("name", MAPS)
def test_both_ways_match_numpy_and_the_determinant_of_finite_differences(name):
    make, reference = MAPS[name]

    def both_ways(xs):
        bijector = make()
        ys, there = bijector.forward_and_log_det(xs)
        return ys, there, *bijector.inverse_and_log_det(ys)

    ys, there, xs, back = run(both_ways, np.stack([X / 2, X]))

    def free(x):
        y = reference(x)
        return y[LOWER] if y.ndim == 2 else y[:3]

    jacobian = [(free(X + step) - free(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(ys[1], reference(X.astype(float)), rtol=1e-5, atol=1e-7)
    assert_allclose(xs, [X / 2, X], rtol=2e-5)
    assert there.shape == back.shape == ((2,) if make().domain.event_rank else (2, 3))
    assert_allclose(there[1].sum(), np.linalg.slogdet(jacobian)[1], rtol=1e-5, atol=1e-6)
    assert_allclose(back, -there, rtol=2e-5, atol=1e-6)


def test_log_determinants_and_their_slopes_are_exact_where_the_map_saturates():
    def at(x):
        maps = Tanh(), Sigmoid(), Softplus()
        return [jax.value_and_grad(b.forward_log_det_jacobian)(x) for b in maps]

    assert_allclose(run(at, -200.0), [[np.log(4) - 400, 2], [-200, 1], [-200, 1]], rtol=1e-6)
    assert_allclose(run(at, 0.0), [[0, 0], [-np.log(4), 0], [-np.log(2), 0.5]], atol=1e-6)


def test_a_mapped_bijector_has_a_batch_axis_that_can_be_indexed():
    def make(scale):
        return Chain([TriangularAffine(TRIPLE, ROOT), Tanh(), Affine(0.0, scale)])

    def compute(scales):
        chain = jax.vmap(make)(scales)
        assert chain.batch_shape == (2,)
        return chain.forward(X), chain[1].forward(X)

    every, last = run(compute, np.float32([1, 3]))
    assert_allclose(every, [TRIPLE + ROOT @ np.tanh(s * X) for s in (1, 3)], rtol=1e-5)
    assert_allclose(last, every[1], rtol=1e-6)


def test_what_is_outside_the_domain_or_invalid_gives_nan():
    def compute(zero):
        return [
            *Exp().inverse_and_log_det(zero - 1),
            Affine(0.0, zero).forward(1.0),
            StickBreaking().inverse_log_det_jacobian(zero + jnp.ones(3)),
        ]

    assert_array_equal(run(compute, 0.0), [nan] * 4)


def test_a_bijector_is_trained_through_learnable(key):
    bijector = Chain([Exp(), TriangularAffine(TRIPLE, ROOT)])
    with pytest.raises(ValueError, match=r"bare Chain.*nn\.Learnable"):
        vn.TrainState.create(nn.Sequential([bijector]), optax.sgd(0.1), key)
    found = run(lambda: nn.Learnable(bijector, fixed={"shift": np.zeros(3)})().forward(X))
    assert_allclose(found, np.exp(ROOT @ X), rtol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Affine(0, 0), "Affine: scale must be finite and not 0"),
        (lambda: Affine([0, 0]).forward([1, 2, 3]), "does not broadcast"),
        (lambda: TriangularAffine([0, 0], ROOT), "shift has 2 coordinates, but scale_tril is 3 by"),
        (lambda: TriangularAffine(TRIPLE, ROOT).inverse([1, 2]), "3 coordinates, but got .* 2"),
        (lambda: StickBreaking().forward(1.0), "at least that many axes"),
        (lambda: Chain(Exp()), "Chain takes a list"),
        (lambda: Chain([Exp]), r"Call it: Exp\(\)"),
        (lambda: Chain([Exp(), StickBreaking()]), "Exp takes values that are finite, but"),
        (lambda: biject_to(constraints.nonnegative_integer), "No smooth map"),
        (lambda: biject_to(constraints.greater_than("low")), "'low' is a name"),
        (lambda: biject_to(constraints.lower_cholesky).forward(np.ones(4)), r"triangle.*n \+ 1"),
        (lambda: biject_to(constraints.corr_cholesky).forward(np.ones(4)), "triangle.*n - 1"),
        (lambda: biject_to(constraints.corr_cholesky).inverse(np.ones((2, 3))), "a square matrix"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
