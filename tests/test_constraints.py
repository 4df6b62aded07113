import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from tests.distributions.families import run
from vernal import constraints as c

EYE = np.eye(2)
# Each constraint, with values inside it and values outside.
MEMBERS = {
    "real": (c.real, [0, -1e38], [inf, -inf, nan]),
    "positive": (c.positive, [1e-30, 5], [0, -1, inf, nan]),
    "nonnegative": (c.nonnegative, [0, 5], [-1e-30, inf, nan]),
    "unit_interval": (c.unit_interval, [0, 1], [-0.1, 1.1, nan]),
    "less_than": (c.less_than(2), [1.9], [2, -inf]),
    "list_bound": (c.greater_than([0, 1]), [[1, 2]], [[0, 1]]),
    "integers": (c.integer_interval(1, 3), [1, 3], [0, 1.5, 4, nan]),
    "counts": (c.nonnegative_integer, [0, 1e20], [-1, 0.5, inf]),
    "real_vector": (c.real_vector, [[0, 1]], [[0, nan], [inf, 0]]),
    "lower_cholesky": (c.lower_cholesky, [[[1, 0], [-5, 2]]], [EYE + EYE[::-1], -EYE, nan * EYE]),
    "positive_definite": (
        c.positive_definite,
        [[[2, -1], [-1, 2]], np.diag([1e-30, 1e30]), 1 + 1e-5 * EYE],
        [np.ones((2, 2)), np.tri(2), 0 * EYE, -EYE, nan * EYE],
    ),
}
# Each continuous constraint, with the shape of a value.
DOMAINS = {
    "real": (c.real, (3,)),
    "positive": (c.positive, (3,)),
    "above_a_large_bound": (c.greater_than(-8.0), (3,)),
    "below": (c.less_than(2), (3,)),
    "between": (c.interval(-1, 3), (3,)),
    "infinite_in_places": (c.interval([-inf, 0, -inf, 1], [inf, inf, 0, 2]), (4,)),
    "open_numpy_bound": (c.greater_than(np.float32(-inf)), (3,)),
    "lower_cholesky": (c.lower_cholesky, (4, 4)),
    "positive_definite": (c.positive_definite, (4, 4)),
}


@pytest.mark.parametrize("name", MEMBERS)
def test_numpy_and_jax_agree_on_what_is_inside(name):
    constraint, inside, outside = MEMBERS[name]
    values = np.array([*inside, *outside], np.float32)
    on_host = constraint.contains(values)
    assert isinstance(on_host, np.ndarray)
    for found in (on_host, run(lambda x: constraint.contains(x), values)):
        assert found[: len(inside)].all()
        assert not found[len(inside) :].any()


def test_contains_takes_numbers_lists_and_integer_matrices():
    assert c.nonnegative_integer.contains(3)
    assert c.nonnegative_integer.contains(np.array(True))
    assert c.positive_definite.contains([[2, 1], [1, 2]])
    assert not c.positive_definite.contains(np.eye(2, 3))
    assert not c.lower_cholesky.contains(np.eye(3, 2))


@pytest.mark.parametrize("name", DOMAINS)
def test_raw_numbers_map_inside_and_back_with_finite_gradients(name):
    constraint, shape = DOMAINS[name]
    raw_shape, rng = constraint._raw_shape(shape), np.random.default_rng(0)
    mild = rng.normal(size=(5, *raw_shape)) / 2
    wild = rng.choice([-1e6, -200, -20, 0, 20, 1e6], size=(200, *raw_shape))

    def results(mild, wild):
        gradient = jax.grad(lambda raw: constraint._constrain(raw).sum())(wild)
        values = constraint._constrain(wild)
        back = constraint._unconstrain(constraint._constrain(mild))
        example = constraint._example(shape, jnp.float32)
        return values, back, gradient, constraint.contains(values), constraint.contains(example)

    values, back, gradient, *is_inside = run(results, mild, wild)
    assert values.shape == (200, *shape)
    assert all(flags.all() for flags in (*is_inside, constraint.contains(values)))
    assert_allclose(back, mild, atol=1e-5)
    assert np.isfinite(gradient).all()


def test_a_large_random_factor_is_well_conditioned():
    raw = np.random.default_rng(0).normal(size=100 * 101 // 2) / 2
    assert np.linalg.cond(run(lambda raw: c.lower_cholesky._constrain(raw), raw)) < 100


def test_an_empty_interval_is_refused():
    for make in (lambda: c.interval(3, 1), lambda: c.greater_than(nan), lambda: c.less_than(-inf)):
        with pytest.raises(ValueError, match="No number lies between"):
            make()


def test_a_named_bound_takes_that_parameters_value():
    bound = c.greater_than("low")._bind({"low": np.array([0, 2])})
    assert_array_equal(bound.contains(1), [True, False])


def test_constraints_describe_themselves():
    assert str(c.integer_interval(0, 2)) == "a whole number and at least 0 and at most 2"
    assert str(c.greater_than("low")) == "finite and above low"
    assert str(c.real_vector) == "finite in every entry"
