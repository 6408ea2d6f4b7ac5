"""What each family of models needs: its parameters, its distribution and plausible values."""

import abc
import dataclasses
import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from alba_jax.distributions.base import DecisionDistribution
from alba_jax.errors import InputError
from alba_jax.numerics.batch import Floats
from alba_jax.rules.members import Members


class Parameter(NamedTuple):
    """One of a family's parameters.

    Attributes:
        lowest, highest: The ends of its range.
        open: Whether it can never equal those ends.
        lower: The default lower bound in a fit.
        default: Its value unless a model names it; None if it is estimated by default.
        in_evidence_units: Whether it scales with evidence, whose unit is arbitrary.
        per_option: Whether each option can have its own value.
        typical, spread: Its rough size and how far that varies, where the unit of evidence is the
            usual one. They set its priors.
        weighs_inputs: Whether its size is inverse to that of the inputs.
    """

    lowest: float = -math.inf
    highest: float = math.inf
    open: bool = False
    lower: float = -math.inf
    default: float | None = None
    in_evidence_units: bool = True
    per_option: bool = True
    typical: float = 1.0
    spread: float = 1.0
    weighs_inputs: bool = False

    @property
    def is_share(self) -> bool:
        return self.highest == 1

    @property
    def link(self) -> str:
        """The scale of a regression for it, as a prefix of the weights' names."""
        return "logit_" if self.is_share else "log_" if self.lower == 0 else ""

    def linked(self, value: Any) -> Any:
        return np.log(value / (1 - value) if self.is_share else value)

    def unlinked(self, value: Array) -> Array:
        return jax.nn.sigmoid(value) if self.is_share else jnp.exp(value)

    def allows(self, value: Any) -> Any:
        if self.open:
            return (value > self.lowest) & (value < self.highest)
        return (value >= self.lowest) & (value <= self.highest)


POSITIVE = Parameter(lowest=0, lower=0)
DURATION = POSITIVE._replace(in_evidence_units=False, per_option=False, typical=0.25, spread=0.25)
SCALE = POSITIVE._replace(open=True, default=1.0)
LAPSE = DURATION._replace(highest=1, typical=0.02, spread=0.02)


def stem_of(coefficient: str) -> str:
    """The parameter behind a coefficient's name: B, for "B[speed]" or "log_B[theta]"."""
    return coefficient.partition("[")[0].removeprefix("log_").removeprefix("logit_")


def check_name(name: str) -> None:
    """Of a parameter that the user brings in."""
    reserved = ("_", "log_", "logit_", "mu_", "sd_", "group_")
    if name in ("subject", "rt", "response") or name.startswith(reserved):
        raise InputError(f"{name} cannot be a parameter's name. Choose another.")


def is_linked(coefficient: str) -> bool:
    return coefficient.startswith(("log_", "logit_"))


class Hints(NamedTuple):
    """What a guess goes by, with one entry for each. Attempt 0 should be typical."""

    random: np.random.Generator
    attempt: NDArray[np.intp]
    fastest: Floats
    median: Floats
    input_range: float

    def within(self, regions: Any) -> Floats:
        """[value, guess], from `regions[region, value]` = (low, high), which take turns."""
        ranges = np.asarray(regions)[self.attempt % len(regions)]
        return self.random.uniform(ranges[..., 0], ranges[..., 1]).T


@dataclasses.dataclass(frozen=True)
class Family(abc.ABC):
    """The part of a model that does not depend on its formulas.

    Attributes:
        added: Each parameter that a tie brings in, with the one whose range and size it takes.
        lapses: Whether it has the parameter `lapse`.
        scale: The parameter that is fixed by default to set the unit of evidence, if there is one.
        pairwise: Whether there is an accumulator for each pair of options, driven by inputs.
        two_boundaries: Whether there is one process, for which one response is the upper one.
        in_manuscript: Whether the ALBA manuscript's priors suit it.
    """

    added: tuple[tuple[str, str], ...] = dataclasses.field(default=(), kw_only=True)
    lapses: bool = dataclasses.field(default=False, kw_only=True)
    scale: ClassVar[str | None]
    pairwise: ClassVar[bool] = False
    two_boundaries: ClassVar[bool] = False
    in_manuscript: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def own_parameters(self) -> dict[str, Parameter]: ...

    @property
    def parameters(self) -> dict[str, Parameter]:
        """In the order of a table's columns."""
        own = self.own_parameters
        added = {name: own[like]._replace(default=None) for name, like in self.added}
        return own | added | ({"lapse": LAPSE} if self.lapses else {})

    @property
    def functions(self) -> list[Any]:
        """Its transform of inputs, and the like."""
        return []

    @abc.abstractmethod
    def distribution(
        self, values: dict[str, Array], options: int, inputs: Any, available: Any
    ) -> DecisionDistribution:
        """Each value has a last axis for options, of length 1 if they share it."""

    @abc.abstractmethod
    def guess(self, hints: Hints) -> dict[str, Floats]:
        """Random values, in the usual unit of evidence, that give times like those summarised."""

    def settings(self) -> dict[str, Any]:
        """The arguments of `Model` that chose it."""
        return {}

    def without(self, zeros: frozenset[str]) -> "Family":
        """The same, for a model that fixes these parameters at 0."""
        return self

    def n_accumulators(self, options: int) -> int:
        return options**2 if self.pairwise else 1 if self.two_boundaries else options

    def invariants(self, distribution: DecisionDistribution) -> list[Array]:
        """What the data can tell about: t0, and the accumulators apart from their scale."""
        law: Any = distribution.decision()
        while isinstance(law, Members):
            law = law.times
        arrays = {name: x for name, x in vars(law).items() if name not in law.static}
        unit = arrays.pop(self.scale) if self.scale else 1
        unitless = [name for name, x in self.parameters.items() if not x.in_evidence_units]
        return [distribution.t0, *(x if k in unitless else x / unit for k, x in arrays.items())]
