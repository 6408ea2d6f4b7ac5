"""The group distribution of the subjects' coefficients, and its priors."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpy.typing import NDArray
from numpyro.distributions import Distribution

from alba_jax.errors import InputError, listing, suggestion
from alba_jax.model.between import between_subject_terms
from alba_jax.model.box import Box, Linked, Links
from alba_jax.model.design import Design
from alba_jax.model.model import Model
from alba_jax.model.priors import CORRELATION, Plausible, concentration

SUBJECTS = "subjects"
_FAR = 40  # sds; a normal has no mass beyond


class Group(NamedTuple):
    """A group distribution's parameters. `correlation` is a Cholesky factor, or None."""

    mu: Array
    sd: Array
    correlation: Array | None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Hierarchy:
    """Each free coefficient has a group mean. Those that vary over subjects also have an sd.

    Attributes:
        loadings: [subject, varying, free]: each subject's expected values, from the group means.
        lower, upper: Bounds of the varying coefficients.
        fixed: Every coefficient of the design, with 0 for the free ones.
        positions: Where the varying coefficients stand among those.
    """

    kind: str = dataclasses.field(metadata={"static": True})
    free: tuple[str, ...] = dataclasses.field(metadata={"static": True})
    varying: tuple[str, ...] = dataclasses.field(metadata={"static": True})
    priors: dict[str, Distribution]
    loadings: Any
    lower: Any
    upper: Any
    fixed: Any
    positions: Any

    @property
    def mu_sites(self) -> list[str]:
        return [f"mu_{name}" for name in self.free]

    @property
    def sd_sites(self) -> list[str]:
        return [f"sd_{name}" for name in self.varying]

    @property
    def links(self) -> Links:
        """To the scale on which the group distribution is normal, or truncated normal."""
        if self.kind == "truncated_normal":
            return Links(*(jnp.full_like(self.lower, end) for end in (-jnp.inf, jnp.inf)))
        return Links(self.lower, self.upper)

    def group(self, sites: dict[str, Array]) -> Group:
        mu, sd = (jnp.stack([sites[s] for s in names]) for names in (self.mu_sites, self.sd_sites))
        return Group(mu, sd, sites.get(CORRELATION))

    def population(self, group: Group, box: Box) -> Linked:
        """The distribution of [subject, varying coefficient]."""
        mean = self.loadings @ group.mu
        if group.correlation is not None:
            scale = group.sd[:, None] * group.correlation
            base = dist.MultivariateNormal(mean, scale_tril=scale, validate_args=False)
        elif self.kind == "truncated_normal":
            base = self._truncated(mean, group.sd).to_event(1)
        else:
            base = dist.Normal(mean, group.sd, validate_args=False).to_event(1)
        return Linked(base, self.links, box)

    def _truncated(self, mean: Array, sd: Array) -> Distribution:
        low = jnp.where(
            jnp.isinf(self.lower), jnp.minimum(mean, self.upper) - _FAR * sd, self.lower
        )
        high = jnp.where(jnp.isinf(self.upper), jnp.maximum(mean, low) + _FAR * sd, self.upper)
        return dist.TruncatedNormal(mean, sd, low=low, high=high, validate_args=False)

    def medians(self, group: Group) -> Array:
        """Each free coefficient's median in the population, on its own scale."""
        varying = np.array([self.free.index(name) for name in self.varying])
        mu = group.mu[varying]
        truncated = self.kind == "truncated_normal"
        medians = self._truncated(mu, group.sd).icdf(0.5) if truncated else self.links.invert(mu)
        return group.mu.at[varying].set(medians)

    def sample_sites(self, box: Box) -> tuple[Group, Array]:
        """The prior, as NumPyro's sample statements."""
        names = [*self.mu_sites, *self.sd_sites, *([CORRELATION] * (CORRELATION in self.priors))]
        group = self.group({name: numpyro.sample(name, self.priors[name]) for name in names})
        with numpyro.plate("subject", len(self.loadings)):
            return group, numpyro.sample(SUBJECTS, self.population(group, box))

    def coefficients(self, values: Array) -> Array:
        """Every coefficient, from the varying ones. Those already hold between-subject effects."""
        every = jnp.broadcast_to(self.fixed, (*values.shape[:-1], len(self.fixed)))
        return every.at[..., self.positions].set(values)


def make_hierarchy(model: Model, design: Design, subject: NDArray[np.intp]) -> Hierarchy:
    """The hierarchy depends on the design alone, and on no response."""
    if not len(design.free):
        raise InputError("Every parameter is fixed, so there is nothing to draw. Free one or more.")
    positions, loadings = between_subject_terms(design, subject)
    free, varying = ([design.coefficients[i] for i in some] for some in (design.free, positions))
    priors: dict[str, Distribution] = {}
    for coefficient, known in zip(free, _plausible(model, design), strict=True):
        name = coefficient.name
        mu, sd = model.priors_of(name, known, coefficient.by_cell)
        priors |= {f"mu_{name}": mu} | ({f"sd_{name}": sd} if coefficient in varying else {})
    if model.group == "correlated" and len(varying) > 1:
        given = model.priors.get(CORRELATION)
        priors[CORRELATION] = dist.LKJCholesky(len(varying), concentration(given))
    for name in model.priors:
        if name not in priors and name not in (site.partition("[")[0] for site in priors):
            raise InputError(
                f"{name} has a prior, but the model has no such parameter in this design."
                f"{suggestion(name, priors)} It has: {listing(priors)}."
            )
    lower, upper = np.array([(c.lower, c.upper) for c in varying]).T
    names = tuple(c.name for c in free), tuple(c.name for c in varying)
    return Hierarchy(model.group, *names, priors, loadings, lower, upper, design.held, positions)


def _plausible(model: Model, design: Design) -> list[Plausible]:
    """For each free coefficient. A regression's weights are scaled by their columns' spread."""
    typical, spread = np.zeros((2, len(design.coefficients)))
    for name, matrix in design.cells.matrices.items():
        positions = design.positions(name)
        level, change = model.plausible_size(name, design.input_range)
        if name in design.structure.log_linked:
            level, change = float(model.family.parameters[name].linked(level)), 1.0
        rows = matrix.reshape(-1, len(positions))
        weights = np.repeat(np.bincount(design.cell_of_trial), matrix.shape[1])
        mean = np.average(rows, 0, weights)
        sd = np.sqrt(np.average((rows - mean) ** 2, 0, weights))
        is_covariate = ~np.isin(rows, (0, 1)).all(0) & (sd > 0)
        sd = np.where(is_covariate, sd, 1)
        constant = design.constant(name)
        # An intercept lies where the covariates are 0, which can be far from the data.
        extrapolation = np.sqrt(1 + constant**2 * (is_covariate * (mean / sd) ** 2).sum())
        typical[positions], spread[positions] = level * constant, change * extrapolation / sd
    known = [
        Plausible(c.lower, c.upper, centre, size, model.family.parameters[c.parameter].is_share)
        for c, centre, size in zip(design.coefficients, typical, spread, strict=True)
    ]
    return [known[i] for i in design.free]
