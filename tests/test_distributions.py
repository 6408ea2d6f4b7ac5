import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
import scipy.stats
from numpyro.infer import MCMC, NUTS, Predictive, log_likelihood

import alba_jax as alba
from bench import textbook

KEY = jax.random.key(0)
V = jnp.array([3.0, 1.5, 0.5])
LBA = {"v": V, "B": 0.8, "A": 0.6, "t0": 0.2}
PAIRS = alba.drifts.contrast([1.0, 0.4, 0.0], 1.2, 1.0)


def test_every_argument_broadcasts():
    random = np.random.default_rng(0)
    v, B = random.uniform(1, 3, (4, 1, 3)), random.uniform(0.5, 1, (5, 1))
    A, sv, t0 = (
        random.uniform(0.5, 1, 3),
        random.uniform(0.8, 1.2, 3),
        random.uniform(0, 0.2, (4, 1)),
    )
    model = alba.LBA(v, B, A, t0, sv)
    assert (model.batch_shape, model.event_shape) == ((4, 5), (2,))
    value = model.sample(KEY, (70,))
    assert value.shape == (70, 4, 5, 2)

    def flat(x):
        return np.broadcast_to(x, (70, 4, 5, 3)).reshape(-1, 3)

    plain = textbook.lba_log_prob(
        *value.reshape(-1, 2).T, flat(v), flat(B), A, flat(t0[..., None])[:, 0], sv
    )
    np.testing.assert_allclose(model.log_prob(value).ravel(), plain, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("rule", ["win_all", "lose_one"])
def test_tiled_gradients_match_the_textbook(rule):
    random = np.random.default_rng(0)
    parameters = {
        "v": random.uniform(1, 3, (1500, 3, 3)),
        "B": random.uniform(0.5, 1, (1500, 1, 1)),
        "A": 0.6,
        "t0": 0.2,
        "sv": 1.1,
    }
    value = alba.ALBA(**parameters, rule=rule).sample(KEY)
    ours = jax.jit(jax.grad(lambda p: alba.losses.nll(alba.ALBA(**p, rule=rule), value)))
    plain = jax.jit(jax.grad(lambda p: -textbook.alba_log_prob(*value.T, **p, rule=rule).sum()))
    for name, expected in plain(parameters).items():
        np.testing.assert_allclose(ours(parameters)[name], expected, rtol=1e-6, atol=1e-8)


def test_hessian_through_tiles_matches_the_textbook():
    value = alba.LBA(**LBA).sample(KEY, (1500,))
    x = jnp.array([*V, 0.8, 0.6, 0.2])
    ours = jax.jit(jax.hessian(lambda x: alba.LBA(x[:3], *x[3:]).log_prob(value).sum()))(x)
    plain = jax.jit(jax.hessian(lambda x: textbook.lba_log_prob(*value.T, x[:3], *x[3:]).sum()))(x)
    np.testing.assert_allclose(ours, plain, rtol=1e-7)


def test_impossible_trials_have_zero_density_and_zero_gradient():
    value = jnp.array([[0.1, 0], [0.2, 1], [0.5, 3], [0.5, 0.5], [jnp.inf, -1], [jnp.inf, 0]])

    def log_prob(parameters):
        return alba.LBA(**parameters, validate_args=False).log_prob(value)

    np.testing.assert_array_equal(log_prob(LBA), -np.inf)
    for gradient in jax.jacrev(log_prob)(LBA).values():
        np.testing.assert_array_equal(gradient, 0)


def test_blank_inputs_leave_gradients_finite():
    inputs = jnp.array([[1.0, 0.0, jnp.nan], [1.0, 0.5, 0.0]])
    value = jnp.array([[0.7, 1], [0.8, 2]])

    def loss(x, inputs, value):
        v = alba.drifts.contrast(inputs, x[0], x[1])
        return alba.losses.nll(
            alba.ALBA(v, *x[2:], rule="lose_all", available=~jnp.isnan(inputs)), value
        )

    x, gradient = jnp.array([1.0, 1.0, 0.8, 0.6, 0.2]), jax.jit(jax.grad(loss))
    apart = gradient(x, inputs[0, :2], value[0]) + gradient(x, inputs[1], value[1])
    np.testing.assert_allclose(gradient(x, inputs, value), apart, rtol=1e-10, equal_nan=False)


def test_no_response_carries_the_missing_mass():
    model = alba.LBA([0.3, -0.2], 0.8, 0.6, 0.2, drift="normal")
    never = scipy.stats.norm.cdf([-0.3, 0.2]).prod()
    draws = model.sample(KEY, (50_000,))
    withheld = np.isinf(draws[:, 0])
    assert withheld.mean() == pytest.approx(never, abs=0.006)
    np.testing.assert_array_equal(draws[withheld, 1], -1)
    assert np.exp(model.log_prob(draws[withheld][0])) == pytest.approx(never, rel=1e-10)
    assert model.choice_probs().sum() == pytest.approx(1 - never, rel=1e-10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"B": -0.1}, "B .* at least 0"),
        ({"A": -1}, "A must be at least 0"),
        ({"A": 0, "B": 0}, r"A \+ B"),
        ({"sv": 0}, "sv must be positive"),
        ({"t0": -0.1}, "t0 must be"),
        ({"v": [1, np.nan]}, "v must be finite"),
        ({"v": 1.0}, "one mean drift for each option"),
        ({"B": [1, 2]}, "do not broadcast"),
        ({"v": np.ones((4, 3)), "t0": np.ones(3)}, "one value a trial"),
        ({"drift": "beta"}, "Unknown drift"),
        ({"available": [False] * 3}, "options on offer"),
    ],
)
def test_invalid_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        alba.LBA(**LBA | change)


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match=r"\[..., N, N\]"):
        alba.ALBA(**LBA)
    with pytest.raises(ValueError, match="Unknown rule"):
        alba.ALBA(PAIRS, 1, 1, 0.2, rule="win_one")
    with pytest.raises(ValueError, match="sv must be positive"):
        alba.Race(alba.any_of(alba.Ballistic(PAIRS, 1, 1, sv=-1)), 0.2)
    with pytest.raises(ValueError, match=r"\(rt, response\)"):
        alba.LBA(**LBA).log_prob(jnp.ones(5))
    with pytest.warns(UserWarning, match="Out-of-support"):
        alba.LBA(**LBA).log_prob(jnp.array([0.5, 3]))


@pytest.mark.parametrize(
    "build",
    [
        lambda B: alba.ALBA(PAIRS, B, 0.6, 0.2, rule="lose_one"),
        lambda B: alba.Race(alba.all_of(alba.Ballistic(PAIRS, B, 0.6)), 0.2, [True, False, True]),
    ],
)
def test_distributions_are_pytrees(build):
    value, gaps = jnp.array([0.7, 2]), jnp.array([0.5, 0.9])
    stacked = jax.jit(jax.vmap(build))(gaps)
    got = jax.jit(jax.vmap(lambda model: model.log_prob(value)))(stacked)
    np.testing.assert_allclose(got, [build(B).log_prob(value) for B in gaps], rtol=1e-12)


def numpyro_model(trials, value=None, real=True):
    B = numpyro.sample("B", dist.LogNormal(0, 0.5))
    v = numpyro.sample("v", dist.Normal(2, 1).expand([3]).to_event())
    with numpyro.plate("trials", trials), numpyro.handlers.mask(mask=real):
        numpyro.sample("value", alba.LBA(v, B, 0.6, 0.2), obs=value)


def test_numpyro_plates_masks_and_predictions():
    value = alba.LBA(**LBA).sample(KEY, (500,))
    real = jnp.arange(500) < 450
    padded = jnp.where(real[:, None], value, jnp.array([0.01, 0]))
    mcmc = MCMC(NUTS(numpyro_model), num_warmup=200, num_samples=200, progress_bar=False)
    mcmc.run(KEY, 500, padded, real)
    draws = mcmc.get_samples()
    for name, samples in draws.items():
        assert (abs(samples.mean(0) - LBA[name]) < 3.5 * samples.std(0)).all()

    predicted = Predictive(numpyro_model, draws)(KEY, 500)["value"]
    assert predicted.shape == (200, 500, 2)
    assert np.median(predicted[..., 0]) == pytest.approx(np.median(value[:, 0]), abs=0.02)
    pointwise = log_likelihood(numpyro_model, draws, 500, value)["value"]
    expected = textbook.lba_log_prob(*value.T, draws["v"][7], draws["B"][7], 0.6, 0.2)
    np.testing.assert_allclose(pointwise[7], expected, rtol=1e-8)


def test_optax_loop_with_padding():
    value = alba.LBA(**LBA).sample(KEY, (3000,)).at[2500:].set(jnp.nan)
    optimiser = optax.adam(0.05)

    def loss(v):
        return alba.losses.nll(alba.LBA(**LBA | {"v": v}), value, where=jnp.arange(3000) < 2500)

    def step(carry, _):
        updates, state = optimiser.update(jax.grad(loss)(carry[0]), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    start = jnp.ones(3)
    (v, _), _ = jax.jit(lambda: jax.lax.scan(step, (start, optimiser.init(start)), length=300))()
    np.testing.assert_allclose(v, V, atol=0.2)
