import io
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import alba_jax as alba
from alba_jax import cli, progress

MODEL = "--model lba -f 'v ~ match' -f 'B ~ cue'"
SIMULATE = f"""simulate {MODEL} -p v[match]=3 -p v[mismatch]=1 -p B=0.5 -p B[slow]=0.9 -p A=0.6
    -p t0=0.2 --trials 400 --subjects 2 --factor stimulus=left,right --factor cue=fast,slow"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["alba", *shlex.split(command)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    assert run(f"{SIMULATE} --seed 1 --out trials.csv")[:2] == (0, "")
    return run


def test_simulate_fit_and_simulate_from_the_fit(run, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    code, out, err = run(f"fit trials.csv {MODEL} --bound t0=0.05:")
    assert code == 0
    assert "Subjects: 2 of 2" in err
    assert "Converged: 2 of 2" in err
    model = alba.Model("lba", "v ~ match", "B ~ cue", bounds={"t0": (0.05, None)})
    fits = alba.fit(model, alba.read_trials("trials.csv"))
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(out))[fits.parameters], fits.table[fits.parameters]
    )

    fits.to_csv("fits.csv")
    code, out, _ = run(f"simulate trials.csv {MODEL} --parameters fits.csv --seed 2")
    expected = alba.simulate(model, fits, alba.read_trials("trials.csv"), seed=2)
    assert code == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected.reset_index(drop=True))


def test_a_printed_seed_repeats_the_run(run):
    _, out, err = run(SIMULATE)
    assert run(f"{SIMULATE} --seed {err.split()[-1].rstrip('.')}")[1] == out != run(SIMULATE)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv --model lba", "Cannot read absent.csv"),
        ("--model lba", "Give a CSV file"),
        ("trials.csv --model wald", "Unknown model 'wald'"),
        ("trials.csv --model lba -f 'B ~ speed'", "no column 'speed'"),
        ("trials.csv --model lba -f 'sv ~ match'", "cannot be identified"),
        ("trials.csv --model lba --rt latency", "no column 'latency'"),
        ("trials.csv --model lba --rt-unit ms", "look like seconds"),
        ("trials.csv --model lba --fix A", "NAME=VALUE"),
        ("trials.csv --model lba --fix A=big", "needs a number"),
        ("trials.csv --model lba --bound A=1", "LOW:HIGH"),
        ("trials.csv --model lba --starts 0", "starts must be"),
        ("trials.csv --model lba --out trials.csv", "would overwrite"),
        ("trials.csv --model lba --out absent/fits.csv", "no folder absent"),
    ],
)
def test_bad_input_leaves_every_file_as_it_was(run, tmp_path, arguments, message):
    (tmp_path / "fits.csv").write_text("earlier results")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, out, err = run(f"fit --out fits.csv {arguments}")
    assert (code, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import alba_jax.cli", {"jax", "pandas"}),
        (
            "import alba_jax as a; a.LBA, a.ALBA, a.losses, a.drifts, a.k_of",
            {"pandas", "formulaic"},
        ),
    ],
)
def test_imports_load_only_what_is_needed(statement, unwanted):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.split())
