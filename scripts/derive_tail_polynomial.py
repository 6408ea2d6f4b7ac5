"""Print the coefficients in alba_jax/numerics/tail_coefficients.py.

K(x) = phi(x) / Q(x) - x falls from 0.798 at 0 to 1 / x far out. With y = 4 / (x + 4), the ratio
K / y is smooth and nearly constant on 0 <= y <= 1, so its Chebyshev interpolant in 2y - 1 has a
uniform relative error over the whole half line.

    python scripts/derive_tail_polynomial.py > alba_jax/numerics/tail_coefficients.py
"""

import mpmath as mp

TERMS = {"FLOAT64": 25, "FLOAT32": 13}


def scaled_excess(position: mp.mpf) -> mp.mpf:
    y = (position + 1) / 2
    x = 4 / y - 4
    return (mp.npdf(x) / mp.ncdf(-x) - x) / y


def main() -> None:
    mp.mp.dps = 60
    print('"""Written by scripts/derive_tail_polynomial.py. Lowest power first."""')
    for name, terms in TERMS.items():
        nodes = [mp.cospi((index + mp.mpf(0.5)) / terms) for index in range(terms)]
        powers = mp.matrix([[node**power for power in range(terms)] for node in nodes])
        coefficients = list(mp.lu_solve(powers, mp.matrix([scaled_excess(x) for x in nodes])))
        error = max(
            abs(
                mp.fsum(c * x**power for power, c in enumerate(coefficients)) / scaled_excess(x) - 1
            )
            for x in mp.linspace(-0.999, 1, 500)
        )
        print(f"\n# Largest relative error before rounding: {float(error):.1e}\n{name} = (")
        for coefficient in coefficients:
            print(f"    {float(coefficient)!r},")
        print(")")


if __name__ == "__main__":
    main()
