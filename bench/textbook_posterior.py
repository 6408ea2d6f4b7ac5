"""The hierarchical LBA as a competent user would write it, on NumPyro's defaults.

python -m bench.textbook_posterior TRIALS.csv DRAWS OUT.npy
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS, init_to_median

from bench import textbook


def model(rt, error, subject, level, fastest, levels):
    """Normal effects on the logs of the two drifts, A and each B, and the logit of t0's share."""
    centre = jnp.array([1.0, 0.0, -0.5, 0.0] + [-0.5] * levels)
    mu = numpyro.sample("mu", dist.Normal(centre, 1))
    sd = numpyro.sample("sd", dist.HalfNormal(0.5).expand(centre.shape))
    effects = numpyro.sample("effects", dist.Normal(mu, sd).expand((len(fastest), len(centre))))
    values, t0 = jnp.exp(effects), fastest * jax.nn.sigmoid(effects[:, 3])
    v, A, B = values[subject, :2], values[subject, 2:3], values[subject, 4 + level][:, None]
    log_prob = textbook.lba_log_prob(rt, error, v, B, A, t0[subject])
    numpyro.factor("trials", log_prob.sum())


def main(path, draws, out):
    numpyro.enable_x64()
    trials = pd.read_csv(path)
    subject, (level, levels) = trials.subject.factorize()[0], trials.instruction.factorize()
    error = (trials.response != trials.stimulus).to_numpy(int)
    fastest = trials.rt.groupby(subject).min().to_numpy()
    kernel = NUTS(model, init_strategy=init_to_median)
    mcmc = MCMC(
        kernel, num_warmup=draws, num_samples=draws, num_chains=2, chain_method="sequential"
    )
    mcmc.run(jax.random.key(0), trials.rt.to_numpy(), error, subject, level, fastest, len(levels))
    samples = mcmc.get_samples(group_by_chain=True)
    parts = [samples[name].reshape(2, draws, -1) for name in ("mu", "sd", "effects")]
    np.save(out, np.concatenate(parts, -1))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
