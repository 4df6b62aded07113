"""The layers of flows. `check_bijector` runs on each in `tests/testing`."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.families.continuous.spline import textbook_spline
from tests.support import shaken
from vernal import bijectors
from vernal import distributions as dist
from vernal.bijectors import RationalQuadraticSpline as Spline

WIDTHS, HEIGHTS = [1.0, 2.0, 1.0], [0.5, 0.1, 3.0]
FORMS = {  # The slopes that are given, and those at all four knots.
    "linear": ([0.2, 3.0], [1, 0.2, 3, 1]),
    "bounded": ([5.0, 0.2, 3.0, 0.1], [5, 0.2, 3, 0.1]),
    "circular": ([5.0, 0.2, 3.0], [5, 0.2, 3, 5]),
}


def stack(key, depth=3, size=3, **options):
    def make_layer(key):
        mask, order = np.arange(size) % 2, jax.random.permutation(key, size)
        coupling = bijectors.Coupling(mask, Spline(bins=3), key=key, width=8, **options)
        return bijectors.Chain([bijectors.LULinear(size), bijectors.Permute(order), coupling])

    return bijectors.Stack(make_layer, depth, key=key)


@pytest.mark.parametrize("boundary", FORMS)
def test_a_spline_is_the_textbook_one_with_its_slope_on_knots_and_bounds(boundary):
    given, slopes = FORMS[boundary]
    spline = Spline(WIDTHS, HEIGHTS, given, low=-1, high=3, boundary=boundary)
    x = np.linspace(-1, 3, 33, dtype=np.float32)  # All four knots are among them.
    y, slope = np.transpose([textbook_spline(WIDTHS, HEIGHTS, slopes, -1, 3, at) for at in x])

    @jax.jit
    def both_ways(x, y):
        derivative = jax.grad(lambda x: spline.forward(x).sum())(x)
        return *spline.forward_and_log_det(x), derivative, *spline.inverse_and_log_det(y)

    found, log_det, derivative, back, log_det_back = both_ways(x, y.astype(np.float32))
    assert_allclose([found, log_det, derivative], [y, np.log(slope), slope], rtol=1e-5, atol=2e-6)
    assert_allclose([back, log_det_back], [x, -np.log(slope)], atol=1e-4)
    assert_array_equal(np.asarray([found, back])[:, [0, -1]], [[-1, 3], [-1, 3]])


def test_outside_its_interval_a_spline_is_the_identity_or_undefined():
    far = np.float32([-1e30, -4.5, 7, 3e38])
    assert_array_equal(Spline(WIDTHS, HEIGHTS).forward_and_log_det(far), [far, [0] * 4])
    assert np.isnan(Spline(WIDTHS, HEIGHTS, boundary="bounded").forward(far)).all()


@pytest.mark.parametrize("template", [Spline(bins=4), bijectors.Affine()], ids=["spline", "affine"])
def test_extreme_outputs_and_far_points_give_finite_densities_and_gradients(template, key):
    layer = bijectors.Coupling([1, 0], template, key=key, width=4, depth=1)
    count = layer.network.layers[-1].bias.size
    rng = np.random.default_rng(0)
    biases = rng.choice([-np.inf, -1e30, -50, 0, 50, 1e30, np.inf], (60, count)).astype("f4")
    grid = np.float32([-1e6, -4, -2, 0, 1e-30, 2, 3.999999, 4, 1e6])
    points = np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 2)

    def log_prob(bias, y):
        own = eqx.tree_at(lambda layer: layer.network.layers[-1].bias, layer, bias)
        return dist.Transformed(dist.Normal(jnp.zeros(2)), own).log_prob(y)

    each = jax.vmap(jax.vmap(jax.value_and_grad(log_prob, (0, 1)), (None, 0)), (0, None))
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(jax.jit(each)(biases, points)))


def test_layers_start_as_the_identity(key):
    x = np.random.default_rng(0).normal(0, 3, (50, 3)).astype(np.float32)
    layers = [
        bijectors.Coupling([1, 0, 0], key=key, condition_size=1),
        bijectors.MaskedAutoregressive(3, bijectors.Affine(), key=key, condition_size=1),
        bijectors.LULinear(3),
        Spline(),
    ]
    y, log_det = bijectors.Chain(layers).given([2.0]).inverse_and_log_det(x)
    assert_allclose(y, x, atol=2e-6)
    assert_allclose(log_det, 0, atol=2e-6)


def test_each_coordinate_depends_on_what_its_mask_or_order_allows(key):
    options = {"key": key, "width": 16, "condition_size": 1, "activation": jnp.tanh}
    coupling = bijectors.Coupling([0, 1, 0, 1], bijectors.Affine(), **options)
    ordered = bijectors.MaskedAutoregressive(4, bijectors.Affine(), **options)

    @vn.filter_jit
    def reach(layer):
        def inverse(y, condition):
            return layer.given(condition).inverse(y)

        return jnp.hstack(jax.jacfwd(inverse, (0, 1))(jnp.arange(4.0), jnp.ones(1))) != 0

    wanted = [[1, 1, 0, 1, 1], [0, 1, 0, 0, 0], [0, 1, 1, 1, 1], [0, 0, 0, 1, 0]]
    assert_array_equal(reach(shaken(coupling)), wanted)
    assert_array_equal(reach(shaken(ordered)), np.c_[np.tri(4), np.ones(4)])


def test_a_layer_of_angles_is_continuous_where_the_ends_meet(key):
    circle = Spline(bins=3, low=0, high=1, boundary="circular")

    def make_layer(key):
        swap = bijectors.Permute([1, 0], within=circle.domain)
        return bijectors.Chain([swap, bijectors.Coupling([1, 0], circle, key=key, width=8)])

    layer = shaken(bijectors.Stack(make_layer, 2, key=key), 1.0)
    torus = dist.Transformed(dist.Uniform(jnp.zeros(2), 1.0), layer)
    ends = torus.log_prob([[[0, 0.3], [0.6, 0]], [[1, 0.3], [0.6, 1]]])
    assert_allclose(*ends, atol=1e-4)
    assert abs(ends).min() > 0.01


def test_a_stack_is_a_loop_over_its_layers_and_shares_them_among_conditions(key):
    layers = shaken(stack(key, condition_size=2))
    x, conditions = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
    given = layers.given(conditions[:, :2])
    y, total = x, 0
    for layer in layers.layers:
        y, log_det = layer.given(conditions[:, :2]).forward_and_log_det(y)
        total += log_det
    found = given.forward_and_log_det(x)
    assert_allclose(found[0], y, atol=1e-5)
    assert_allclose(found[1], total, atol=1e-5)
    sizes = [sum(np.size(a) for a in jax.tree.leaves(b)) for b in (given, layers)]
    assert sizes[0] - sizes[1] == 5 * 2


def test_layers_pass_through_plain_jit_and_vmap(key):
    layer = shaken(bijectors.Coupling([1, 0], bijectors.Affine(), key=key, condition_size=1))
    conditions, x = jnp.arange(3.0)[:, None], jnp.ones(2)
    mapped = jax.jit(jax.vmap(lambda condition: layer.given(condition)))(conditions)
    found = jax.jit(lambda b: b.forward(x))(mapped)
    assert_allclose(found, [layer.given(c).forward(x) for c in conditions], rtol=1e-5)


def test_the_program_of_a_stack_does_not_grow_with_its_depth(key):
    def length(depth):
        layers = vn.filter_eval_shape(stack, key, depth)
        blank = jax.tree.map(
            lambda a: np.zeros(a.shape, a.dtype) if hasattr(a, "shape") else a, layers
        )
        return str(jax.make_jaxpr(blank.inverse_and_log_det)(jnp.ones(3))).count(" = ")

    assert length(4) == length(32)


def test_lu_linear_is_the_product_of_its_factors():
    layer = shaken(bijectors.LULinear(3), 1.0)
    weight, x = np.asarray(layer.factors.weight), np.float32([1, -2, 3])
    matrix = (np.tril(weight, -1) + np.eye(3)) @ (
        np.triu(weight, 1) + np.diag(np.exp(weight.diagonal()))
    )
    d = dist.Transformed(dist.Normal(x, 1.0), layer)
    assert_allclose(d.mean(), matrix @ x + layer.factors.bias, rtol=1e-5)
    assert_allclose(d.covariance(), matrix @ matrix.T, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda k: Spline([1, 2], [1, 2, 3]), "give 2 heights and 1 slopes"),
        (lambda k: Spline([1, 2], bins=3), "Drop bins"),
        (lambda k: Spline([1, -2]), "widths"),
        (lambda k: Spline(low=1, high=1), "low < high"),
        (lambda k: Spline(low=jnp.zeros(2)), "plain numbers"),
        (lambda k: Spline(boundary="round"), "Choose one of"),
        (lambda k: bijectors.Permute([0, 0]), "each of 0 to 1 once"),
        (lambda k: bijectors.Permute([0.0, 1.0]), "vector of integers"),
        (lambda k: bijectors.Coupling([1, 1], key=k), "keeps every coordinate"),
        (lambda k: bijectors.Coupling([0, 2], key=k), "one boolean for each"),
        (lambda k: bijectors.Coupling([0, 1], bijectors.Exp(), key=k), "no parameters"),
        (lambda k: bijectors.Coupling([0, 1], bijectors.LULinear(2), key=k), "single elementwise"),
        (lambda k: bijectors.Coupling([0, 1], key=k).forward(jnp.ones(3)), "of 2 coordinates"),
        (lambda k: bijectors.Coupling([0, 1], key=k).given([1.0]), "condition_size=0"),
        (lambda k: bijectors.Coupling([0], key=k, condition_size=1).forward([1.0]), "Call given"),
        (lambda k: bijectors.Coupling([0], bijectors.Affine(0, -2), key=k), "cannot start"),
        (
            lambda k: bijectors.Coupling(
                [0], bijectors.Chain([bijectors.Affine(), bijectors.Sigmoid()]), key=k
            ),
            "would move",
        ),
        (lambda k: bijectors.LULinear(2).given(1.0), "A condition is a vector"),
        (lambda k: bijectors.Stack(lambda _: bijectors.Exp(), 2, key=k), "no arrays"),
        (
            lambda k: bijectors.Stack(
                lambda _: bijectors.Chain([bijectors.Exp(), bijectors.Affine()]), 2, key=k
            ),
            "beside the Stack",
        ),
    ],
)
def test_bad_input_is_refused_with_its_fix(make, message, key):
    with pytest.raises((TypeError, ValueError), match=message):
        make(key)
