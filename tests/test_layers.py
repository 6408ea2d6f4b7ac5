import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "alba_jax"
LAYERS = """__version__ errors conventions numerics accumulators diffusion drifts rules
distributions losses data progress model inference studies plots cli __main__ __init__"""


def test_imports_point_down():
    rank = LAYERS.split().index
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for imported in re.findall(r"from alba_jax(?:\.| import )(\w+)", path.read_text("utf-8")):
            assert rank(imported) <= rank(layer), f"{path} imports {imported}"
