"""Priors of the group distribution: the defaults, and priors as text."""

import ast
import math
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution

from alba_jax.errors import InputError, listing

GROUPS = ("independent", "correlated", "truncated_normal")
CORRELATION = "correlation"

_DEFAULT_CONCENTRATION = 2.0
_BY_NAME = (
    *("Normal", "TruncatedNormal", "HalfNormal", "LogNormal", "StudentT", "Cauchy", "HalfCauchy"),
    *("Exponential", "Gamma", "InverseGamma", "Uniform", "Beta", "LKJ"),
)


class Plausible(NamedTuple):
    """What is known of a coefficient before any response: its bounds and its rough size."""

    lower: float
    upper: float
    typical: float
    spread: float
    is_share: bool = False


def gaussian_priors(known: Plausible) -> tuple[Distribution, Distribution]:
    """For the mean and sd on the linked scale.

    The sd's density is 0 at 0: subjects always differ, and a few of them cannot show by how little.
    """
    lower, upper, centre, spread, is_share = known
    if is_share and (lower, upper) == (0, 1):
        centre, spread = math.log(centre / (1 - centre)), spread / (centre * (1 - centre))
    elif math.isfinite(lower) and math.isfinite(upper):
        centre, spread = 0.0, 1.5
    elif math.isfinite(lower):
        centre, spread = math.log(max(centre - lower, spread / 2)), 1.0
    elif math.isfinite(upper):
        centre, spread = -math.log(max(upper - centre, spread / 2)), 1.0
    return dist.Normal(_rounded(centre), _rounded(spread)), dist.Gamma(2.0, _rounded(4 / spread))


def manuscript_priors(parameter: str, known: Plausible) -> tuple[Distribution, Distribution]:
    """For the location and scale of a truncated normal, from the manuscript's Appendix B."""
    centre, spread = (1.0, 0.5) if parameter == "t0" else (3.0, 1.5)
    return _truncated(centre, spread, known), dist.Exponential(1.0)


def truncated_priors(known: Plausible) -> tuple[Distribution, Distribution]:
    """The same, for a family that the manuscript does not have."""
    centre, spread = _rounded(known.typical), _rounded(known.spread)
    return _truncated(centre, spread, known), dist.Gamma(2.0, _rounded(4 / spread))


def _truncated(centre: float, spread: float, known: Plausible) -> Distribution:
    low, high = (bound if math.isfinite(bound) else None for bound in known[:2])
    return dist.TruncatedNormal(centre, spread, low=low, high=high)


def _rounded(number: float) -> float:
    """So that the printed prior is the one used."""
    return float(f"{round(number, 12):.3g}")


def checked_prior(name: str, prior: Distribution | str) -> Distribution:
    """A user's prior, given as a NumPyro distribution or as text such as "Normal(0, 1)"."""
    prior = parse_distribution(name, prior) if isinstance(prior, str) else prior
    if not isinstance(prior, Distribution):
        raise InputError(f"The prior of {name} must be a NumPyro distribution, not {prior!r}.")
    if name == CORRELATION:
        if not isinstance(prior, dist.LKJ | dist.LKJCholesky):
            raise InputError(f"The prior of {name} must be an LKJ distribution, such as 'LKJ(2)'.")
        return prior
    if prior.shape() or prior.support.is_discrete or isinstance(prior, dist.ImproperUniform):
        raise InputError(
            f"The prior of {name} must be a proper, continuous distribution of one number. "
            "To give cells different priors, name each, as in mu_B[speed]."
        )
    support = prior.support
    if not getattr(support, "lower_bound", -math.inf) < getattr(support, "upper_bound", math.inf):
        raise InputError(f"The prior of {name}, {describe(prior)}, has its limits in reverse.")
    if name.startswith("sd_") and getattr(prior.support, "lower_bound", -1) < 0:
        raise InputError(
            f"The prior of {name}, {describe(prior)}, allows values below 0. "
            "Use one that does not, such as HalfNormal(0.5)."
        )
    return prior


def parse_distribution(name: str, text: str) -> Distribution:
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if not isinstance(call, ast.Call) or ast.unparse(call.func) not in _BY_NAME:
            raise ValueError(f"choose from {', '.join(_BY_NAME)}")
        family = ast.unparse(call.func)
        numbers = [float(ast.unparse(argument)) for argument in call.args]
        named = {str(word.arg): float(ast.unparse(word.value)) for word in call.keywords}
        # An LKJ prior's size comes from the model.
        arguments = [2, *numbers] if family == "LKJ" else numbers
        return getattr(dist, family)(*arguments, **named, validate_args=True)
    except (SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the prior {name}={text}: {str(error).rstrip('.')}. "
            "Write it like Normal(0, 1) or TruncatedNormal(3, 1.5, low=0)."
        ) from None


def concentration(lkj: Distribution | None) -> float:
    if lkj is None:
        return _DEFAULT_CONCENTRATION
    return float(getattr(lkj, "base_dist", lkj).concentration)


def describe(prior: Distribution) -> str:
    if isinstance(prior, dist.LKJ | dist.LKJCholesky):
        return f"LKJ({concentration(prior):g})"
    limits = [side for side in ("low", "high") if side in prior.arg_constraints]
    if limits and hasattr(prior, "base_dist"):
        bounds = "".join(f", {side}={float(getattr(prior, side)):g}" for side in limits)
        return f"Truncated{describe(prior.base_dist)[:-1]}{bounds})"
    arguments = {name: np.asarray(getattr(prior, name, "")) for name in prior.arg_constraints}
    numbers = (f"{name}={x:g}" for name, x in arguments.items() if x.dtype.kind in "iuf")
    return f"{type(prior).__name__}({', '.join(numbers)})"


def describe_link(name: str, lower: float, upper: float) -> str:
    if math.isfinite(lower) and math.isfinite(upper):
        return f"logit({name}, from {lower:g} to {upper:g})"
    if math.isfinite(lower):
        return (
            f"log({name} {'-' if lower > 0 else '+'} {abs(lower):g})" if lower else f"log({name})"
        )
    return f"-log({upper:g} - {name})" if math.isfinite(upper) else name


def check_group(group: str, priors: dict[str, Distribution]) -> None:
    if group not in GROUPS:
        raise InputError(f"Unknown group distribution {group!r}. Choose from: {listing(GROUPS)}.")
    if CORRELATION in priors and group != "correlated":
        raise InputError(
            "The correlation has a prior, but the subject effects are independent. "
            "Add --group correlated, or group='correlated'."
        )
