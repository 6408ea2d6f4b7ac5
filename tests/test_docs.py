"""The manual's examples, the example scripts and the benchmarks all run."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import alba_jax as alba
from alba_jax import cli
from alba_jax.cli import studying
from alba_jax.inference import sample
from alba_jax.inference.sampling.diagnostics import Targets
from alba_jax.inference.sampling.nuts import Nuts

ROOT = Path(__file__).parents[1]


def alba_commands(block):
    commands = re.split(r"\n|&&", block.replace("\\\n", " "))
    words = (shlex.split(command) for command in commands if command.strip())
    return [command[1:] for command in words if Path(command[0]).name == "alba"]


@pytest.mark.parametrize(
    "pages",
    [
        "../README tutorial",
        "batches studies",
        "fitting",
        "families conventions experiments",
        pytest.param("engine", marks=pytest.mark.compiling),
        "internals",
        "sampling checking",
    ],
)
def test_pages(pages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # That sampling converges is tested elsewhere.
    monkeypatch.setattr(sample, "Targets", lambda *_: Targets(r_hat=1.2, ess=30))
    monkeypatch.setattr(Nuts, "fewest_draws", 50)
    text = "".join((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in pages.split())
    blocks, names = re.findall(r"```(\w+)\n(.*?)```", text, re.S), {}
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        elif language == "toml":
            Path("model.toml").write_text(block)
            assert studying._read_model(Path("model.toml"))[1]
        else:
            for command in alba_commands(block):
                assert not cli.app(command, standalone_mode=False)


def test_the_api_page_has_every_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in alba.__all__ if not re.search(rf"`{name}\b", text)] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_examples_recover_their_parameters(script):
    names = runpy.run_path(str(script))
    for name, true in names["TRUE"].items():
        sampled = "mcmc" in names
        tolerance = 3 * names["mcmc"].get_samples()[name].std() if sampled else 0.4 * true
        assert np.all(abs(names["estimates"][name] - true) < tolerance), name


def test_benchmarks_run():
    command = [sys.executable, "-m", "bench", "--quick", "--all-cores", "--only"]
    command += ["accuracy", "likelihoods", "simulation", "fits"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    differences = re.findall(r"^\| (?:lba|win_all), .* \| (\S+) \|$", output, re.M)
    assert len(differences) == 3
    assert max(map(float, differences)) < 1e-9
    assert "`alba fit`, warm cache" in output
