import collections
import gc
import os
from pathlib import Path

import hypothesis
import jax
import pytest

# Tests compile much and run little, so they trade the speed of the code for that of the compiler.
# To test the code that users get, set XLA_FLAGS to the empty string.
XLA_FLAGS = ["--xla_backend_optimization_level=0", "--xla_cpu_parallel_codegen_split_count=1"]
if jax.__version_info__ < (0, 11):
    # The older emitters compile three times as fast. Later versions abort on the flag.
    XLA_FLAGS.append("--xla_cpu_use_fusion_emitters=false")

# Each compiled kernel takes three maps, and the longest test some thousands.
MEMORY_MAPS, MOST_MEMORY_MAPS = Path("/proc/self/maps"), 30_000

os.environ.setdefault("XLA_FLAGS", " ".join(XLA_FLAGS))
os.environ.setdefault("VERNAL_TYPECHECK", "1")

# Most of what tracing allocates lives on in caches, so frequent collections find little to free.
gc.set_threshold(200_000, 10, 1000)

jax.config.update("jax_num_cpu_devices", 4)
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


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    seen = collections.Counter()
    for item in items:
        if marker := item.get_closest_marker("exhaustive_after"):
            seen[item.function] += 1
            if seen[item.function] > marker.args[0]:
                item.add_marker(pytest.mark.exhaustive)


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="module", autouse=True)
def _frozen_heap():
    """Hide what earlier files left from the collector: a check for leaks scans all it can see."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown():
    """Drop compiled code before Linux kills the worker for holding 65,530 memory maps."""
    if MEMORY_MAPS.exists() and MEMORY_MAPS.read_bytes().count(b"\n") > MOST_MEMORY_MAPS:
        jax.clear_caches()
        gc.unfreeze()
        gc.collect()
        gc.freeze()
