"""Sample one subject's ALBA posterior with NUTS, on simulated choices among rated options."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import alba_jax as alba

numpyro.enable_x64()

TRUE = {"nu": 0.4, "iota": 1.5, "B": 1.0, "A": 0.8, "t0": 0.3}


def choices(ratings, nu, iota, B, A, t0):
    return alba.ALBA(alba.drifts.contrast(ratings, nu, iota), B, A, t0, rule="win_all")


def model(ratings, value):
    nu = numpyro.sample("nu", dist.HalfNormal(1))
    iota = numpyro.sample("iota", dist.HalfNormal(3))
    B = numpyro.sample("B", dist.HalfNormal(2))
    A = numpyro.sample("A", dist.HalfNormal(2))
    t0 = numpyro.sample("t0", dist.Uniform(0, value[:, 0].min()))
    with numpyro.plate("trials", len(ratings)):
        numpyro.sample("value", choices(ratings, nu, iota, B, A, t0), obs=value)


ratings_key, data_key, chain_key = jax.random.split(jax.random.key(0), 3)
ratings = jax.random.randint(ratings_key, (400, 3), 1, 6).astype(float)
value = choices(ratings, **TRUE).sample(data_key)

# The parameters are strongly correlated, so a dense mass matrix pays.
mcmc = MCMC(NUTS(model, dense_mass=True), num_warmup=300, num_samples=300)
mcmc.run(chain_key, ratings, value)
mcmc.print_summary()
estimates = {name: jnp.median(draws) for name, draws in mcmc.get_samples().items()}
print("Simulated from", TRUE)
