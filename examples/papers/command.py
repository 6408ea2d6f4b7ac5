"""The options that every one of these scripts takes."""

import argparse
from pathlib import Path


def parse(description, arguments, parts, **counts):
    """`counts` are further options that take a whole number, with their defaults."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a small part, to see that it runs")
    parser.add_argument("--only", nargs="+", choices=parts, help="these parts")
    parser.add_argument("--out", type=Path, default=Path("reproduced"), help="a folder for results")
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"by default {default}")
    chosen = parser.parse_args(arguments)
    chosen.only = chosen.only or list(parts)[: 1 if chosen.quick else None]
    chosen.checkpoint = lambda name: None if chosen.quick else chosen.out / f"{name}.checkpoint"
    chosen.out.mkdir(parents=True, exist_ok=True)
    return chosen
