"""Files are saved with the classes of one revision, and loaded with those of a later one."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import vernal as vn
from vernal import distributions as dist
from vernal.core import renames
from vernal.core.renames import field_renamed, renamed_from

NOW = renames.REVISION
ONE, TWO = np.float32([1.0]), np.float32([2.0])
ZERO = 0 * ONE
ADAM = optax.adam(0.1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tree.safetensors"


@pytest.fixture
def advance(monkeypatch):
    """Begins the next revision, and returns its number."""

    def advance():
        monkeypatch.setattr(renames, "REVISION", renames.REVISION + 1)
        return renames.REVISION

    return advance


class Old(vn.Module):
    gain: Any
    offset: Any
    power: Any = vn.field(static=True, default=1)

    def __call__(self, x, *, key=None):
        return dist.Normal(self.gain @ x + self.offset[0], 1.0)


def renamed(revision):
    @renamed_from("Old", revision=revision)
    @field_renamed("gain", to="weight", revision=revision)
    @field_renamed("power", to="exponent", revision=revision)
    class New(vn.Module):
        weight: Any
        offset: Any
        exponent: Any = vn.field(static=True, default=1)

        def __call__(self, x, *, key=None):
            return dist.Normal(self.weight @ x + self.offset[0], 1.0)

    return New


def test_arrays_follow_renamed_fields_at_every_depth(path, advance):
    vn.save(path, {"gain": Old(Old(ONE, TWO), 3 * ONE)})
    new = renamed(advance())
    for check_settings in (True, False):
        like = {"gain": new(new(ZERO, ZERO), ZERO)}
        loaded = vn.load(path, like, check_settings=check_settings)["gain"]
        assert (loaded.weight.weight, loaded.weight.offset, loaded.offset) == (1, 2, 3)
    vn.save(path, loaded)
    assert vn.load(path, like["gain"]).weight.offset == 2


def test_a_renamed_setting_is_still_checked(path, advance):
    vn.save(path, Old(ONE, TWO, 2))
    with pytest.raises(ValueError, match="power is 2 in the file but 3 here"):
        vn.load(path, renamed(advance())(ZERO, ZERO, 3))


def test_classes_and_instances_inside_static_settings_are_renamed(path, advance):
    vn.save(path, Old(ONE, TWO, (Old, Old(1, 2))))
    new = renamed(advance())
    assert vn.load(path, new(ZERO, ZERO, (new, new(1, 2)))).offset == 2
    with pytest.raises(ValueError, match="static setting power"):
        vn.load(path, new(ZERO, ZERO, (new, new(2, 1))))


def test_numbers_follow_renamed_fields_and_swapped_names(path, advance):
    class Totals(NamedTuple):
        first: int
        second: int

    vn.save(path, Totals(1, 2))
    revision = advance()
    field_renamed("first", to="second", revision=revision)(Totals)
    field_renamed("second", to="first", revision=revision)(Totals)
    assert vn.load(path, Totals(0, 0)) == Totals(first=2, second=1)
    vn.save(path, Totals(1, 2))
    assert vn.load(path, Totals(0, 0)) == Totals(first=1, second=2)


def test_a_class_renamed_twice_reads_the_files_of_each_revision(tmp_path, advance):
    vn.save(tmp_path / "first", Old(ONE, TWO))
    vn.save(tmp_path / "second", renamed(advance())(ONE, TWO))

    @renamed_from("New", revision=advance())
    @renamed_from("Old", revision=NOW + 1)
    @field_renamed("weight", to="slope", revision=NOW + 2)
    @field_renamed("gain", to="weight", revision=NOW + 1)
    class Newest(vn.Module):
        slope: Any
        offset: Any

    for name in ("first", "second"):
        assert vn.load(tmp_path / name, Newest(ZERO, ZERO)).slope == 1


def test_a_subclass_inherits_renamed_fields_but_not_the_former_name(tmp_path, advance):
    vn.save(tmp_path / "subclass", type("Mine", (Old,), {})(ONE, TWO))
    vn.save(tmp_path / "base", Old(ONE, TWO))
    mine = type("Mine", (renamed(advance()),), {})(ZERO, ZERO)
    assert vn.load(tmp_path / "subclass", mine).weight == 1
    with pytest.raises(ValueError, match="a Old in the file but a Mine"):
        vn.load(tmp_path / "base", mine)


def test_a_users_class_with_a_former_name_is_not_affected(path, advance):
    vn.save(path, [Old(ONE, TWO), Old(TWO, ONE)])
    new = renamed(advance())
    users, ours = vn.load(path, [Old(ZERO, ZERO), new(ZERO, ZERO)])
    assert (users.gain, ours.weight) == (1, 2)
    vn.save(path, users)
    with pytest.raises(ValueError, match="missing the arrays weight"):
        vn.load(path, ours)


@pytest.mark.exhaustive
def test_a_run_goes_on_with_its_optimiser_state_and_a_model_keeps_its_columns(tmp_path, advance):
    frame = pd.DataFrame({"age": np.linspace(0, 1, 10)})

    def fit(kind, steps, folder):
        options = {"optimizer": ADAM, "progress": False, "checkpoint": folder}
        model, data = kind(jnp.zeros(1), jnp.zeros(1)), (frame, 3 * frame["age"])
        return vn.fit(model, data, key=jax.random.key(0), steps=steps, **options)

    whole = fit(Old, 50, None)
    vn.save(tmp_path / "model", Old(fit(Old, 25, tmp_path / "run").model, None))
    new = renamed(advance())
    resumed = fit(new, 50, tmp_path / "run")
    assert_array_equal(resumed.history["loss"], whole.history["loss"])
    assert_array_equal(
        resumed.train_state.opt_state[0].nu.weight, whole.train_state.opt_state[0].nu.gain
    )
    like = new(eqx.filter_eval_shape(lambda: resumed.model), None)
    with pytest.raises(ValueError, match=r"missing \['age'\]"):
        vn.predict(vn.load(tmp_path / "model", like).weight, frame.rename(columns={"age": "year"}))


def test_a_file_of_a_later_revision_loads_if_it_fits_and_else_asks_for_an_upgrade(
    path, monkeypatch
):
    with monkeypatch.context() as later:
        later.setattr(renames, "REVISION", NOW + 1)
        vn.save(path, saved := renamed(NOW + 1)(ONE, TWO))
    assert vn.load(path, saved).offset == 2
    with pytest.raises(ValueError, match="Upgrade Vernal"):
        vn.load(path, Old(ZERO, ZERO))


def test_a_rename_in_a_revision_that_has_not_begun_is_refused():
    with pytest.raises(ValueError, match="raise REVISION"):
        renamed(NOW + 1)
