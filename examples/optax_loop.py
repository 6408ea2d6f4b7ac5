"""Drifts that are learned trial by trial: a delta rule feeds the ALBA, and Adam fits both.

On each simulated trial one of three options is chosen, and pays 1 or 0. The chosen option's value
moves towards what it paid, and the values are the ALBA's inputs on the next trial.
"""

import jax
import jax.numpy as jnp
import optax

import alba_jax as alba

TRUE = {"rate": 0.2, "nu": 2.0, "iota": 1.5, "B": 1.0, "A": 0.8, "t0": 0.25}
PAYS = jnp.array([0.8, 0.5, 0.2])
BLOCKS, TRIALS = 60, 50


def choice(values, p):
    return alba.ALBA(alba.drifts.contrast(values, p["nu"], p["iota"]), p["B"], p["A"], p["t0"])


def learn(values, response, reward, rate):
    return values + rate * jax.nn.one_hot(response, 3) * (reward[:, None] - values)


def play(values, key):
    choice_key, reward_key = jax.random.split(key)
    value = choice(values, TRUE).sample(choice_key)
    response = value[:, 1].astype(int)
    reward = jax.random.bernoulli(reward_key, PAYS[response])
    return learn(values, response, reward, TRUE["rate"]), (value, response, reward)


at_first = jnp.full((BLOCKS, 3), 0.5)
value, *history = jax.lax.scan(play, at_first, jax.random.split(jax.random.key(0), TRIALS))[1]


def natural(free):
    positive = {name: jnp.exp(free[name]) for name in ("nu", "iota", "B", "A")}
    t0 = value[..., 0].min() * jax.nn.sigmoid(free["t0"])
    return positive | {"rate": jax.nn.sigmoid(free["rate"]), "t0": t0}


def loss(free):
    """Only the learning needs a loop. The likelihood then takes all the trials at once."""
    p = natural(free)
    _, values = jax.lax.scan(lambda now, x: (learn(now, *x, p["rate"]), now), at_first, history)
    return alba.losses.nll(choice(values, p), value)


optimiser = optax.adam(optax.cosine_decay_schedule(0.1, 1000))


@jax.jit
def step(free, state):
    updates, state = optimiser.update(jax.grad(loss)(free), state)
    return optax.apply_updates(free, updates), state


free = {name: jnp.zeros(()) for name in TRUE}
state = optimiser.init(free)
for _ in range(1000):
    free, state = step(free, state)

estimates = natural(free)
for name, true in TRUE.items():
    print(f"{name}: {estimates[name]:.2f}, simulated from {true}")
