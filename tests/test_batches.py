import os
import socket
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import alba_jax as alba
from alba_jax.inference.batches import checkpoint, runner
from alba_jax.inference.batches.loops import Loop, in_lanes
from alba_jax.inference.fitting import fit, many, optima
from alba_jax.model.rows import sorted_rows, with_sketches
from tests import spread


def collatz(start):
    def step(state):
        return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

    return Loop((start, 0 * start), step, lambda state: state[0] > 1, lambda state: state[1])


def steps_to_one(number):
    return 0 if number == 1 else 1 + steps_to_one(3 * number + 1 if number % 2 else number // 2)


@pytest.mark.parametrize(("count", "lanes"), [(60, 7), (3, 7), (0, 2)])
def test_a_slow_job_holds_up_no_other_lane(count, lanes):
    jobs, turns = np.arange(2, 66), []

    def counted(start):
        loop = collatz(start)
        return loop._replace(
            step=lambda x: jax.debug.callback(lambda: turns.append(1)) or loop.step(x)
        )

    got = in_lanes(counted, jnp.array(jobs), jnp.array(count), lanes)
    expected = [steps_to_one(int(job)) for job in jobs[:count]]
    assert got[:count].tolist() == expected
    assert len(turns) <= sum(expected) / lanes + max(expected, default=0)


@pytest.mark.parametrize("cpu", [True, False])
@pytest.mark.parametrize("count", [0, 1, 333])
def test_the_runner_keeps_the_order(cpu, count, monkeypatch):
    monkeypatch.setattr(runner, "on_cpu", lambda: cpu)
    run = runner.Runner(lambda _, __, job: collatz(job), None, (), 2, most=9, looping=True)
    done, jobs = [], np.arange(count) + 2
    assert run(jobs, done.append).tolist() == [steps_to_one(int(job)) for job in jobs]
    assert sum(done) == count


def test_an_accelerator_takes_as_many_as_its_memory_holds():
    assert (
        runner._lanes(10**6, 100) > runner._lanes(10**6, 10**5) > runner._lanes(10**6, 10**9) == 1
    )


@pytest.mark.parametrize("what", ["fit,simulate", "sample"])
def test_devices_and_hosts_give_the_same_results(what, tmp_path):
    def start(name, *cluster, **settings):
        command = [sys.executable, "-m", "tests.spread", tmp_path / name, what, *map(str, cluster)]
        plain = {k: x for k, x in os.environ.items() if not k.lower().endswith("_proxy")}
        return subprocess.Popen(command, env=plain | {"JAX_PLATFORMS": "cpu"} | settings)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    assert start("one").wait(600) == 0
    others = [start("eight", JAX_NUM_CPU_DEVICES="8"), *(start("hosts", port, i) for i in (0, 1))]
    try:
        assert [process.wait(600) for process in others] == [0, 0, 0]
    finally:
        for process in others:
            process.kill()
    expected = np.load(tmp_path / "one0.npz")
    for name, devices in {"eight0": 8, "hosts0": 2, "hosts1": 2}.items():
        got = np.load(tmp_path / f"{name}.npz")
        assert got["devices"] == devices
        if (name, what) == ("eight0", "sample"):
            # A sharded program rounds differently, which a chain magnifies.
            gap = np.abs((got[what] - expected[what]).mean((0, 1)))
            assert (gap < 0.5 * expected[what].std((0, 1))).all()
            continue
        for part in what.split(","):
            np.testing.assert_allclose(
                got[part], expected[part], rtol=1e-7, err_msg=f"{name} {part}"
            )


def trials(subjects, seed=1):
    design = alba.make_design(100, subjects, stimulus=["a", "b"])
    return alba.simulate(spread.MODEL, spread.VALUES, design, seed=seed)


def test_an_interrupted_fit_resumes_to_the_same_table(tmp_path, monkeypatch):
    data, path, searched, best = trials(21), tmp_path / "run", [], optima.Searcher.best
    whole = alba.fit(spread.MODEL, data).table

    def dying(self, subjects, advance):
        searched.append(subjects[0])
        if len(searched) == 3:
            raise KeyboardInterrupt
        return best(self, subjects, advance)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(optima.Searcher, "best", dying)
    monkeypatch.setattr(fit, "round_size", lambda _: 5)
    with pytest.raises(KeyboardInterrupt):
        alba.fit(spread.MODEL, data, checkpoint=path)
    monkeypatch.setattr(fit, "round_size", lambda _: 8)
    resumed = alba.fit(spread.MODEL, data, checkpoint=path).table
    assert searched == [0, 5, 10, 10, 18]
    pd.testing.assert_frame_equal(resumed, whole, check_exact=True)
    with pytest.raises(alba.InputError, match="other trials"):
        alba.fit(spread.MODEL, data, seed=1, checkpoint=path)


def test_new_data_of_one_design_need_no_new_program():
    first, second, compiled = trials(21), trials(19, seed=2), []
    alba.fit(spread.MODEL, first)

    def listen(event, *_, **__):
        compiled.append("backend_compile" in event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    alba.fit(spread.MODEL, second)
    assert not any(compiled)
    jax.jit(lambda x: x + len(second))(1.0)
    jax.monitoring.unregister_event_duration_listener(listen)
    assert any(compiled)


def test_float32_fits_are_close():
    double, single = (alba.fit(spread.MODEL, trials(21), precision=x) for x in (None, "float32"))
    gap = (double.table.log_likelihood - single.table.log_likelihood).abs()
    assert 0 < gap.max() < 0.01
    with pytest.raises(alba.InputError, match="Unknown precision"):
        alba.fit(spread.MODEL, trials(21), precision="half")


def test_a_sketch_keeps_counts_means_and_the_fastest():
    random = np.random.default_rng(0)
    subject = np.repeat([0, 1, 2], [5000, 6, 300])
    cell, response = random.integers(2, size=(2, len(subject)))
    rows = sorted_rows(subject, cell, response, random.lognormal(size=len(subject)))
    both, sketch_of = with_sketches(rows, 3)
    assert sketch_of.tolist() == [3, 1, 5]
    table = pd.DataFrame(both._asdict()).assign(total=both.rt * both.weight)
    runs = table.groupby(["subject", "cell", "response"])
    about = runs.agg({"weight": "sum", "total": "sum", "rt": "min"})
    np.testing.assert_allclose(about.loc[[3, 5]], about.loc[[0, 2]], rtol=1e-12)
    assert (both.subject == 3).sum() < 250


def normal_loss(p, x):
    return (jnp.log(p["sd"]) + 0.5 * ((x - p["mean"]) / p["sd"]) ** 2).sum()


@pytest.mark.parametrize("cpu", [True, False])
def test_fit_many_finds_known_minima_and_errors(cpu, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "on_cpu", lambda: cpu)
    monkeypatch.setattr(many, "round_size", lambda _: 40)
    data = np.random.default_rng(0).normal([-30, 0.5], 2, (40, 50, 2))
    data[7] = np.nan
    start = [{"mean": [1, 1], "sd": 0}, {"mean": np.zeros(2), "sd": 1}]
    settings = {"bounds": {"sd": (0, None)}, "checkpoint": tmp_path / "run"}
    found, good = alba.fit_many(normal_loss, start, data, **settings), np.arange(40) != 7
    np.testing.assert_array_equal(found.converged, good)
    assert "no start" in found.message[7]
    sd = np.sqrt(data.var(1).mean(1))[good]
    np.testing.assert_allclose(found.estimates["mean"][good], data.mean(1)[good], atol=1e-4)
    np.testing.assert_allclose(found.estimates["sd"][good], sd, atol=1e-4)
    np.testing.assert_allclose(found.standard_errors["mean"][good, 1], sd / 50**0.5, rtol=1e-4)
    np.testing.assert_allclose(found.loss[good], 100 * (np.log(sd) + 0.5))
    with pytest.raises(alba.InputError, match="checkpoint"):
        alba.fit_many(lambda p, x: 2 * normal_loss(p, x), start, data, **settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": (np.ones((2, 3)), np.ones((3, 3)))}, "same first axis"),
        ({"start": [1.0]}, "must be a dictionary"),
        ({"start": [{"mean": 0, "sd": 1}, {"mean": [0, 0], "sd": 1}]}, "same names and shapes"),
        ({"bounds": {"sigma": (0, 1)}}, "sigma has bounds, but no starting value"),
        ({"bounds": {"sd": 0}}, "needs two bounds"),
        ({"bounds": {"sd": (2, 1)}}, "lower bound of sd"),
    ],
)
def test_fit_many_names_what_is_wrong(changes, message):
    usual = {"start": {"mean": 0, "sd": 1}, "data": np.ones((2, 3))}
    with pytest.raises(alba.InputError, match=message):
        alba.fit_many(normal_loss, **usual | changes)
