"""Families with an accumulator for each option, or for each ordered pair of options."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from alba_jax import drifts
from alba_jax.accumulators.drift_laws import POSITIVE_LAWS
from alba_jax.distributions.accumulators import ALBA, LBA, LNR, RDM
from alba_jax.distributions.base import DecisionDistribution
from alba_jax.model.families.family import DURATION, POSITIVE, SCALE, Family, Hints, Parameter
from alba_jax.model.families.functions import Function
from alba_jax.numerics.batch import Floats
from alba_jax.rules.stopping import Rule

_DRIFT = Parameter(typical=2.0, spread=2.0)


class DriftRule(NamedTuple):
    """A function from inputs to drifts, and its parameters for given baseline and advantage."""

    function: Callable[..., Array]
    parameters: dict[str, Parameter]
    guess: Callable[[Floats, Floats], dict[str, Floats]]


DRIFT_RULES = {
    "contrast": DriftRule(
        drifts.contrast,
        {
            "nu": Parameter(lower=0, weighs_inputs=True),
            "iota": Parameter(lower=0, typical=1.5, spread=1.5),
        },
        lambda baseline, weight: {"nu": weight, "iota": baseline / 2},
    ),
    "difference_sum": DriftRule(
        drifts.difference_sum,
        {
            "v0": _DRIFT,
            "wd": Parameter(weighs_inputs=True),
            "ws": Parameter(typical=0.0, weighs_inputs=True),
        },
        lambda baseline, weight: {"v0": baseline, "wd": weight, "ws": weight / 20},
    ),
    "ratio": DriftRule(
        drifts.ratio,
        {"nu": Parameter(lower=0), "iota": Parameter(lower=0, typical=1.5, spread=1.5)},
        lambda baseline, _: {"nu": baseline / 3, "iota": baseline / 2},
    ),
    "exponential": DriftRule(
        drifts.exponential,
        {
            "nu": Parameter(lower=0, in_evidence_units=False, typical=0.5, weighs_inputs=True),
            "iota": Parameter(lower=0, typical=2.0, spread=2.0),
        },
        lambda baseline, weight: {"nu": weight / baseline, "iota": baseline},
    ),
}


class Advantages(NamedTuple):
    """How pairs of options get their drifts, and how they end a trial."""

    rule: Rule
    drift_rule: str | Function
    transform: Function | None


def _for_each(value: Array, options: int) -> Array:
    return jnp.broadcast_to(value, (*value.shape[:-1], options))


@dataclasses.dataclass(frozen=True)
class _ToThreshold(Family):
    """With `advantages`, a value for option i applies to every accumulator "i beats j".

    Attributes:
        regions: Where real data have optima, as ranges of the drift, of B's share of the mean
            distance, and of the share of the fastest response that is decision time.
    """

    advantages: Advantages | None
    sv_factor: Function | None
    scale: ClassVar[str]
    regions: ClassVar[Any]

    @property
    def pairwise(self) -> bool:  # type: ignore[override]
        return self.advantages is not None

    @property
    def _mean_drift(self) -> Parameter:
        return _DRIFT

    @property
    def _drift_rule(self) -> DriftRule | None:
        """Unless it is the user's own."""
        name = self.advantages and self.advantages.drift_rule
        return DRIFT_RULES[name] if isinstance(name, str) else None

    @property
    def functions(self) -> list[Function]:
        return [x for x in (*(self.advantages or ()), self.sv_factor) if isinstance(x, Function)]

    @property
    def own_parameters(self) -> dict[str, Parameter]:
        of_drifts = {} if self.advantages else {"v": self._mean_drift}
        of_drifts = self._drift_rule.parameters if self._drift_rule else of_drifts
        known = {**of_drifts, "B": POSITIVE, "A": POSITIVE, "t0": DURATION, self.scale: SCALE}
        for function in self.functions:
            known |= function.parameters(known)
        return known

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"rule": self.advantages.rule} if self.advantages else {}
        if self.advantages and self._drift_rule:
            settings["drift_rule"] = self.advantages.drift_rule
        return settings | {k: x for f in self.functions for k, x in f.setting().items()}

    @abc.abstractmethod
    def _build(self, *arguments: Array, **settings: Any) -> DecisionDistribution:
        """From v, B, A, t0 and the scale."""

    def distribution(
        self, values: dict[str, Array], options: int, inputs: Any, available: Any
    ) -> DecisionDistribution:
        t0, settings = values["t0"][..., 0], {"available": available, "validate_args": False}
        B, A, scale = values["B"], values["A"], values[self.scale]
        if self.advantages:
            v, settings["rule"] = self._pair_drifts(values, inputs), self.advantages.rule
            B, A, scale = B[..., None], A[..., None], scale[..., None]
        else:
            v = _for_each(values["v"], options)
        if self.sv_factor:
            axes = 1 + self.pairwise
            scale = scale * self.sv_factor.on_each_trial(v, axes, values, (options,) * axes)
        return self._build(v, B, A, t0, scale, **settings)

    def _pair_drifts(self, values: dict[str, Array], inputs: Any) -> Array:
        _, drift_rule, transform = cast(Advantages, self.advantages)
        if transform:
            inputs = transform.on_each_trial(inputs, 1, values, inputs.shape[-1:])
        if isinstance(drift_rule, Function):
            return drift_rule.on_each_trial(inputs, 1, values, 2 * inputs.shape[-1:])
        weights = {name: values[name][..., None] for name in DRIFT_RULES[drift_rule].parameters}
        return DRIFT_RULES[drift_rule].function(inputs, **weights, per_pair=True)

    def guess(self, hints: Hints) -> dict[str, Floats]:
        rate, gap_share, deciding_share = hints.within(self.regions)
        t0 = hints.fastest * (1 - deciding_share)
        distance = rate * (hints.median - t0)
        advantage = rate * hints.random.uniform(0.1, 0.6, rate.shape) / hints.input_range
        of_drifts = {} if self.advantages else {"v": rate}
        return {
            **{k: np.full_like(rate, x) for f in self.functions for k, x in f.defaults},
            **(self._drift_rule.guess(rate, advantage) if self._drift_rule else of_drifts),
            "B": distance * gap_share,
            "A": 2 * distance * (1 - gap_share),
            "t0": t0,
            self.scale: np.ones_like(rate),
        }


@dataclasses.dataclass(frozen=True)
class BallisticFamily(_ToThreshold):
    drift: str
    scale = "sv"
    in_manuscript = True
    regions = (
        [(1.5, 4), (0.3, 0.7), (0.2, 0.6)],  # typical
        [(8, 16), (0.1, 0.3), (0.3, 0.9)],  # start points, not drifts, spread the times
        [(1, 4), (0, 0), (0, 0)],  # B = 0, which lets t0 reach the fastest response
        [(1, 5), (0.7, 0.95), (0.5, 1)],  # drifts, not start points, spread the times
    )

    @property
    def _mean_drift(self) -> Parameter:
        positive = self.drift in POSITIVE_LAWS
        return _DRIFT._replace(lowest=0, lower=0, open=True) if positive else _DRIFT

    def settings(self) -> dict[str, Any]:
        return {"drift": self.drift, **super().settings()}

    def _build(self, *arguments: Any, **settings: Any) -> DecisionDistribution:
        settings["drift"] = self.drift
        return (ALBA if self.advantages else LBA)(*arguments, **settings)


@dataclasses.dataclass(frozen=True)
class WaldFamily(_ToThreshold):
    scale = "s"
    regions = (
        [(1.5, 4), (0.6, 0.9), (0.2, 0.6)],  # typical
        [(4, 8), (0.3, 0.6), (0.3, 0.9)],  # start points spread the times too
        [(1, 2), (0.8, 1), (0.1, 0.3)],  # a sharp onset
        [(2, 5), (0.8, 1), (0.6, 1)],  # a slow one
    )

    def _build(self, *arguments: Any, **settings: Any) -> DecisionDistribution:
        return RDM(*arguments, **settings)


@dataclasses.dataclass(frozen=True)
class LognormalFamily(Family):
    scale = None

    @property
    def own_parameters(self) -> dict[str, Parameter]:
        return {
            "m": Parameter(in_evidence_units=False, typical=-0.5),
            "s": POSITIVE._replace(open=True, in_evidence_units=False, typical=0.6, spread=0.6),
            "t0": DURATION,
        }

    def distribution(
        self, values: dict[str, Array], options: int, inputs: Any, available: Any
    ) -> DecisionDistribution:
        m, t0 = _for_each(values["m"], options), values["t0"][..., 0]
        return LNR(m, values["s"], t0, available=available, validate_args=False)

    def guess(self, hints: Hints) -> dict[str, Floats]:
        s, deciding_share = hints.within([[(0.4, 0.8), (0.1, 0.4)], [(0.2, 0.6), (0.4, 1)]])
        t0 = hints.fastest * (1 - deciding_share)
        return {"m": np.log(hints.median - t0) + s / 2, "s": s, "t0": t0}
