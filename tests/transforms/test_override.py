import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import scan as scan_bound_at_import

import vernal as vn
from tests.transforms.calls import FILTERED, NAMES, PLAIN, XS, in_jax, in_vernal, logging

each_name = pytest.mark.parametrize("name", NAMES)


def summed(scan=vn.filter_scan):
    return scan(lambda total, x: (total + x, None), 0.0, XS)[0]


def doubling_scan(f, init, xs, **options):
    return scan_bound_at_import(f, init, jax.tree.map(lambda x: 2 * x, xs), **options)


@each_name
def test_a_filtered_transform_calls_its_replacement_once_and_no_other(name):
    log, (call, expected) = [], FILTERED[name]
    with vn.override_context({n: logging(n, log) for n in NAMES}):
        np.testing.assert_array_equal(call(), expected)
    assert log == [name]
    np.testing.assert_array_equal(call(), expected)
    assert log == [name]


@pytest.mark.exhaustive_after(3)
@each_name
def test_a_replacement_sees_only_arrays(name):
    seen = []

    def note(values):
        seen.extend(jax.tree.leaves(values))
        return values

    def watched(argument):
        if isinstance(argument, tuple) and all(map(callable, argument)):
            return tuple(map(watched, argument))
        if callable(argument):
            return lambda *args: note(argument(*note(args)))
        return argument if isinstance(argument, int) else note(argument)

    def replacement(*args, **options):
        return in_jax(name)(*map(watched, args), **options)

    with vn.override_context({name: replacement}):
        FILTERED[name][0]()
    assert seen
    assert all(map(eqx.is_array, seen))


@pytest.mark.exhaustive_after(3)
@each_name
def test_vernal_lax_is_jax_outside_a_scope_and_the_replacement_inside(name):
    log, (call, expected) = [], PLAIN[name]
    np.testing.assert_array_equal(call(in_vernal(name)), expected)
    with vn.override_context({name: logging(name, log)}):
        np.testing.assert_array_equal(call(in_vernal(name)), expected)
        call(in_jax(name))
    assert log == [name]


def test_a_replacement_need_take_only_the_options_in_use():
    def python_scan(f, carry, xs):
        ys = []
        for index in range(len(xs[0])):
            carry, y = f(carry, [x[index] for x in xs])
            ys.append(y)
        return carry, jax.tree.map(lambda *y: jnp.stack(y), *ys)

    with vn.override_context({"lax.scan": python_scan, "vmap": lambda f: jax.vmap(f)}):
        assert summed() == 6
        assert vn.filter_vmap(jnp.negative)(XS).tolist() == [-1, -2, -3]


def test_a_replacement_gets_the_next_outer_one():
    log = []
    with vn.override_context({"lax.scan": logging("lax.scan", log, "outer")}):
        with (
            vn.override_context({"lax.cond": logging("lax.cond", log)}),
            vn.override_context({"lax.scan": logging("lax.scan", log, "inner")}),
        ):
            assert summed() == 6
        assert log == ["inner", "outer"]
        summed()
    assert log == ["inner", "outer", "outer"]


@pytest.mark.exhaustive_after(3)
@each_name
def test_the_same_transform_nested_in_the_body_still_gets_the_override(name):
    log = []

    def with_nested_call(function):
        def body(*args):
            if "entered" not in log:
                log.append("entered")
                PLAIN[name][0](in_vernal(name))
            return function(*args)

        return body

    def caller(*args, **options):
        def wrap(value):
            if isinstance(value, list):
                return list(map(wrap, value))
            return with_nested_call(value) if callable(value) else value

        options = {keyword: wrap(value) for keyword, value in options.items()}
        return in_vernal(name)(*map(wrap, args), **options)

    call = (lambda t: t(jnp.negative)(XS)) if name == "jit" else PLAIN[name][0]
    with (
        vn.override_context({name: logging(name, log, "outer")}),
        vn.override_context({name: logging(name, log, "inner")}),
    ):
        call(caller)
    assert log == ["inner", "outer", "entered", "inner", "outer"]


def test_replacements_written_with_each_other_end():
    def scan_by_fori(f, init, xs):
        return vn.lax.fori_loop(0, len(xs), lambda i, c: f(c, jnp.take(xs, i))[0], init), None

    def fori_by_scan(lower, upper, body, init):
        return vn.lax.scan(lambda c, i: (body(i, c), None), init, jnp.arange(lower, upper))[0]

    with vn.override_context({"lax.scan": scan_by_fori, "lax.fori_loop": fori_by_scan}):
        assert summed(vn.lax.scan) == 6


def test_a_scope_that_a_replacement_opens_reaches_the_body():
    log = []

    def scan(*args):
        with vn.override_context({"lax.cond": logging("lax.cond", log)}):
            return vn.lax.scan(*args)

    with vn.override_context({"lax.scan": scan}):
        vn.filter_scan(lambda c, x: (vn.filter_cond(True, lambda: c, lambda: x), None), 0.0, XS)
    assert log == ["lax.cond"]


def test_a_body_run_by_a_backward_rule_keeps_the_scope_of_its_call():
    def recompute_later(fun):
        replayed = jax.custom_vjp(fun)
        replayed.defvjp(lambda x: (fun(x), x), lambda x, g: jax.vjp(fun, x)[1](g))
        return replayed

    def loss(x):
        with vn.override_context({"checkpoint": recompute_later, "lax.scan": doubling_scan}):
            return vn.lax.checkpoint(lambda x: x * summed())(x)

    assert jax.grad(loss)(1.0) == 12


def test_a_scope_unwinds_on_an_exception():
    def broken(*args):
        raise KeyError

    with vn.override_context({"lax.scan": doubling_scan}):
        with pytest.raises(KeyError), vn.override_context({"lax.scan": broken}, patch_jax=True):
            summed()
        with pytest.raises(KeyError):
            vn.filter_scan(broken, 0.0, XS)
        assert summed() == 12
    assert summed() == 6
    assert jax.lax.scan is scan_bound_at_import


@pytest.mark.exhaustive_after(3)
@pytest.mark.parametrize(
    "cached",
    [
        jax.jit,
        eqx.filter_jit,
        vn.filter_jit,
        vn.lax.jit,
        jax.checkpoint,
        lambda f: jax.jit(lambda: jax.jit(f)()),
        lambda f: lambda: jax.lax.cond(True, f, f),
    ],
)
def test_no_trace_is_served_across_scopes(cached):
    def tripling_scan(f, init, xs):
        return vn.lax.scan(f, init, [3 * x for x in xs])

    function = cached(lambda: summed())
    results = [function()]
    with vn.override_context({"lax.scan": doubling_scan}):
        results.append(function())
        with vn.override_context({"lax.scan": tripling_scan}):
            results.append(function())
        results.append(function())
    with vn.override_context({"lax.scan": tripling_scan}):
        results.append(function())
    assert [*results, function()] == [6, 12, 36, 12, 18, 6]


def test_a_replacement_that_cannot_be_hashed_is_never_stale():
    @dataclasses.dataclass
    class Scaled:
        factor: float

        def __call__(self, f, init, xs):
            return vn.lax.scan(f, init, [self.factor * x for x in xs])

    function, replacement, results = jax.jit(summed), Scaled(2), []
    for replacement.factor in (2, 5):
        with vn.override_context({"lax.scan": replacement}):
            results.append(function())
    assert results == [12, 30]


@pytest.mark.parametrize("jit", [vn.filter_jit, vn.lax.jit])
def test_a_jit_made_before_the_scope_is_replaced_in_it_and_still_traces_once(jit):
    log, traced = [], []
    function = jit(lambda x: traced.append(1) or -x)
    with vn.override_context({"jit": logging("jit", log)}):
        assert [function(XS[0]), function(XS[1])] == [-1, -2]
    assert (len(log), len(traced)) == (2, 1)


def test_vernal_lax_jit_has_the_methods_and_the_decorator_form_of_jax():
    class Slicer:
        @vn.lax.jit(static_argnums=(0, 2))
        def first(self, x, n):
            return x[:n]

    assert Slicer().first(XS, 2).tolist() == [1, 2]
    assert "negate" in vn.lax.jit(jnp.negative).lower(XS).as_text()


@pytest.mark.parametrize("patch_jax", [False, True])
def test_a_scope_stays_within_its_thread(patch_jax):
    function = jax.jit(lambda: (summed(), summed(jax.lax.scan)))
    with (
        vn.override_context({"lax.scan": doubling_scan}, patch_jax=patch_jax),
        ThreadPoolExecutor(1) as other_thread,
    ):
        assert function() == (12, 12 if patch_jax else 6)
        assert other_thread.submit(function).result() == (6, 6)


def test_a_scope_can_decorate_a_function():
    doubled = vn.override_context({"lax.scan": doubling_scan})(summed)
    assert [doubled(), summed(), doubled()] == [12, 6, 12]


@pytest.mark.parametrize("name", ["scan", "jax.lax.scan"])
def test_an_unknown_name_is_refused_with_the_known_ones(name):
    with pytest.raises(ValueError, match=r"Did you mean 'lax\.scan'") as caught:
        vn.override_context({name: doubling_scan})
    assert all(known in str(caught.value) for known in NAMES)


@pytest.mark.parametrize("bad", [{"jit": None}, vn.overrides.python_loops])
def test_what_is_not_a_dict_of_functions_is_refused(bad):
    with pytest.raises(TypeError, match=r"Give a function|Call a ready-made override"):
        vn.override_context(bad)


@pytest.mark.exhaustive_after(3)
@each_name
def test_patching_reaches_calls_by_attribute_and_is_undone(name):
    log, (call, expected) = [], PLAIN[name]
    before = [dict(vars(module)) for module in (jax, jax.lax)]
    with vn.override_context({name: logging(name, log, inner=in_jax)}, patch_jax=True):
        np.testing.assert_array_equal(call(in_jax(name)), expected)
        np.testing.assert_array_equal(FILTERED[name][0](), FILTERED[name][1])
        kept = in_jax(name)
    np.testing.assert_array_equal(call(kept), expected)
    assert log == [name, name]
    for module, attributes in zip((jax, jax.lax), before, strict=True):
        assert all(vars(module)[attribute] is value for attribute, value in attributes.items())


def test_patching_reaches_equinox_and_code_jitted_earlier_but_not_imported_names():
    log, third_party = [], jax.jit(lambda: summed(jax.lax.scan))
    assert third_party() == 6
    replacements = {"lax.scan": doubling_scan, "vmap": logging("vmap", log)}
    with vn.override_context(replacements, patch_jax=True):
        assert (third_party(), summed(scan_bound_at_import)) == (12, 6)
        eqx.filter_vmap(jnp.sin)(XS)
    assert (third_party(), log) == (6, ["vmap"])


def test_only_scopes_that_ask_for_it_reach_calls_by_attribute():
    log = []
    with (
        vn.override_context({"lax.scan": logging("lax.scan", log, "patch")}, patch_jax=True),
        vn.override_context({"lax.scan": logging("lax.scan", log, "plain")}),
    ):
        summed(jax.lax.scan)
        summed(vn.lax.scan)
    assert log == ["patch", "plain", "patch"]


def test_patches_of_two_threads_may_overlap():
    opened, may_close = threading.Event(), threading.Event()

    def outlast_the_main_thread():
        with vn.override_context({"lax.scan": doubling_scan}, patch_jax=True):
            opened.set()
            may_close.wait(30)
            return summed(jax.lax.scan)

    with ThreadPoolExecutor(1) as other_thread:
        with vn.override_context({"lax.scan": scan_bound_at_import}, patch_jax=True):
            result = other_thread.submit(outlast_the_main_thread)
            opened.wait(30)
        assert summed(jax.lax.scan) == 6
        may_close.set()
    assert result.result() == 12
    assert jax.lax.scan is scan_bound_at_import
