import jax
import pytest

from bench.report import SHARED

jax.config.update("jax_enable_x64", True)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs_shared"):
        folder = SHARED / marker.args[0]
        if not folder.is_dir():
            pytest.skip(f"needs {folder}, which is not distributed; set ALBA_SHARED to its parent")


@pytest.fixture(autouse=True, scope="module")
def _forget_compiled_programs():
    """Each program maps hundreds of memory regions, and a process may have only so many."""
    yield
    jax.clear_caches()
