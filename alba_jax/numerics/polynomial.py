"""Polynomials."""

from collections.abc import Sequence

from jax import Array
from numpy.polynomial import Chebyshev, Polynomial


def polynomial(coefficients: Sequence[float | Array], x: Array) -> Array:
    """Sum of `coefficients[k] * x**k`, for four or more coefficients.

    Even and odd powers form two Horner chains, which a processor runs side by side.
    """
    square = x * x

    def chain(terms: Sequence[float | Array]) -> Array:
        total = terms[-1] * square + terms[-2]
        for term in reversed(terms[:-2]):
            total = total * square + term
        return total

    return chain(coefficients[0::2]) + x * chain(coefficients[1::2])


def economised(taylor: Sequence[float], domain: tuple[float, float], terms: int) -> list[float]:
    """Fewer terms that do as well within a range, by dropping the highest Chebyshev ones."""
    series = Polynomial(taylor)
    highest = series.copy()
    highest.coef[:terms] = 0  # the rest would only add rounding errors
    folded = highest.convert(domain, Chebyshev).truncate(terms).convert(kind=Polynomial)
    return (series.truncate(terms) + folded).coef.astype(float).tolist()
