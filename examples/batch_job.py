"""A parametric bootstrap of 1,000 simulated data sets, with a loss of your own, as a batch job.

The same script uses a laptop's cores, a GPU, or every task of batch_job.slurm. With a file name as
its argument, it keeps a checkpoint there, and resumes from it.
"""

import os
import sys

import jax
import numpy as np

import alba_jax as alba

if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
    jax.distributed.initialize()  # before JAX computes anything

TRUE = {"v": np.array([3.0, 1.5]), "B": 0.6, "A": 0.7, "t0": 0.25}
data = alba.LBA(**TRUE).sample(jax.random.key(0), (1000, 400))


def loss(parameters, trials):
    return alba.losses.nll(alba.LBA(**parameters), trials)


def start(trials):
    return {"v": [2.0, 2.0], "B": 1.0, "A": 1.0, "t0": trials[:, 0].min() / 2}


def bounds(trials):
    return {"B": (0, None), "A": (0, None), "t0": (0, 0.9999 * trials[:, 0].min())}


checkpoint = sys.argv[1] if __name__ == "__main__" and len(sys.argv) > 1 else None
found = alba.fit_many(loss, start, data, bounds=bounds, checkpoint=checkpoint, progress=True)
estimates = {name: np.median(x, 0) for name, x in found.estimates.items()}

if jax.process_index() == 0:
    print(f"{found.converged.sum()} of {len(data)} fits converged.")
    for name, x in found.estimates.items():
        low, high = np.quantile(x, [0.025, 0.975], 0).round(2)
        print(f"{name}: 95% of the estimates lie from {low} to {high}; simulated from {TRUE[name]}")
