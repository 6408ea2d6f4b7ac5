"""The hierarchical posterior as a NumPyro model, and as a function of unconstrained numbers."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from jax import Array
from numpy.typing import NDArray
from numpyro.distributions import biject_to
from numpyro.infer.util import potential_energy

from alba_jax.inference.fitting.problem import Problem, prepare
from alba_jax.model.box import Box, Links
from alba_jax.model.ceilings import Ceilings, find_ceilings
from alba_jax.model.design import Structure
from alba_jax.model.hierarchy import SUBJECTS, Group, Hierarchy, make_hierarchy
from alba_jax.model.likelihood import Packed, subject_log_likelihoods
from alba_jax.model.model import Model
from alba_jax.model.priors import CORRELATION
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats, cast_floats

_KNEE = 0.1  # of a typical value, or of a unit of a log
_MU_KNEE = 0.3


class Position(NamedTuple):
    """Unconstrained coordinates. `spread` holds the sds, and then the correlations."""

    mu: Any
    spread: Any
    subjects: Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Target:
    """A posterior, as one argument of a compiled program."""

    structure: Structure = dataclasses.field(metadata={"static": True})
    hierarchy: Hierarchy
    mu_box: Box
    box: Box
    packed: Packed
    log_copies: Any

    def model(self) -> dict[str, Array]:
        _, values = self.hierarchy.sample_sites(self.box)
        numpyro.factor("trials", self.log_likelihoods(values).sum())
        return dict(zip(self.hierarchy.varying, values.T, strict=True))

    def in_float32(self) -> "Target":
        """The same, but for the precision of the trials' own densities."""
        return dataclasses.replace(self, packed=cast_floats(self.packed, jnp.float32))

    def values(self, subjects: Array) -> Array:
        """From `Position.subjects` to the natural scale."""
        return self.hierarchy.links.invert(self.box.value(subjects))

    def log_likelihoods(self, values: Array) -> Array:
        """Each subject's, from [subject, varying coefficient]."""
        coefficients = self.hierarchy.coefficients(values)
        return subject_log_likelihoods(self.structure, self.packed, coefficients) - self.log_copies

    @property
    def n_spread(self) -> int:
        size = len(self.hierarchy.varying)
        return size * (size + 1) // 2 if CORRELATION in self.hierarchy.priors else size

    def _mu_sites(self, mu: Array) -> dict[str, Array]:
        return dict(zip(self.hierarchy.mu_sites, jnp.unstack(self.mu_box.value(mu)), strict=True))

    def _spread_sites(self, spread: Array) -> dict[str, Array]:
        size = len(self.hierarchy.varying)
        sites = dict(zip(self.hierarchy.sd_sites, jnp.unstack(spread[:size]), strict=True))
        return sites | ({CORRELATION: spread[size:]} if len(spread) > size else {})

    def group(self, mu: Array, spread: Array) -> Group:
        priors, free = self.hierarchy.priors, self._spread_sites(spread)
        sites = {site: biject_to(priors[site].support)(x) for site, x in free.items()}
        return self.hierarchy.group(sites | self._mu_sites(mu))

    def _energy(self, model: Callable[[], Any], position: Position) -> Array:
        model = numpyro.handlers.substitute(model, self._mu_sites(position.mu))
        sites = self._spread_sites(position.spread) | {SUBJECTS: position.subjects}
        return potential_energy(model, (), {}, sites) - self.mu_box.log_slope(position.mu).sum()

    def energy(self, position: Position) -> Array:
        """Minus the log density."""
        return self._energy(self.model, position)

    def prior_energy(self, position: Position) -> Array:
        return self._energy(lambda: self.hierarchy.sample_sites(self.box), position)

    def outcome(self, position: Position) -> Array:
        group = self.group(position.mu, position.spread)
        return flat_draw(self.hierarchy, group, self.values(position.subjects))


def flat_draw(hierarchy: Hierarchy, group: Group, values: Array) -> Array:
    """All that a draw reports: medians, means, sds, correlations, and the subjects' values."""
    parts = [hierarchy.medians(group), group.mu, group.sd]
    if group.correlation is not None:
        parts.append((group.correlation @ group.correlation.T)[np.triu_indices(len(group.sd), 1)])
    return jnp.concatenate([*parts, values.ravel()])


class _LinkedCeilings(NamedTuple):
    links: Links
    ceilings: Ceilings

    def __call__(self, linked: Array) -> Array:
        values, capped = self.links.invert(linked), self.ceilings.capped
        # Kept off the link's own bound, where it has no finite value.
        highest = self.ceilings(values) * (1 - 100 * jnp.finfo(values.dtype).eps)
        return jnp.where(capped, self.links.apply(jnp.where(capped, highest, values)), jnp.inf)


def make_target(problem: Problem) -> Target:
    record = problem.record
    hierarchy = make_hierarchy(record.model, record.design, record.subject)
    positions = hierarchy.positions
    upper = np.minimum(hierarchy.upper, _walls(problem, positions)[:, positions])
    subjects = np.arange(len(upper))
    guess = problem.starts.draw(np.random.default_rng(0), subjects, 0 * subjects)[:, positions]
    box = jax.device_get(_box(hierarchy, upper, guess, problem.starts.typical_sizes()[positions]))
    if ceilings := find_ceilings(record.design, positions):
        knee = np.where(ceilings.capped & np.isinf(box.upper), _KNEE, 1) * box.knee
        box = box._replace(knee=knee, ceiling=_LinkedCeilings(hierarchy.links, ceilings))
    boxes = _mu_box(hierarchy, problem.starts.typical_sizes()[record.design.free]), box
    return Target(problem.design.structure, hierarchy, *boxes, problem.packed, problem.log_copies)


def _mu_box(hierarchy: Hierarchy, typical: Floats) -> Box:
    supports = [hierarchy.priors[site].support for site in hierarchy.mu_sites]
    lower, upper = (
        np.array([getattr(support, name, default) for support in supports], float)
        for name, default in (("lower_bound", -np.inf), ("upper_bound", np.inf))
    )
    return Box(lower, upper, 0 * typical, _MU_KNEE * np.minimum(typical, upper - lower))


@jax.jit
def _box(hierarchy: Hierarchy, upper: Array, guess: Array, typical: Array) -> Box:
    links, lower = hierarchy.links, jnp.broadcast_to(hierarchy.lower, upper.shape)
    inset = jnp.minimum(typical, (upper - lower) / 3)
    centre = links.apply(jnp.clip(guess, lower + inset / 2, upper - inset / 2))
    lower, upper = (jnp.where(jnp.isinf(end), end, links.apply(end)) for end in (lower, upper))
    knee = jnp.where(links.bends, 1, inset)
    return Box(
        lower, upper, centre, jnp.where(jnp.isinf(lower) & jnp.isinf(upper), 1, _KNEE) * knee
    )


def _walls(problem: Problem, varying: NDArray[np.intp]) -> Floats:
    """A regression for t0 has a wall along one coefficient if its other terms are all folded in."""
    design, walls = problem.design, problem.walls.copy()
    positions = design.positions("t0")
    own = [i for i in positions if i in varying or design.coefficients[i].fixed]
    if "t0" in design.structure.log_linked and len(own) == 1:
        column = design.cells.matrices["t0"][..., own[0] - positions[0]]
        if (column == 1).all():
            walls[:, own[0]] = np.log(problem.fastest[:, own[0]])
    return walls


def numpyro_model(model: Model, trials: pd.DataFrame) -> Callable[[], dict[str, Array]]:
    """The hierarchical model that `sample` samples, as a NumPyro model of no arguments.

    Its sites are `mu_B[speed]`, `sd_B[speed]` and so on; `correlation`, a Cholesky factor;
    `subjects`, which is [subject, coefficient] on the natural scale; and the factor `trials`. It
    returns the columns of `subjects` by name. Subjects are in the sorted order of their labels.
    """
    return jax.device_put(make_target(prepare(Record.of(model, trials)))).model
