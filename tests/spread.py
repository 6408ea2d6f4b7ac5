"""Run as a script, on however many devices or hosts: spread.py OUT WHAT [PORT PROCESS]."""

import sys

import jax
import numpy as np

import alba_jax as alba

MODEL = alba.Model("lnr", "m ~ match")
VALUES = {"m[match]": -1.0, "m[mismatch]": -0.3, "s": 0.5, "t0": 0.2}


def results(what, checkpoint=None):
    subjects = {"fit": 21, "sample": 3, "simulate": 3000}[what]
    design = alba.make_design(100, subjects, stimulus=["a", "b"])
    trials = alba.simulate(MODEL, VALUES, design, seed=1)
    if what == "fit":
        fits = alba.fit(MODEL, trials, checkpoint=checkpoint)
        return fits.table[[*fits.parameters, "t0_se", "log_likelihood"]].to_numpy()
    if what == "sample":
        posterior = alba.sample(MODEL, trials, chains=4, target_r_hat=2, target_ess=0, max_draws=20)
        return posterior["posterior"]["t0"].values
    return trials.rt.to_numpy()


if __name__ == "__main__":
    out, what, *cluster = sys.argv[1:]
    if cluster:
        jax.distributed.initialize(
            f"127.0.0.1:{cluster[0]}",
            2,
            int(cluster[1]),
            coordinator_bind_address=f"127.0.0.1:{cluster[0]}",
        )
    found = {name: results(name, f"{out}.checkpoint") for name in what.split(",")}
    np.savez(f"{out}{jax.process_index()}", devices=jax.device_count(), **found)
