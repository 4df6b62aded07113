import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter
from vernal.core.calling import call, checked_key


class Offset(Counter):
    def shifted(self, x, offset):
        return x + offset, self.replace(calls=self.calls + 1)


def test_only_a_function_that_takes_a_key_gets_one(key):
    assert call(lambda x: x, 1, key=key)[0] == 1
    assert call(lambda x, *, key: key, 1, key=key)[0] is key


def test_methods_and_partials_of_a_stateful_module_keep_its_update():
    y, method = call(Offset().shifted, 1.0, 2.0)
    assert (y, int(method.__self__.calls)) == (3.0, 1)
    y, partial = call(eqx.Partial(Offset().shifted, offset=5.0), 1.0)
    assert (y, int(partial.func.__self__.calls)) == (6.0, 1)


@pytest.mark.parametrize("transform", [vn.filter_jit, vn.filter_checkpoint])
def test_a_transformed_stateful_module_keeps_its_update(transform):
    y, wrapped = call(transform(Counter()), jnp.asarray(3.0))
    _, wrapped = call(wrapped, jnp.asarray(3.0))
    assert (float(y), int(wrapped.__wrapped__.calls)) == (6.0, 2)


def test_a_transformed_module_gets_a_key_only_if_it_takes_one(key):
    assert call(vn.filter_jit(jnp.negative), jnp.ones(()), key=key)[0] == -1
    assert call(vn.filter_checkpoint(Counter()), jnp.ones(()), key=key)[0] == 2
    dropped, _ = call(vn.filter_checkpoint(eqx.nn.Dropout(0.5)), jnp.ones(32), key=key)
    assert set(np.asarray(dropped)) == {0, 2}


def test_forgetting_the_new_self_is_an_error():
    class Forgetful(Counter):
        def __call__(self, x):
            return x

    with pytest.raises(TypeError, match="Forgetful holds a state field"):
        call(Forgetful(), 1.0)


def test_returning_a_new_self_without_state_is_an_error():
    class Unmarked(vn.Module):
        calls: jax.Array

        def __call__(self, x):
            return x, self.replace(calls=self.calls + 1)

    with pytest.raises(TypeError, match=r"holds no state field.*state_field\(\)"):
        call(Unmarked(jnp.zeros(())), 1.0)


def test_state_that_changes_shape_is_named():
    class Growing(Counter):
        def __call__(self, x):
            return x, self.replace(calls=self.calls[None])

    with pytest.raises(ValueError, match=r"Growing\.calls is \(\) before the call but \(1,\)"):
        call(Growing(), 1.0)


@pytest.mark.parametrize("bad", [0, None, np.random.default_rng(0), np.zeros((3, 2), np.uint32)])
def test_what_is_not_one_key_is_refused(bad):
    with pytest.raises(TypeError, match=r"jax\.random\.key\(0\)"):
        checked_key(bad)
