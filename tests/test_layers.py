import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "alba_jax"
LAYERS = """__version__ errors conventions numerics accumulators diffusion drifts rules
distributions losses data progress model inference studies plots cli __main__ __init__"""
rank = LAYERS.split().index
NOT_IN_THE_ENGINE = {"pandas", "xarray", "matplotlib", "rich", "typer", "os", "pathlib"}


def faults(source, layer):
    """The imports that point up, wherever in the file they stand."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "alba_jax" if node.level else node.module
            names += [f"{module}.{'__init__' if node.level else x.name}" for x in node.names]
    for name in names:
        library, part, *_ = *name.split("."), "cli"  # the whole package is for the command only
        if library == "alba_jax" and rank(part) > rank(layer):
            yield name
        if library in NOT_IN_THE_ENGINE and rank(layer) < rank("data"):
            yield name


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert list(faults(path.read_text("utf-8"), layer)) == [], path


@pytest.mark.parametrize(
    "line",
    [
        "from alba_jax.model.model import Model",
        "from alba_jax import losses",
        "import alba_jax.plots",
        "import alba_jax as alba",
        "from .. import model",
        "def late():\n    import pandas",
    ],
)
def test_the_check_finds_each_kind(line):
    assert list(faults(line, "rules"))
