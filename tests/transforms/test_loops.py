import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter, assert_trees_close, assert_trees_equal
from vernal import distributions as dist

# Each applies `update` to a carry three times.
LOOPS = {
    "scan": lambda update, init: vn.filter_scan(lambda c, _: (update(c), None), init, length=3)[0],
    "fori_loop": lambda update, init: vn.filter_fori_loop(0, 3, lambda _, c: update(c), init),
    "while_loop": lambda update, init: vn.filter_while_loop(
        lambda c: c[0] < 3, lambda c: (c[0] + 1, update(c[1])), (0, init)
    )[1],
}
each_loop = pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)


def test_a_function_leaf_survives_in_the_carry(key):
    mlp, xs = eqx.nn.MLP(2, 1, 4, 1, key=key), jnp.ones((3, 2))
    carried, ys = vn.filter_scan(lambda m, x: (m, m(x)), mlp, xs)
    assert_trees_equal(carried, mlp)
    assert_trees_close(ys, jax.vmap(mlp)(xs))


def test_a_bound_method_can_be_the_body():
    class Accumulator(vn.Module):
        w: jax.Array

        def step(self, c, x):
            return c + self.w * x, c

    total, before = vn.filter_scan(Accumulator(jnp.asarray(2.0)).step, 0.0, jnp.arange(3.0))
    assert (float(total), before.tolist()) == (6.0, [0, 0, 2])


def test_position_says_whether_weights_are_scanned_over():
    layers = vn.stack([Counter(2.0), Counter(3.0), Counter(5.0)])
    y, layers = vn.filter_scan(lambda x, layer: layer(x), 1.0, layers)
    assert (float(y), layers.calls.tolist()) == (30.0, [1, 1, 1])
    shared, ys = vn.filter_scan(lambda m, x: m(x)[::-1], Counter(2.0), jnp.arange(3.0))
    assert (int(shared.calls), ys.tolist()) == (3, [0, 2, 4])


def test_it_lowers_to_the_same_program_as_a_hand_partitioned_scan(key):
    mlp, xs = eqx.nn.MLP(2, 2, 4, 1, key=key), jnp.ones((3, 2))
    params, static = eqx.partition(mlp, eqx.is_array)

    def body(carry, x):
        model, h = carry
        return (model, model(h + x)), h.sum()

    def filtered(params, xs):
        (model, h), ys = vn.filter_scan(body, (eqx.combine(params, static), xs[0]), xs)
        return eqx.filter(model, eqx.is_array), h, ys

    def by_hand(params, xs):
        def on_arrays(carry, x):
            (model, h), y = body((eqx.combine(carry[0], static), carry[1]), x)
            return (eqx.filter(model, eqx.is_array), h), y

        (params, h), ys = jax.lax.scan(on_arrays, (params, xs[0]), xs)
        return params, h, ys

    texts = [jax.jit(f).lower(params, xs).as_text() for f in (filtered, by_hand)]
    assert texts[0].replace("filtered", "by_hand") == texts[1]


def test_distributions_are_scanned_over_and_emitted():
    def step(total, d):
        return total + d.mean(), d.replace(scale=1 + total)

    total, emitted = vn.filter_scan(step, 0.0, dist.Normal(jnp.arange(1.0, 4.0), 7.0), reverse=True)
    assert (float(total), emitted.stddev().tolist()) == (6.0, [6, 4, 1])


@each_loop
def test_a_shared_parameter_is_widened_when_the_body_needs_it(loop):
    def update(d):
        return d.replace(scale=d.scale + d.loc)

    d = loop(update, dist.Normal(jnp.array([1.0, 2.0]), 1.0))
    assert d.stddev().tolist() == [4, 7]


@each_loop
def test_a_body_may_return_a_more_compact_value_and_others_stay_compact(loop):
    d = loop(lambda d: d.replace(loc=5.0, scale=jnp.ones(2)), dist.Normal(jnp.zeros(2), 2.0))
    assert d.mean().tolist() == [5, 5]
    assert loop(lambda d: d.replace(loc=d.loc + 1), dist.Normal(jnp.zeros(9), 1.0)).scale.size == 1


def test_an_inner_loop_does_not_catch_the_widening_of_an_outer_one():
    def update(d):
        return LOOPS["scan"](lambda d: d.replace(scale=d.scale + d.loc), d)

    d = LOOPS["fori_loop"](update, dist.Normal(jnp.array([1.0, 2.0]), 1.0))
    assert d.stddev().tolist() == [10, 19]


@each_loop
def test_numbers_become_arrays_except_inside_modules(loop):
    def update(carry):
        number, dropout = carry
        assert isinstance(dropout.p, float)
        return number + 0.5, dropout

    number, dropout = loop(update, (0, eqx.nn.Dropout(0.25)))
    assert (number.dtype, float(number), dropout.p) == (jnp.float32, 1.5, 0.25)


@each_loop
def test_numpy_float64_and_constant_results_fit_the_carry(loop):
    first, second = loop(lambda c: (c[0] * 2, 7), (np.ones(2), jnp.zeros((), jnp.float16)))
    assert (first.tolist(), second.dtype, float(second)) == ([8, 8], jnp.float16, 7.0)


@each_loop
@pytest.mark.parametrize(
    ("init", "result", "message"),
    [
        (
            "cold",
            "hot",
            r"static value of .*\['a'\] is 'cold' going in but 'hot'.*make it an array",
        ),
        ((1,), (1, 2), r"structure of .*\['a'\] is a tuple of 1 going in but a tuple of 2.*same"),
        (None, np.ones(2), r"structure of .*\['a'\] is None going in but an array of shape \(2,\)"),
        (np.ones(1), np.ones(2), r"shape of .*\['a'\] is \(1,\) going in but \(2,\).*Start with"),
        (np.int32(1), np.float32(1), r"dtype of .*\['a'\] is int32 going in but float32.*astype"),
        (eqx.nn.Dropout(0.1), eqx.nn.Dropout(0.2), r"\['a'\]\.p is 0\.1 going in but 0\.2"),
        (vn.nn.BatchNorm(1, eps=1), vn.nn.BatchNorm(1, eps=2), r"\.eps is 1\.0 going in but 2\.0"),
        (dist.Normal(np.ones(1)), dist.Normal(np.ones(2)), r"\.loc is \(1,\) going in but \(2,\)"),
        (dist.Normal(), dist.StudentT(3), "is a Normal going in but a StudentT"),
    ],
)
def test_a_carry_that_changes_is_named_with_both_values(loop, init, result, message):
    with pytest.raises(TypeError, match=message):
        loop(lambda _: {"a": result}, {"a": init})


@pytest.mark.parametrize("reverse", [False, True])
def test_length_zero_gives_the_initial_carry_and_empty_outputs(reverse):
    def step(counter, x):
        y, counter = counter(x)
        return counter, (dist.Normal(y, 1.0), "tag")

    counter, (d, tag) = vn.filter_scan(step, Counter(), jnp.zeros((0, 2)), reverse=reverse)
    assert (int(counter.calls), d.batch_shape, tag) == (0, (0, 2), "tag")
    assert vn.filter_scan(lambda c, _: (c, c), 1.0, length=0)[1].shape == (0,)


def test_the_other_loops_take_length_zero_too():
    empty = dist.Normal(jnp.zeros(0), 1.0)
    assert vn.filter_map(lambda d: d, empty).batch_shape == (0,)
    assert vn.filter_map(lambda d: d.mean(), empty, batch_size=4).shape == (0,)
    assert vn.filter_associative_scan(lambda a, b: b, empty).batch_shape == (0,)
    assert vn.filter_fori_loop(3, 3, lambda i, c: c + 1, 5) == 5


def test_unequal_lengths_are_named():
    xs = {"a": jnp.ones(2), "b": dist.Normal(jnp.ones(3), 1.0)}
    message = r"length 2 in \w+\['a'\] but 3 in \w+\['b'\]\. Give them equal lengths"
    with pytest.raises(ValueError, match=message):
        vn.filter_scan(lambda c, x: (c, None), 0, xs)
    with pytest.raises(ValueError, match=message):
        vn.filter_map(lambda x: x, xs)
    with pytest.raises(ValueError, match=message):
        vn.filter_associative_scan(lambda a, b: b, xs)
    with pytest.raises(ValueError, match="length 5 in length but 2 in xs"):
        vn.filter_scan(lambda c, x: (c, None), 0, jnp.ones(2), length=5)


def test_scanning_over_an_event_is_refused():
    with pytest.raises(ValueError, match=r"past the batch axes of xs.*batch_shape \(\)"):
        vn.filter_scan(lambda c, d: (c, None), 0, dist.Normal(jnp.ones(3), 1.0).to_event(1))


def test_a_body_must_return_a_pair():
    with pytest.raises(TypeError, match=r"Return \(carry, y\)"):
        vn.filter_scan(lambda c, x: c, 0, jnp.ones(2))


def test_a_traced_bound_works_under_jit_and_vmap():
    def count(n):
        return vn.filter_fori_loop(0, n, lambda i, m: m(1.0)[1], Counter())

    assert vn.filter_jit(vn.filter_vmap(count))(jnp.array([0, 2, 5])).calls.tolist() == [0, 2, 5]


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("reverse", [False, True])
def test_the_axis_of_an_associative_scan_is_resolved_for_each_value(reverse):
    def add(a, b):
        return dist.Normal(a[0].mean() + b[0].mean(), 1.0).to_event(1), a[1] + b[1], a[2] + b[2]

    x = np.arange(24.0).reshape(2, 4, 3)
    elems = (dist.Normal(x, 1.0).to_event(1), x[0, :, 0], x.transpose(0, 2, 1))
    d, vector, cube = vn.filter_associative_scan(add, elems, reverse=reverse, axis=-1)
    expected = x[:, ::-1].cumsum(1)[:, ::-1] if reverse else x.cumsum(1)
    np.testing.assert_array_equal(d.mean(), expected)
    np.testing.assert_array_equal(vector, expected[0, :, 0])
    np.testing.assert_array_equal(cube, expected.transpose(0, 2, 1))


def test_an_associative_scan_names_a_static_value_that_changes():
    with pytest.raises(TypeError, match=r"elems\[1\] is 'a' going in but 'aa'"):
        vn.filter_associative_scan(lambda a, b: (b[0], a[1] + b[1]), (jnp.ones(4), "a"))


def test_one_promotion_may_lead_to_another():
    (total, before), _ = vn.filter_scan(lambda c, x: ((c[0] + x, c[0]), None), (0, 0), jnp.ones(3))
    assert (float(total), float(before), before.dtype) == (3.0, 2.0, jnp.float32)


def test_a_distribution_of_python_numbers_takes_the_width_of_the_data(x64):
    xs = np.ones(3, np.float32)
    d, _ = vn.filter_scan(lambda d, x: (d.replace(loc=d.loc + x), None), dist.Normal(0.0, 1.0), xs)
    assert (d.dtype, float(d.loc)) == (jnp.float32, 3.0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", [jax.checking_leaks, jax.disable_jit])
def test_widening_works_in_the_debugging_modes_of_jax(mode):
    def run(locs):
        return vn.filter_scan(lambda d, _: (d.replace(scale=locs), d), dist.Normal(locs), length=2)

    with mode():
        assert jax.jit(run)(jnp.array([2.0, 3.0]))[1].stddev().tolist() == [[1, 1], [2, 3]]


def test_a_python_number_among_the_elements_of_an_associative_scan_is_static():
    sums, two = vn.filter_associative_scan(lambda a, b: (a[0] + b[0], a[1]), (jnp.ones(3), 2))
    assert (sums.tolist(), two) == ([1, 2, 3], 2)
