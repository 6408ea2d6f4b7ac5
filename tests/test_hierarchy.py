"""The hierarchical model and its transport, against SciPy and autodiff."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer.util import log_density
from scipy import stats

import alba_jax as alba
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.sampling import transport
from alba_jax.inference.sampling.chain import transported_energy
from alba_jax.inference.sampling.learning import lesson
from alba_jax.inference.sampling.target import make_target
from alba_jax.model.box import Box, Links
from alba_jax.model.priors import checked_prior, describe
from alba_jax.model.record import Record

LOWER, UPPER = np.array([-np.inf, 0.1, -np.inf, -1]), np.array([np.inf, np.inf, 2, 3])
VALUES = {"v[match]": 3, "v[mismatch]": 1, "B": 0.6, "A": 0.5, "t0": 0.2}


@pytest.fixture(scope="module")
def trials():
    design = alba.make_design(24, subjects=3, stimulus=["a", "b"], cue=["fast", "slow"])
    design = design.assign(age=20 + 10 * design.subject, level=np.linspace(0, 1, len(design)) ** 2)
    design["site"] = np.where(design.subject < 3, "x", "y")
    return alba.simulate(alba.Model("lba", "v ~ match"), VALUES, design, seed=0)


def test_links_and_boxes_are_bijections_with_the_stated_slopes():
    x = np.linspace(-6, 6, 25)[:, None] + np.zeros(4)
    links, box = Links(LOWER, UPPER), Box(LOWER, UPPER, 0.1, 0.5)
    for forward, back, slope in (
        (links.invert, links.apply, 1 / links.slope(links.invert(x))),
        (box.value, box.position, np.exp(box.log_slope(x))),
    ):
        y, expected = jax.jvp(forward, (x,), (np.ones_like(x),))
        assert ((y > LOWER) & (y < UPPER)).all()
        np.testing.assert_allclose(back(y), x, atol=1e-10)
        np.testing.assert_allclose(slope, expected, rtol=1e-10)


@pytest.mark.parametrize("group", ["independent", "correlated", "truncated_normal"])
def test_the_log_density_is_the_documented_one(trials, group):
    random = np.random.default_rng(0)
    values = np.array(list(VALUES.values())) * random.uniform(0.8, 1, (3, 5))
    mu, sd = random.uniform(0.1, 1, (2, 5))
    sites = {f"mu_{name}": x for name, x in zip(VALUES, mu, strict=True)} | {"subjects": values}
    sites |= {f"sd_{name}": x for name, x in zip(VALUES, sd, strict=True)}
    if group == "truncated_normal":
        low = np.array([-np.inf, -np.inf, 0, 0, 0])
        centre, spread = np.array([3, 3, 3, 3, 1]), np.array([1.5, 1.5, 1.5, 1.5, 0.5])
        expected = stats.truncnorm.logpdf(mu, (low - centre) / spread, np.inf, centre, spread).sum()
        expected += stats.truncnorm.logpdf(values, (low - mu) / sd, np.inf, mu, sd).sum() - sd.sum()
    else:
        spread, correlation = np.array([2, 2, 1, 1, 1]), np.eye(5)
        expected = stats.norm.logpdf(mu, [2, 2, 0, 0, -1.39], spread).sum()
        expected += stats.gamma.logpdf(sd, 2, scale=spread / 4).sum()
        if group == "correlated":
            correlation = 0.6 * np.eye(5) + 0.4
            sites["correlation"] = np.linalg.cholesky(correlation)
            expected += dist.LKJCholesky(5, 2.0).log_prob(sites["correlation"])
        linked = np.hstack([values[:, :2], np.log(values[:, 2:])])
        expected += (
            stats.multivariate_normal(mu, correlation * np.outer(sd, sd)).logpdf(linked).sum()
        )
        expected -= linked[:, 2:].sum()
    own = values[trials.subject - 1]
    value = np.column_stack([trials.rt, trials.response != trials.stimulus])
    expected += alba.LBA(own[:, :2], own[:, 2:3], own[:, 3:4], own[:, 4]).log_prob(value).sum()

    model = alba.numpyro_model(alba.Model("lba", "v ~ match", group=group), trials)
    got = jax.jit(lambda sites: log_density(model, (), {}, sites)[0])(sites)
    np.testing.assert_allclose(got, expected, rtol=1e-12)


def test_the_transport_has_the_stated_volume_and_lessons_recover_the_gradient(trials):
    model = alba.Model("lba", "v ~ match", "B ~ age", group="correlated", bounds={"A": (0.1, 2)})
    target, random = make_target(prepare(Record.of(model, trials))), np.random.default_rng(0)
    roots, ones = random.normal(0, 3, (3, 5, 5)), np.ones(6)
    centre = np.tile([3, 1, -0.5, -1, -2.2], (3, 1))
    precision = np.array([1, 1, 1, 1e4, 1, 1])
    frame = transport.Frame(centre, random.uniform(0.6, 1, (3, 5)))
    curvatures = roots @ roots.mT, frame.power
    surrogate = transport.Surrogate(frame, centre, *curvatures, 0 * ones, 0 * ones, precision)

    @jax.jit
    def measure(standard):
        def position(standard):
            parts = transport.transport(target, surrogate, standard).position
            return jnp.concatenate([x.ravel() for x in parts])

        moved = transport.transport(target, surrogate, standard)
        volume = jnp.linalg.slogdet(jax.jacfwd(position)(standard))[1]
        slope = jax.grad(transported_energy, 2)(target, surrogate, standard)
        subjects = moved.position.subjects
        gradient = jax.grad(lambda x: target.log_likelihoods(target.values(x)).sum())(subjects)
        told = lesson(target, surrogate, moved, slope).gradient * target.box.knee
        return volume - moved.log_volume, told[:, :4], gradient[:, :4]  # t0's has its wall's too

    results = [measure(random.normal(0, 0.5, transport.n_dimensions(target))) for _ in range(6)]
    constants, told, gradients = map(np.array, zip(*results, strict=True))
    np.testing.assert_allclose(constants, constants[0], atol=1e-5, equal_nan=False)
    np.testing.assert_allclose(told, gradients, rtol=1e-3, atol=1e-3, equal_nan=False)


def test_the_transport_finds_roots_far_along_every_kind_of_link():
    random, links = np.random.default_rng(0), Links(np.append(LOWER, 0), np.append(UPPER, np.inf))
    roots, frame = random.normal(0, 2, (2000, 5, 5)), transport.Frame(0.0, np.full(5, 0.8))
    on_natural, on_linked = roots @ roots.mT, np.exp(random.normal(-1, 1, (2000, 5)))
    true = random.uniform(-1, 1, (2000, 5)) * [9, 2, 2, 8, 2] + random.uniform(0, 1, (2000, 5)) * [
        0,
        -15,
        15,
        0,
        -150,
    ]
    change = transport.natural_change(links, frame, true)[0]
    pull = (on_natural @ change[..., None])[..., 0] + on_linked * true
    found = jax.jit(transport._balance)(links, frame, on_natural, on_linked, pull, 0 * pull)[0]
    np.testing.assert_allclose(found, true, atol=1e-7)


def test_between_subject_terms_move_the_expected_values(trials):
    priors = {"sd_log_B": dist.Uniform(0, 1e-6)}
    model = alba.Model("lba", "v ~ match", "B ~ cue * age + level", "A ~ site", priors=priors)
    prior = alba.sample_prior(model, trials, draws=4000).prior
    own = ["Intercept", "cue=slow", "level"]
    assert prior.log_B_cell.values.tolist() == own
    mu, age = prior.mu_log_B.values[0].T, np.array([30, 40, 50])[:, None]
    mu = dict(zip(prior.log_B_term.values, mu, strict=True))
    expected = [mu["Intercept"] + age * mu["age"], mu["cue=slow"] + age * mu["cue=slow:age"]]
    np.testing.assert_allclose(prior.log_B.values[0].T[:2], expected, atol=1e-5)
    assert mu["age"].std() == pytest.approx(1 / trials.age.std(ddof=0), rel=0.05)
    assert prior.A.isnull().values[0, 0].tolist() == [[False, True], [False, True], [True, False]]
    np.testing.assert_allclose(prior.group_t0, np.exp(prior.mu_t0))


def test_default_priors_follow_the_units_of_inputs_and_evidence(trials):
    def prior(scale, **settings):
        design = trials.assign(
            a=scale * (trials.stimulus == "a"), b=scale * (trials.stimulus == "b")
        )
        model = alba.Model("alba", inputs=["a", "b"], **settings)
        return alba.sample_prior(model, design, draws=50).prior

    plain, small = prior(1), prior(100, fixed={"sv": 0.1})
    np.testing.assert_allclose(small.nu * 1000, plain.nu, rtol=0.01)
    np.testing.assert_allclose(small.B * 10, plain.B, rtol=0.01)
    np.testing.assert_allclose(small.t0, plain.t0)


def test_the_numpyro_model_can_be_extended_and_run_under_svi(trials):
    base = alba.numpyro_model(alba.Model("lba", "v ~ match"), trials)

    def extended():
        weight = numpyro.sample("weight", dist.Normal(0, 10))
        numpyro.sample("score", dist.Normal(weight + base()["v[match]"], 1), obs=jnp.full(3, 13.0))

    guide = numpyro.infer.autoguide.AutoNormal(extended, init_loc_fn=numpyro.infer.init_to_median)
    svi = numpyro.infer.SVI(extended, guide, numpyro.optim.Adam(0.05), numpyro.infer.Trace_ELBO())
    median = guide.median(svi.run(jax.random.key(0), 1500, progress_bar=False).params)
    assert float(median["weight"]) == pytest.approx(10, abs=1.5)
    assert (median["subjects"][:, 4] < trials.groupby("subject").rt.min().to_numpy()).all()


def test_a_model_prints_its_priors():
    priors = {
        "mu_B": dist.Normal(-1, 0.5),
        "sd_B[fast]": "HalfNormal(0.2)",
        "correlation": "LKJ(3)",
    }
    model = alba.Model("lba", "B ~ cue", priors=priors, group="correlated", bounds={"A": (0, 2)})
    for line in (
        "for log(B): mu_B ~ Normal(loc=-1, scale=0.5), sd_B ~ Gamma(concentration=2, rate=4)",
        "for logit(A, from 0 to 2): mu_A ~ Normal(loc=0, scale=1.5)",
        "sd_B[fast] ~ HalfNormal(scale=0.2)",
        "correlation ~ LKJ(3)",
    ):
        assert line in str(model)
    text = "TruncatedNormal(loc=3, scale=1.5, low=0)"
    assert describe(checked_prior("mu_B", text)) == text
    assert text in str(alba.Model("alba", group="truncated_normal"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": "full"}, "Unknown group"),
        ({"priors": {"B": "Normal(0, 1)"}}, "mu_B or sd_B"),
        ({"priors": {"mu_b": "Normal(0, 1)"}}, "no parameter 'b'"),
        ({"priors": {"mu_log_B[agee]": "Normal(0, 1)"}}, "Did you mean 'mu_log_B.age.'"),
        ({"priors": {"sd_log_B[age]": "Exponential(1)"}}, "no such parameter"),
        ({"priors": {"sd_A": "Normal(0, 1)"}}, "allows values below 0"),
        ({"priors": {"mu_A": "Normal(0, -1)"}}, "Cannot read the prior"),
        ({"priors": {"mu_A": "__import__('os').getcwd()"}}, "choose from Normal"),
        ({"priors": {"mu_A": dist.Normal(jnp.zeros(2))}}, "one number"),
        ({"priors": {"mu_A": "Uniform(2, 1)"}}, "limits in reverse"),
        ({"priors": {"mu_log_B": "Normal(3, 1)"}}, "cannot share the prior"),
        ({"priors": {"mu_A": 0.5}}, "must be a NumPyro distribution"),
        ({"priors": {"correlation": "LKJ(2)"}}, "--group correlated"),
        ({"bounds": {"log_B[age]": (0, None)}}, "cannot be bounded"),
    ],
)
def test_bad_priors(trials, settings, message):
    with pytest.raises(alba.InputError, match=message):
        alba.sample_prior(alba.Model("lba", "B ~ age", **settings), pd.DataFrame(trials))
