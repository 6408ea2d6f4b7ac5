"""Fit an LBA with Adam, on simulated trials."""

import jax
import jax.numpy as jnp
import optax

import alba_jax as alba

TRUE = {"v": jnp.array([3.0, 1.5]), "B": 0.6, "A": 0.7, "t0": 0.25}
value = alba.LBA(**TRUE).sample(jax.random.key(0), (5000,))


def natural(free):
    """B and A stay positive, and t0 below the fastest response."""
    return {
        "v": free["v"],
        "B": jnp.exp(free["B"]),
        "A": jnp.exp(free["A"]),
        "t0": value[:, 0].min() * jax.nn.sigmoid(free["t0"]),
    }


def loss(free):
    return alba.losses.nll(alba.LBA(**natural(free)), value)


optimiser = optax.adam(optax.cosine_decay_schedule(0.1, 1500))


@jax.jit
def step(free, state):
    updates, state = optimiser.update(jax.grad(loss)(free), state)
    return optax.apply_updates(free, updates), state


free = {"v": jnp.ones(2), "B": jnp.zeros(()), "A": jnp.zeros(()), "t0": jnp.zeros(())}
state = optimiser.init(free)
for _ in range(1500):
    free, state = step(free, state)

estimates = natural(free)
for name, true in TRUE.items():
    print(f"{name}: {estimates[name]}, simulated from {true}")
