"""Print alba_jax/numerics/tail_coefficients.py: ratios of polynomials for (x + 1) K(x), x >= 0.

K(x) = phi(x) / Q(x) - x. The fit is linear least squares, reweighted until it is nearly minimax.
"""

import mpmath as mp

mp.mp.dps = 60
DEGREES = {"FLOAT64": 10, "FLOAT32": 5}
POINTS, ROUNDS = 160, 25


def target(x):
    with mp.workdps(120):
        return (x + 1) * (mp.npdf(x) / mp.ncdf(-x) - x)


def fit(degree):
    """The denominator starts with 1, and both end alike, so that the limit is exact."""
    xs = [4 * mp.tan(mp.pi * (i + 0.5) / (2 * POINTS)) ** 2 for i in range(POINTS)]
    ys, emphasis = [target(x) for x in xs], [1] * POINTS
    sizes = [(1 + x / 4) ** degree for x in xs]
    for turn in range(ROUNDS):
        rows, sides = [], []
        for x, y, size, weight in zip(xs, ys, sizes, emphasis, strict=True):
            powers = [x**k * mp.sqrt(weight) / (y * size) for k in range(degree + 1)]
            rows.append([*powers[:-1], *(-y * p for p in powers[1:-1]), (1 - y) * powers[-1]])
            sides.append(y * powers[0])
        found = list(mp.qr_solve(mp.matrix(rows), mp.matrix(sides))[0])
        above, below = [*found[:degree], found[-1]], [1, *found[degree:]]
        sizes = [mp.polyval(below[::-1], x) for x in xs]
        values = [mp.polyval(above[::-1], x) / size for x, size in zip(xs, sizes, strict=True)]
        errors = [abs(value / y - 1) for value, y in zip(values, ys, strict=True)]
        if turn > 4:
            emphasis = [w * e / max(errors) for w, e in zip(emphasis, errors, strict=True)]
    return above, below, max(errors)


if __name__ == "__main__":
    print('"""Numerators and denominators, as printed by scripts/derive_tail_ratio.py."""')
    for name, degree in DEGREES.items():
        *polynomials, error = fit(degree)
        print(f"\n# Largest relative error: {float(error):.0e}.\n{name} = (")
        for coefficients in polynomials:
            print("    (", *(f"        {float(c)!r}," for c in coefficients), "    ),", sep="\n")
        print(")")
