import os
from pathlib import Path

os.environ.setdefault("VERNAL_TYPECHECK", "1")
# Tests compile much and run little, so they trade the speed of the code for that of the compiler.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")

import hypothesis
import jax
import pytest

jax.config.update("jax_compilation_cache_dir", str(Path(__file__).parents[1] / ".cache" / "jax"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)

hypothesis.settings.register_profile(
    "vernal",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    phases=[
        hypothesis.Phase.explicit,
        hypothesis.Phase.generate,
    ],  # Shrinking compiles for minutes.
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("vernal")


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
