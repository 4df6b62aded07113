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
    unwanted = {"beartype", "matplotlib", "narwhals", "pandas", "sklearn", "tqdm"}
    unwanted |= {"vernal.stats", "vernal.testing"}
    assert unwanted.isdisjoint(loaded)
    assert loaded[-1] == "norm"


def test_every_listed_name_exists_and_no_other_is_made_up():
    assert all(hasattr(vn, name) for name in dir(vn))
    with pytest.raises(AttributeError, match="no attribute 'Normal'"):
        _ = vn.Normal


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
