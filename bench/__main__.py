"""Print every figure beside textbook JAX and, where R has it, rtdists."""

import argparse
import importlib
import os
import platform

SECTIONS = (
    "accuracy",
    "likelihoods",
    "costs",
    "diffusion",
    "simulation",
    "fits",
    "real_fits",
    "cores",
    "posteriors",
)
# These are long, so they run only on request.
STUDIES = (
    "interfaces",
    "resuming",
    "landscapes",
    "convergence",
    "calibration",
    "comparison",
    "scaling",
    "recording",
    "sizes",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS + STUDIES, default=SECTIONS)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--all-cores", action="store_true", help="do not pin to one core")
    arguments = parser.parse_args()

    # JAX sizes its thread pool when it starts, so this must come before it is imported.
    pinned = not arguments.all_cores and hasattr(os, "sched_setaffinity")
    if pinned:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import jax

    from bench import rtdists

    jax.config.update("jax_enable_x64", True)
    print(
        f"jax {jax.__version__} on {jax.devices()[0].device_kind} ({platform.machine()}), "
        f"{'one core' if pinned else 'all cores'}; rtdists {rtdists.version() or 'not installed'}"
    )
    for section in arguments.only:
        importlib.import_module(f"bench.{section}").run(arguments.quick)


main()
