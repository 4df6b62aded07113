import itertools

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.distributions.families import run
from tests.reference import special
from vernal.special.incomplete import log_beta_tails, log_gamma_tails
from vernal.special.logs import Positive, and_complement

# On both sides of every change of regime, and on it.
SHAPES = [1e-3, 0.5, 1, 1.999, 2, 30]


def assert_values_and_gradients(function, tails, points):
    def logs(*point):
        return jnp.stack(function(*point))

    def reference(side, *point):
        return special.log_first(tails(*point)[:: 1 - 2 * side])

    def slope(side, point, which):
        def moved(step):
            return reference(side, *(x * (1 + step * (i == which)) for i, x in enumerate(point)))

        return (moved(mpmath.mpf(1e-20)) - moved(mpmath.mpf(-1e-20))) / 2e-20

    points = np.float32(points)
    every = tuple(range(points.shape[1]))
    values, slopes = run(
        jax.vmap(lambda *p: (logs(*p), jnp.stack(jax.jacrev(logs, every)(*p), -1))), *points.T
    )
    exact = [[mpmath.mpf(float(x)) for x in point] for point in points]
    wanted = np.array([[reference(side, *p) for side in (0, 1)] for p in exact], float)
    wanted_slopes = np.array(
        [[[slope(side, p, i) for i in every] for side in (0, 1)] for p in exact], float
    )
    assert_allclose(values, wanted, rtol=3e-5, atol=1e-37)
    # Slopes are by the log of each argument, and judged against the largest of them.
    largest = abs(wanted_slopes).max(-1, keepdims=True)
    assert (abs(slopes * points[:, None] - wanted_slopes) <= 1e-4 * largest + 1e-30).all()


@pytest.mark.exhaustive
def test_incomplete_gamma_and_its_gradients_match_mpmath():
    assert_values_and_gradients(
        lambda a, x: log_gamma_tails(a, Positive.of(x)),
        special.gamma_tails,
        list(itertools.product(SHAPES, [1e-20, 1e-3, 0.999, 1, 2, 30, 500])),
    )


@pytest.mark.exhaustive
def test_incomplete_beta_and_its_gradients_match_mpmath():
    assert_values_and_gradients(
        lambda a, b, x: log_beta_tails(a, b, *and_complement(x)),
        lambda a, b, x: special.beta_tails(a, b, x, 1 - x),
        list(itertools.product(SHAPES, [1e-3, 2, 4, 30], [1e-10, 0.25, 0.5, 0.9375])),
    )
