"""Call rtdists.R, where R and rtdists are installed."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


@functools.cache
def version():
    if not shutil.which("Rscript"):
        return None
    asked = ["Rscript", "-e", "cat(format(packageVersion('rtdists')))"]
    return subprocess.run(asked, capture_output=True, text=True).stdout.strip() or None


def call(task, table):
    """The numbers that one task of rtdists.R prints for a table."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        table.to_csv(path, index=False)
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), task, str(path)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.array(output.replace("NA", "nan").split(), float)
