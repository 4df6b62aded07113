"""The sets of ranks, angles, directions and correlation factors, and the maps onto them."""

import jax
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose

from tests.distributions.families import run
from vernal import bijectors, constraints

SETS = {
    "ordered_vector": (constraints.ordered_vector, 3, lambda y: y, [[1, 1, 2], [2, 1, 3]]),
    "circular": (constraints.circular, (), lambda y: y[None], [inf]),
    "sphere": (constraints.sphere, 3, lambda y: y, [[1, 1, 0], [0, 0, 0]]),
    "corr_cholesky": (
        constraints.corr_cholesky,
        6,
        lambda y: y[np.tril_indices(4, -1)],
        [np.tri(2), -np.eye(2)],
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_the_map_reaches_the_set_comes_back_and_has_the_volume_of_its_jacobian(name):
    constraint, shape, coordinates, outside = SETS[name]
    onto = bijectors.biject_to(constraint)

    def results(x):
        y, log_det = onto.forward_and_log_det(x)
        jacobian = jax.jacfwd(lambda x: coordinates(onto.forward(x)))(x)
        return y, log_det, onto.inverse(y), jacobian.reshape(-1, x.size)

    x = np.float32(np.random.default_rng(0).normal(size=shape))
    y, log_det, back, jacobian = run(results, x)
    assert constraint.contains(y)
    assert not constraint.contains(np.array(outside, float)).any()
    assert_allclose(back, x, rtol=1e-5, atol=1e-6)
    assert_allclose(log_det, np.linalg.slogdet(jacobian.T @ jacobian)[1] / 2, atol=1e-5)


@pytest.mark.parametrize("name", SETS)
def test_any_output_of_a_network_gives_a_valid_value(name):
    constraint, shape, *_ = SETS[name]
    raw = np.random.default_rng(0).normal(size=(4, 20, *np.ones(shape).shape))
    raw = (raw.T * [0, 1, 100, 1e6]).T.astype(np.float32)
    assert constraint.contains(run(constraint._constrain, raw)).all()
