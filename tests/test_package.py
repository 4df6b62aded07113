import inspect
import os
import subprocess
import sys
from typing import Any

import jaxtyping
import pytest

import vernal as vn
from vernal._typecheck import after_the_call


@pytest.mark.exhaustive
def test_importing_loads_nothing_that_only_some_programs_need():
    code = "import sys, vernal.plot; print(*sys.modules); print(vernal.stats.norm.__name__)"
    environment = os.environ | {"VERNAL_TYPECHECK": "0"}
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], env=environment, text=True
    ).split()
    unwanted = {"beartype", "blackjax", "matplotlib", "narwhals", "pandas", "sklearn", "tqdm"}
    unwanted |= {"vernal.stats", "vernal.testing", "vernal.distributions.multivariate.wishart"}
    assert unwanted.isdisjoint(loaded)
    assert loaded[-1] == "norm"


FIRST_USE = """
import inspect, operator, sys, jax, vernal as vn
from vernal.core.dispatch import NAMES

before = set(sys.modules)
inspect.getmembers(vn.distributions)
later = [value for name in set(sys.modules) - before for value in vars(sys.modules[name]).values()]
assert any(value is vn.distributions.Tweedie for value in later)
assert not {*map(id, operator.attrgetter(*NAMES)(jax))} & {*map(id, later)}
assert not jax.live_arrays()
"""


@pytest.mark.exhaustive
def test_a_family_keeps_nothing_of_a_trace_or_an_override_that_it_is_first_used_in():
    environment = os.environ | {"VERNAL_TYPECHECK": "0"}
    subprocess.run([sys.executable, "-c", FIRST_USE], env=environment, check=True)


@pytest.mark.exhaustive
def test_a_file_opens_in_a_process_that_has_not_used_its_family(tmp_path):
    vn.save(tmp_path / "d", vn.distributions.Gompertz(2.0, 3.0))
    code = "import sys, vernal as vn; print(type(vn.load(sys.argv[1])).__name__)"
    environment = os.environ | {"VERNAL_TYPECHECK": "0"}
    command = [sys.executable, "-c", code, tmp_path / "d"]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["Gompertz"]


def test_every_listed_name_exists_and_no_other_is_made_up():
    assert all(hasattr(vn, name) for name in dir(vn))
    with pytest.raises(AttributeError, match="no attribute 'Normal'"):
        _ = vn.Normal


def test_a_public_module_lists_its_exports_and_none_of_its_internal_files():
    values = [vn.estimators, *(getattr(vn, name) for name in vn.__all__)]
    modules = [value for value in values if inspect.ismodule(value)]
    assert len(modules) > 10
    assert [module for module in modules if dir(module) != sorted(module.__all__)] == []


def test_the_run_time_checker_sees_arguments_and_comes_after_a_functions_own_error():
    @jaxtyping.jaxtyped(typechecker=after_the_call)
    def doubled(count: int) -> Any:
        if count is None:
            raise ValueError("Give a count.")
        return 2 * count

    assert doubled(2) == 4
    with pytest.raises(ValueError, match="Give a count"):
        doubled(None)
    with pytest.raises(jaxtyping.TypeCheckError):
        doubled("2")
