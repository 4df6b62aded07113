import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import pytest

import vernal as vn
from tests.support import Counter


def test_replace_returns_a_changed_copy():
    counter = Counter()
    changed = counter.replace(weight=5.0)
    assert (float(counter.weight), float(changed.weight)) == (2.0, 5.0)
    assert changed.calls is counter.calls
    assert isinstance(changed, eqx.Module)


def test_replace_runs_converters_but_not_init():
    class Doubled(vn.Module):
        value: jax.Array = vn.field(converter=jnp.asarray)

        def __init__(self, half):
            self.value = 2 * half

    value = Doubled(1).replace(value=3).value
    assert isinstance(value, jax.Array)
    assert value == 3


def test_replace_changes_static_fields():
    class Named(vn.Module):
        name: str = vn.field(static=True)

    renamed = Named("a").replace(name="b")
    assert jax.tree.structure(renamed) == jax.tree.structure(Named("b"))


def test_replace_refuses_unknown_names_and_lists_the_fields():
    with pytest.raises(TypeError, match=r"Counter has no field 'wieght'.*weight, calls"):
        Counter().replace(wieght=1.0)


@pytest.mark.parametrize("module", [Counter(), Counter().replace(calls=1)])
def test_modules_are_immutable(module):
    with pytest.raises(dataclasses.FrozenInstanceError):
        module.calls = 3


def test_numbers_in_a_state_field_become_arrays():
    class Totals(vn.Module):
        totals: dict = vn.state_field()

    leaves = jax.tree.leaves(Totals({"count": 0, "sum": 0.0}))
    assert [leaf.dtype for leaf in leaves] == [jnp.int32, jnp.float32]


@pytest.mark.parametrize("marker", [vn.state_field, vn.frozen_field])
def test_a_marked_field_cannot_be_static(marker):
    with pytest.raises(ValueError, match="static field holds none"):
        marker(static=True)
