"""The coordinates in which each subject's coefficients are searched for.

A coefficient is `anchor + stretch * sinh(x)`: linear near its anchor, so that a bound there can
be reached exactly, and logarithmic far from it, so that a step of 1 is always a large change.
`t0` is anchored at the subject's fastest response, where the likelihood has a wall.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from alba_jax.model.ceilings import Ceilings, find_ceilings
from alba_jax.model.design import Design
from alba_jax.numerics.batch import Floats

# A search stops here, at over 400 times a typical value, and has then found no maximum.
HORIZON = 8.0
_SMALL_STEP = 1e-5
_T0_STRETCH = 0.01  # seconds
_POSITIVE_STRETCH = 0.3  # of a typical value
_LEAST_SIZE = 0.1


class Coordinates(NamedTuple):
    """The first four are [subject, free coefficient]; `lower` and `upper` bound x."""

    anchor: Any
    stretch: Any
    lower: Any
    upper: Any
    fixed: Any = None  # every coefficient, with 0 for the free ones
    free: Any = None  # their positions
    ceilings: Ceilings | None = None  # of the free ones, whose ranges shrink to stay below them

    def of_subjects(self, subjects: Any) -> "Coordinates":
        return Coordinates._make([*(x[subjects] for x in self[:4]), *self[4:]])

    def free_values(self, position: Any, xp: Any = np) -> Any:
        distance = self.stretch * xp.sinh(position)
        if self.ceilings is not None:
            capped = self.ceilings.capped
            room = xp.where(capped, self.ceilings(self.anchor + distance, xp) - self.anchor, 1)
            distance *= room / xp.where(capped, self.stretch * xp.sinh(self.upper), 1)
        return self.anchor + distance

    def slopes(self, position: Floats) -> Floats:
        """[subject, free coefficient, coordinate], by central differences."""
        steps = _SMALL_STEP * np.eye(position.shape[1])[:, None]
        change = self.free_values(position + steps) - self.free_values(position - steps)
        return np.moveaxis(change, 0, -1) / (2 * _SMALL_STEP)

    def coefficients(self, position: Any) -> Any:
        """Every coefficient of one subject, in JAX."""
        return self.fixed.at[self.free].set(self.free_values(position, jnp))

    def position(self, free_values: Floats) -> Floats:
        """The nearest position within the bounds, as if there were no ceilings."""
        return np.clip(
            np.arcsinh((free_values - self.anchor) / self.stretch), self.lower, self.upper
        )


def make_coordinates(
    design: Design, typical: Floats, walls: Floats, unused: NDArray[np.bool_]
) -> Coordinates:
    """Coordinates from each coefficient's typical size, and from these two [subject, coefficient]:

    Args:
        walls: The value that a cell's `t0` must stay below, and inf for other coefficients.
        unused: Where none of a subject's trials depends on the coefficient, which is then held.
    """
    free = design.free
    lower, upper = np.array([(c.lower, c.upper) for c in design.coefficients])[free].T
    walls, typical = walls[:, free], typical[free]
    walled = np.isfinite(walls)
    upper = np.minimum(upper, walls)
    one_sided = np.isfinite(lower) & (lower >= 0)
    anchor = np.where(walled, walls, np.where(one_sided, lower, np.clip(0, lower, upper)))
    stretch = np.where(walled, -_T0_STRETCH, typical * np.where(one_sided, _POSITIVE_STRETCH, 1))
    stretch = np.copysign(np.minimum(np.abs(stretch), upper - lower), stretch)
    lowest, highest = _ends(anchor, stretch, lower, upper)
    held = np.clip(1.0, lowest, highest)
    lowest, highest = (np.where(unused[:, free], held, x) for x in (lowest, highest))
    ceilings = find_ceilings(design, free)
    return Coordinates(anchor, stretch, lowest, highest, design.held, free, ceilings)


def coordinates_near(start: Floats, lower: Floats, upper: Floats) -> Coordinates:
    """For values of which nothing is known but a start and bounds."""
    anchor = np.clip(0, lower, upper)
    size = np.where(start == anchor, 1, np.maximum(np.abs(start - anchor), _LEAST_SIZE))
    stretch = np.minimum(size, upper - lower) * _POSITIVE_STRETCH
    return Coordinates(anchor, stretch, *_ends(anchor, stretch, lower, upper))


def _ends(anchor: Floats, stretch: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    ends = np.arcsinh((np.stack(np.broadcast_arrays(lower, upper)) - anchor) / stretch)
    ends = np.where(np.isinf(ends), np.sign(ends) * HORIZON, ends)
    return ends.min(0), ends.max(0)
