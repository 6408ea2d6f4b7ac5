"""The linear ballistic accumulator model and its advantage form."""

from jax.typing import ArrayLike
from numpyro.distributions import constraints

from alba_jax.accumulators.ballistic import Ballistic, Drift
from alba_jax.distributions.base import DecisionDistribution
from alba_jax.numerics.batch import as_float
from alba_jax.rules.decisions import Decision, FirstToFinish
from alba_jax.rules.stopping import Rule, decide, find_rule


class _OfBallistics(DecisionDistribution):
    arg_constraints = {  # noqa: RUF012
        "v": constraints.real,
        "B": constraints.nonnegative,
        "A": constraints.nonnegative,
        "t0": constraints.nonnegative,
        "sv": constraints.positive,
    }
    pytree_data_fields: tuple[str, ...] = ("v", "B", "A", "sv")
    pytree_aux_fields = ("drift",)

    def __init__(
        self,
        v: ArrayLike,
        B: ArrayLike,
        A: ArrayLike,
        t0: ArrayLike,
        sv: ArrayLike = 1.0,
        drift: Drift = "truncated_normal",
        available: ArrayLike | None = None,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.v, self.B, self.A, self.sv = (as_float(x) for x in (v, B, A, sv))
        self.drift = drift
        super().__init__(t0, available, validate_args)

    def accumulators(self) -> Ballistic:
        return Ballistic(self.v, self.B, self.A, self.sv, self.drift)


class LBA(_OfBallistics):
    """The linear ballistic accumulator model: a race of one accumulator for each option.

    Args:
        v: Mean drifts, of shape [..., N].
        B: Threshold less `A`. It, `A` and `sv` broadcast against `v`.
        A: Width of the start-point range.
        t0: Non-decision time, of shape [...].
        sv: Between-trial standard deviation of drift.
        drift: "truncated_normal" or "normal"; see `Ballistic`.
        available: Which options are on offer, of shape [..., N]; see `Race`.
    """

    def decision(self) -> Decision:
        if self.v.ndim == 0:
            raise ValueError("v must have shape [..., N], with one mean drift for each option.")
        return FirstToFinish(self.accumulators(), self.available)


class ALBA(_OfBallistics):
    """The advantage LBA: one accumulator for each ordered pair of options, and a stopping rule.

    Args:
        v: Mean drifts, of shape [..., N, N]. `v[i, j]` drives "i beats j". The diagonal is
            ignored, unless `available` holds counts: it then drives contests between copies.
        rule: "win_all", "lose_all", "lose_one", or a function from `Contests` to a decision.

    The other arguments are those of `LBA`.
    """

    pytree_data_fields = ()
    pytree_aux_fields = ("rule",)

    def __init__(
        self,
        v: ArrayLike,
        B: ArrayLike,
        A: ArrayLike,
        t0: ArrayLike,
        sv: ArrayLike = 1.0,
        rule: str | Rule = "win_all",
        drift: Drift = "truncated_normal",
        available: ArrayLike | None = None,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.rule = find_rule(rule)
        super().__init__(v, B, A, t0, sv, drift, available, validate_args=validate_args)

    def decision(self) -> Decision:
        shape = self.v.shape
        if len(shape) < 2 or shape[-1] != shape[-2]:
            raise ValueError(
                f"v must have shape [..., N, N], with v[i, j] for 'i beats j', not {shape}. "
                "alba.drifts.contrast builds it from one input for each option."
            )
        if self.available is not None and self.available.shape[-1:] != shape[-1:]:
            raise ValueError(
                f"available must have shape [..., {shape[-1]}], with one entry for each option, "
                f"not {self.available.shape}."
            )
        if shape[-1] < 2 and self.available is None:
            raise ValueError("The ALBA needs 2 or more options, but v has shape [..., 1, 1].")
        return decide(self.rule, self.accumulators(), self.available)
