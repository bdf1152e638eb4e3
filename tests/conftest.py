import gc
import os
import signal
from importlib.metadata import version
from pathlib import Path

# The tests' programs are tiny, so compiling is nearly all of their cost. Users get optimised code,
# and their device's usual precision of products. `JAXRL_TEST_OPTIMIZED=1` tests both instead.
if not os.environ.get("JAXRL_TEST_OPTIMIZED"):
    flags = [os.environ.get("XLA_FLAGS", ""), "--xla_backend_optimization_level=0"]
    if version("jaxlib").startswith("0.10."):  # later releases refuse this flag
        flags.append("--xla_cpu_use_fusion_emitters=false")
    os.environ["XLA_FLAGS"] = " ".join(flags).strip()

import jax
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
if not os.environ.get("JAXRL_TEST_OPTIMIZED"):
    jax.config.update("jax_default_matmul_precision", "highest")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it


@pytest.fixture(scope="session", autouse=True)
def private_compilation_cache(tmp_path_factory):
    """Keeps the commands out of the user's own cache."""
    jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("compiled")))


@pytest.fixture(scope="module", autouse=True)
def room_for_compiled_code():
    """Each compiled kernel maps memory, and Linux ends a process that has 65,530 mappings."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    with jax.enable_x64(request.param == "float64"):
        yield request.param


@pytest.fixture
def published_data():
    """The folder of other projects' own files."""
    if not os.environ.get("JAXRL_DATA"):
        pytest.skip("needs other projects' files: set JAXRL_DATA (see each subject's page in docs)")
    return Path(os.environ["JAXRL_DATA"])
