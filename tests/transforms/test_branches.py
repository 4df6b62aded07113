import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter
from vernal import distributions as dist

PAIR = np.array([1.0, 2.0], np.float32)


@pytest.mark.parametrize(("pred", "calls"), [(True, 1), (False, 0)])
def test_state_changes_only_on_the_branch_taken(pred, calls):
    _, counter = vn.filter_cond(pred, lambda m: m(1.0), lambda m: (0.0, m), Counter())
    assert counter.calls == calls


def test_branches_that_share_different_parameters_are_widened():
    branches = [
        lambda: dist.StudentT(PAIR + 2, 0.0, 1.0),
        lambda: dist.StudentT(5.0, PAIR, 1.0),
        lambda: dist.StudentT(5.0, 0.0, PAIR),
    ]
    d = vn.filter_vmap(lambda index: vn.filter_switch(index, branches))(jnp.arange(3))
    assert d.df.tolist() == [[3, 4], [5, 5], [5, 5]]
    assert d.loc.tolist() == [[0, 0], [1, 2], [0, 0]]
    assert d.scale.tolist() == [[1, 1], [1, 1], [1, 2]]


def test_a_parameter_that_all_branches_share_stays_compact():
    d = vn.filter_cond(True, lambda: dist.Normal(PAIR, 1.0), lambda: dist.Normal(-PAIR, 2.0))
    assert d.scale.shape == (1,)


@pytest.mark.parametrize("pred", [True, False])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_python_number_takes_the_dtype_of_the_other_branch(pred, dtype):
    half = jnp.asarray(0.5, dtype)
    first, second = vn.filter_cond(pred, lambda: (0, half), lambda: (half, 0))
    assert (first.dtype, second.dtype) == (dtype, dtype)
    assert [first, second] == ([0, 0.5] if pred else [0.5, 0])


def test_branches_that_agree_are_traced_once():
    traced = []
    vn.filter_cond(True, lambda: traced.append("true"), lambda: traced.append("false"))
    assert sorted(traced) == ["false", "true"]


def test_an_index_out_of_range_takes_the_nearest_branch():
    assert [vn.filter_switch(i, [lambda: 1, lambda: 2]) for i in (-3, 9)] == [1, 2]


def test_gradients_reach_only_the_module_that_ran():
    def loss(counters):
        return vn.filter_switch(1, counters, jnp.asarray(3.0))[0]

    grads = vn.filter_grad(loss)([Counter(), Counter()])
    assert [float(g.weight) for g in grads] == [0.0, 3.0]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("a", "b", r"static value of result\[0\] is 'a' in true_fun but 'b' in false_fun.*array"),
        (None, PAIR, r"structure of result\[0\] is None in true_fun but an array of shape"),
        (PAIR, PAIR[0], r"shape of result\[0\] is \(2,\) in true_fun but \(\) in false_fun"),
        (PAIR, PAIR > 0, r"dtype of result\[0\] is float32 in true_fun but bool.*astype"),
        (np.int32(1), 0.5, r"dtype of result\[0\] is int32 in true_fun but float32"),
        (eqx.nn.Dropout(0.1), eqx.nn.Dropout(0.2), r"result\[0\]\.p is 0\.1 in true_fun but 0\.2"),
        (dist.Normal(), dist.StudentT(3), "a Normal in true_fun but a StudentT in false_fun"),
    ],
)
def test_branches_that_disagree_are_named_with_both_values(first, second, message):
    with pytest.raises(TypeError, match=message):
        vn.filter_cond(True, lambda: [first], lambda: [second])


def test_a_switch_names_the_branches_that_disagree():
    with pytest.raises(TypeError, match=r"'a' in branches\[0\] but 'b' in branches\[2\]"):
        vn.filter_switch(0, [lambda: "a", lambda: "a", lambda: "b"])


def test_what_is_not_a_branch_is_refused():
    with pytest.raises(TypeError, match="false_fun"):
        vn.filter_cond(True, lambda: 1.0, 2.0)
    with pytest.raises(ValueError, match="no branches"):
        vn.filter_switch(0, [])


def test_no_tracer_outlives_a_second_attempt():
    def choose(x):
        return vn.filter_cond(x[0] > 0, lambda: dist.Normal(x, 1.0), lambda: dist.Normal(0.0, x))

    with jax.checking_leaks():
        assert jax.jit(choose)(PAIR).mean().tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.uint8])
def test_a_python_number_of_the_same_kind_takes_a_narrower_dtype(dtype):
    zero = 0 if dtype == jnp.uint8 else 0.0
    assert vn.filter_cond(True, lambda: zero, lambda: jnp.ones((), dtype)).dtype == dtype
    assert vn.stack([zero, jnp.ones((), dtype)]).dtype == dtype


def test_a_second_attempt_leaks_nothing_that_a_branch_closes_over():
    with jax.checking_leaks():
        assert jax.jit(lambda x: vn.filter_cond(x[0] < 0, lambda: 0, lambda: x[1]))(PAIR) == 2
