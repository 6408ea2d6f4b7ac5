import os
import re
import shutil
import tempfile

import jax
import pytest

from bench.report import SHARED
from tests.compiling import OLDER_EMITTERS

jax.config.update("jax_enable_x64", True)
if OLDER_EMITTERS:
    os.environ["XLA_FLAGS"] = f"--xla_cpu_use_fusion_emitters=false {os.getenv('XLA_FLAGS', '')}"


def pytest_configure(config):
    """A run's workers and commands share their programs, away from the user's own cache."""
    if not hasattr(config, "workerinput"):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder = tempfile.mkdtemp()
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(2**32)  # with a limit, JAX locks the files
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_compilation_cache_max_size", 2**32)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.3)


# Left to `pytest -m slow`, to keep the usual run short. Most are further cases of a test that runs.
SLOW = (
    r"test_properties\[.*-[4678]\]",
    r"test_the_alba_converges_and_more_starts_gain_nothing\[.*lose",
    r"test_float(64_values_and_gradients|32)\[(lose_one|normal)",
    r"test_against_dense_quadrature\[(win|lose)",
    r"test_counts_equal_the_members_written_out\[(booleans|none|counts-1)",
    r"test_(probabilities_under_a_rule_add_up|second_derivatives\w+)\[(lognormal|frechet|normal)",
    r"test_the_alba_with_tied_inputs_and_absent_options\[(win|lose_one)",
    r"test_recovery_and_the_likelihood_written_out\[(gamma|advantage)",
    r"test_the_probabilities_add_up_and_the_draws_follow_them\[never",
    r"test_recovered_with_the_feature_and_biased_without\[go",
    r"test_chains_can_run_together_in_float32",
    r"test_fits_pick_the_rule_behind_table_3",
    r"test_more_starts_gain_nothing_on_varied_small_data_sets",
    r"test_the_numpyro_model_can_be_extended_and_run_under_svi",
    r"test_benchmarks_run",
    r"test_float64_values_and_gradients\[lose_all",
    r"test_the_samplers_agree",
    r"test_batches_absent_options_and_ends",
    r"test_float32\[win_all",
    r"test_a_million_draws_follow_the_cdf\[(gamma|frechet)",
    r"test_the_generator_fits_best",
    r"test_the_alba_converges_and_more_starts_gain_nothing\[rafiei",
    r"test_quantiles_of_the_wrappers",
    r"test_a_range_of_starts_stays_between_the_boundaries",
    r"test_properties\[(lose_.*-2|lose_one-9)\]",
    r"test_probabilities_under_a_rule_add_up\[gamma",
    r"test_devices_and_hosts_give_the_same_results\[",
    r"test_the_generator_has_the_best_dic",
    r"test_ranks_are_uniform",
    r"test_gradients_against_differences$",
    r"test_float32\[lose_all",
    r"test_recovery_and_the_likelihood_written_out\[rdm",
    r"test_probabilities_under_a_rule_add_up\[wald",
    r"test_the_alba_with_tied_inputs_and_absent_options\[lose_all",
    r"test_a_fit_by_quantiles_withstands_anticipations",
    r"test_one_target_among_many_with_a_bias",
    r"test_a_landscape_with_lapses",
    r"test_a_bin_that_runs_out_of_panels",
    r"test_the_diffusion_finds_its_nearly_ballistic",
)


def pytest_itemcollected(item):
    if re.match("|".join(SLOW), item.name):
        item.add_marker("slow")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs_shared"):
        folder = SHARED / marker.args[0]
        if not folder.is_dir():
            pytest.skip(f"needs {folder}, which is not distributed; set ALBA_SHARED to its parent")


# These spend their time compiling. Accuracy and the samplers are tested as users compile them.
UNOPTIMISED = (
    "combinators",
    "cumulative",
    "distributions",
    "hierarchy",
    "observed",
    "results",
    "ties",
)


@pytest.fixture(autouse=True)
def _compile_quickly(request):
    quickly = request.path.stem.removeprefix("test_") in UNOPTIMISED
    marked = request.node.get_closest_marker("compiling") is not None
    jax.config.update("jax_disable_most_optimizations", quickly or marked)


@pytest.fixture(autouse=True, scope="module")
def _forget_programs():
    yield
    # Each program maps hundreds of memory regions, and a process may have only so many.
    jax.clear_caches()
