"""A model, apart from any data."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpyro.distributions import Distribution

from alba_jax.data.columns import label_text
from alba_jax.errors import InputError, listing, suggestion
from alba_jax.model.families import make_family
from alba_jax.model.families.family import Parameter, is_linked, stem_of
from alba_jax.model.families.ranges import Bounds, checked_bounds, checked_value
from alba_jax.model.formulas import OPTION_TERMS, Formula
from alba_jax.model.priors import (
    CORRELATION,
    Plausible,
    check_group,
    checked_prior,
    concentration,
    describe,
    describe_link,
    gaussian_priors,
    manuscript_priors,
    truncated_priors,
)
from alba_jax.model.recording import Recording
from alba_jax.model.ties import Tie
from alba_jax.rules.stopping import RULES, Rule


class Model:
    """A family of models, and how its parameters depend on the design.

    Args:
        family: "lba", "alba", "ddm", "rdm" or "lnr".
        formulas: Such as "B ~ instruction", whose terms are the trials' columns, `match` and
            `option`; and ties, such as "v[mismatch] = 1 - v[match]". A parameter that none names
            is constant. The scale (`sv` or `s`) is then 1; the DDM's `z` is 0.5, and its
            variabilities are 0.
        rule: The ALBA's stopping rule: "win_all" (the default), "lose_all", "lose_one" or a
            function. With a rule or inputs, the RDM too has an accumulator for each pair.
        inputs: The ALBA's input columns, one for each option in order, and blank where the option
            is not on offer. Without them, the stimulus has input 1 and the other options 0.
        drift_rule: The ALBA's "contrast" (the default), "difference_sum", "ratio" or "exponential";
            or a function from one trial's inputs to its drifts. A function's further arguments
            become parameters, and their defaults are the starting values.
        transform: Of the inputs: "power", "log", "sigmoid" or such a function.
        sv: "linear", or such a function of the mean drifts, by which to multiply their sds.
        drift: The law of ballistic drifts: "truncated_normal", "normal", "lognormal", "gamma" or
            "frechet".
        upper: The response at the DDM's upper boundary. By default it is each trial's stimulus.
        deadline: In seconds, or a column of them. Trials with no response by then are omissions.
        min_rt, max_rt: Responses outside these are left out, and the likelihood allows for that.
        no_go: The option that is chosen by not responding.
        accuracy_only: Whether the responses say only correct or error.
        set_size: A column with the number of options, of which one is the target and the rest are
            alike. It implies `accuracy_only`.
        lapse: The share of trials that are guesses, or "estimate".
        lapse_rts: The least and greatest rt of a guess. By default 0, and the `max_rt`, the
            deadline or else the slowest response.
        fixed: Values for whole parameters or single cells: `{"A": 0, "sv[mismatch]": 1}`.
        bounds: (lower, upper) in the same way. None keeps the default on that side.
        options: The response labels, in the order of `inputs`. By default, those in the data,
            sorted.
        group: For `sample`, how subjects differ: normally on the linked scale, "independent" or
            "correlated"; or by the manuscript's "truncated_normal".
        priors: For `sample`, NumPyro distributions in place of the default priors, by names such as
            "mu_B", "sd_B[speed]" and "correlation". Printing the model shows them all.
    """

    def __init__(
        self,
        family: str,
        *formulas: str,
        rule: str | Rule | None = None,
        inputs: Sequence[str] | None = None,
        drift_rule: str | Callable[..., Any] | None = None,
        transform: str | Callable[..., Any] | None = None,
        sv: str | Callable[..., Any] | None = None,
        drift: str = "truncated_normal",
        upper: object = None,
        deadline: float | str | None = None,
        min_rt: float | None = None,
        max_rt: float | None = None,
        no_go: object = None,
        accuracy_only: bool = False,
        set_size: str | None = None,
        lapse: float | Literal["estimate"] | None = None,
        lapse_rts: tuple[float, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        options: Sequence[object] | None = None,
        group: str = "independent",
        priors: Mapping[str, Distribution | str] | None = None,
    ) -> None:
        self.name = family.lower()
        self.inputs = _distinct("inputs", inputs)
        self.options = _distinct("options", options)
        self.family = make_family(
            self.name, rule, self.inputs, drift_rule, transform, sv, drift, upper
        )
        self.recording = Recording.checked(
            deadline=deadline,
            min_rt=min_rt,
            max_rt=max_rt,
            no_go=no_go,
            accuracy_only=accuracy_only,
            set_size=set_size,
            lapse_rts=lapse_rts,
        )
        if upper is not None and self.recording.accuracy_only:
            raise InputError(
                "With only accuracy, the upper boundary is the correct one. Remove upper."
            )
        if set_size and (self.inputs or self.options):
            raise InputError("A set size stands for the options and their inputs. Remove those.")
        formulas, fixed = self._with_lapse(lapse, formulas, dict(fixed or {}))
        self.ties = [Tie.parse(text) for text in map(str, formulas) if _is_tie(text)]
        for tie in self.ties:
            self.parameter_of(tie.target.parameter)
            self.family = tie.with_parameters(self.family)
        self.formulas: dict[str, Formula] = {}
        for text in formulas:
            if not _is_tie(str(text)):
                self._add_formula(Formula.parse(text))
        for tie in self.ties:
            if tie.target.parameter not in self.formulas:
                self._add_formula(tie.implied_formula(self.formulas))
        self.fixed = {
            name: checked_value(name, self._range_of(name), x) for name, x in (fixed or {}).items()
        }
        self.bounds = {
            name: checked_bounds(name, self._range_of(name), x)
            for name, x in (bounds or {}).items()
        }
        for name, parameter in self.family.parameters.items():
            if name in self.fixed and name in self.formulas:
                raise InputError(f"{name} is fixed and also has a formula. Remove one of them.")
            if parameter.default is not None and name not in self.formulas:
                self.fixed.setdefault(name, parameter.default)
            if name in self.fixed and name in self.bounds:
                raise InputError(
                    f"{name} has bounds but is fixed at {self.fixed[name]:g}. Remove the bounds, "
                    f"or free it with the formula '{name} ~ 1'."
                )
        if self.fixed.get("A") == 0 and self.fixed.get("B") == 0:
            raise InputError("A and B cannot both be fixed at 0: no decision would take any time.")
        self._check_scale()
        self.family = self.family.without(frozenset(k for k, x in self.fixed.items() if x == 0))
        self.group = group
        self.priors = {name: self._checked_prior(name, x) for name, x in (priors or {}).items()}
        check_group(group, self.priors)

    def settings(self) -> dict[str, Any]:
        """Its arguments, as plain values. A user's own rule is only named, as `own_rule`."""
        texts = [x.text for x in self.formulas.values()] + [tie.text for tie in self.ties]
        settings: dict[str, Any] = {"family": self.name, "formulas": texts}
        for key, value in self.family.settings().items():
            is_own_rule = callable(value) and value not in RULES.values()
            name = getattr(value, "__name__", "rule") if callable(value) else value
            settings["own_rule" if is_own_rule else key] = name
        settings |= self.recording.settings()
        others = {key: getattr(self, key) for key in ("inputs", "options", "fixed", "bounds")}
        others["group"] = self.group
        others["priors"] = {name: describe(prior) for name, prior in self.priors.items()}
        return settings | {key: value for key, value in others.items() if value}

    def __repr__(self) -> str:
        settings = self.settings()
        parts = [repr(part) for part in (settings.pop("family"), *settings.pop("formulas"))]
        if self.group == "independent":
            del settings["group"]
        return f"Model({', '.join([*parts, *(f'{k}={x!r}' for k, x in settings.items())])})"

    def __str__(self) -> str:
        lines = [repr(self), "Priors, for sample:"]
        for name, parameter in self.family.parameters.items():
            if name in self.fixed or any(tie.target == (name, ()) for tie in self.ties):
                continue
            bounds = self.bounds.get(name, (parameter.lower, parameter.highest))
            size = self.plausible_size(name, input_range=1)
            known = Plausible(*bounds, *size, parameter.is_share)
            mu, sd = map(describe, self.priors_of(name, known, by_cell=True))
            scale = name if self.group == "truncated_normal" else describe_link(name, *bounds)
            lines.append(f"  for {scale}: mu_{name} ~ {mu}, sd_{name} ~ {sd}")
        others = (name for name in self.priors if "[" in name or is_linked(name[3:]))
        lines += [f"  {name} ~ {describe(self.priors[name])}" for name in others]
        if self.group == "correlated":
            lines.append(f"  {CORRELATION} ~ LKJ({concentration(self.priors.get(CORRELATION)):g})")
        if self.inputs or self.formulas:
            lines.append(
                "A regression, a weight of inputs and a cell with its own bounds get defaults that "
                'suit the design. alba.sample_prior(model, trials).attrs["priors"] lists them.'
            )
        return "\n".join(lines)

    @property
    def scale_anchor(self) -> tuple[str, float] | None:
        """The parameter that sets the unit of evidence, and the size at which it is fixed."""
        anchors = [
            (parameter, abs(value))
            for name, value in self.fixed.items()
            if value and not is_linked(name)
            if self.family.parameters[parameter := self.parameter_of(name)].in_evidence_units
        ]
        return max(anchors, key=lambda anchor: anchor[0] == self.family.scale, default=None)

    def plausible_size(self, name: str, input_range: float) -> tuple[float, float]:
        """A parameter's typical value and spread, in this model's unit of evidence."""
        parameters, unit = self.family.parameters, 1.0
        if parameters[name].in_evidence_units and (anchor := self.scale_anchor):
            unit = anchor[1] / (parameters[anchor[0]].typical or parameters[anchor[0]].spread)
        unit /= input_range if parameters[name].weighs_inputs else 1
        return unit * parameters[name].typical, unit * parameters[name].spread

    def priors_of(
        self, coefficient: str, known: Plausible, by_cell: bool
    ) -> tuple[Distribution, Distribution]:
        """The priors of a coefficient's group mean and sd."""
        stem = coefficient.partition("[")[0]
        if not by_cell and f"mu_{stem}" in self.priors:
            raise InputError(
                f"{stem} is a regression, whose intercept and slopes cannot share the prior "
                f"mu_{stem}. Name each one that should have it, as in mu_{coefficient}."
            )
        defaults = gaussian_priors(known)
        if by_cell and self.group == "truncated_normal":
            in_manuscript = self.family.in_manuscript
            defaults = manuscript_priors(stem, known) if in_manuscript else truncated_priors(known)
        mu, sd = (
            self.priors.get(f"{kind}_{coefficient}", self.priors.get(f"{kind}_{stem}", default))
            for kind, default in zip(("mu", "sd"), defaults, strict=True)
        )
        return mu, sd

    @property
    def columns(self) -> list[str]:
        """The columns that its formulas and inputs name."""
        return [*self.conditions, *self.inputs]

    @property
    def conditions(self) -> list[str]:
        """Those that are not inputs."""
        variables = (name for formula in self.formulas.values() for name in formula.variables)
        return [name for name in variables if name not in (*OPTION_TERMS, *self.inputs)]

    def parameter_of(self, name: str) -> str:
        """The same as `stem_of`, once it is known to be one of this model's."""
        parameter, known = stem_of(name), self.family.parameters
        if parameter not in known:
            is_threshold = name == "b" and "B" in known
            hint = " The threshold is A + B." if is_threshold else suggestion(parameter, known)
            raise InputError(
                f"The {self.name.upper()} has no parameter {parameter!r}.{hint} "
                f"Its parameters are: {listing(known)}."
            )
        return parameter

    def _with_lapse(
        self, lapse: Any, formulas: tuple[str, ...], fixed: dict[str, float]
    ) -> tuple[tuple[str, ...], dict[str, float]]:
        """It is a parameter like any other, once a formula or a fixed value names it."""
        named = any(
            stem_of(x) == "lapse"
            for x in (*fixed, *(str(x).split("~")[0].strip() for x in formulas))
        )
        if lapse is True or lapse == "estimate":
            formulas += () if named else ("lapse ~ 1",)
        elif isinstance(lapse, str):
            raise InputError(f"lapse must be a share, such as 0.02, or 'estimate', not {lapse!r}.")
        elif lapse:
            fixed["lapse"] = lapse
        if self.recording.lapse_rts and not (named or lapse):
            raise InputError("lapse_rts has no effect without lapses. Add --lapse, or lapse=.")
        self.family = dataclasses.replace(self.family, lapses=bool(named or lapse))
        return formulas, fixed

    def _add_formula(self, formula: Formula) -> None:
        name = formula.parameter
        if self.parameter_of(name) != name:
            raise InputError(f"The left side of {formula.text!r} must be a parameter's own name.")
        if name in self.formulas:
            raise InputError(
                f"{name} has two formulas. Join their terms in one, as in '{name} ~ a * b'."
            )
        for variable in formula.variables:
            if variable.casefold() in ("rt", "response"):
                raise InputError(
                    f"{formula.text!r} uses {variable}, which is what the model predicts. "
                    "For a value for each response, use the term 'option'."
                )
            if variable in OPTION_TERMS and not self.family.parameters[name].per_option:
                raise InputError(
                    f"{formula.text!r} uses {variable}, but {name} has one value for the whole "
                    "trial. Remove that term."
                )
        self.formulas[name] = formula

    def _range_of(self, name: str) -> Parameter:
        parameter = self.family.parameters[self.parameter_of(name)]
        return Parameter() if is_linked(name) else parameter

    def _checked_prior(self, name: str, prior: Distribution | str) -> Distribution:
        if name != CORRELATION:
            if not name.startswith(("mu_", "sd_")):
                raise InputError(
                    f"Priors are for the group, so {name} can have none. Name its mean or sd, as "
                    f"mu_{name} or sd_{name}."
                )
            self.parameter_of(name[3:])
        return checked_prior(name, prior)

    def _check_scale(self) -> None:
        """A tie can fix the scale too. Whether it does shows once there is a design."""
        scale = self.family.scale
        if scale is None or self.ties:
            return
        for name, value in self.fixed.items():
            scales = self.family.parameters[self.parameter_of(name)].in_evidence_units
            if scales and (value != 0 or is_linked(name)):
                return
        other = "a" if self.family.two_boundaries else "B"
        raise InputError(
            f"The model cannot be identified: {self.formulas[scale].text!r} frees {scale}, and "
            "nothing else fixes the scale of evidence. Fix one value that is not 0, such as one "
            f"cell of {scale}, or --fix {other}=1 (in Python, fixed={{'{other}': 1}})."
        )


def _is_tie(text: str) -> bool:
    return "=" in text and "~" not in text


def _distinct(what: str, names: Sequence[object] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, str):
        raise InputError(f"{what} must be a list, such as {names.split(',')}, not one string.")
    texts = tuple(map(label_text, names))
    if len(set(texts)) != len(texts) or len(texts) < 2 or "" in texts:
        raise InputError(f"{what} needs two or more different names, not: {listing(texts)}.")
    return texts
