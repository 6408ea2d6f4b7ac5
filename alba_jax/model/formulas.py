"""Formulas: from text such as "B ~ instruction" to a design matrix with named columns."""

import ast
import dataclasses
import re
from typing import NamedTuple

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError

from alba_jax.errors import InputError
from alba_jax.numerics.batch import Floats

OPTION_TERMS = ("match", "option")
MOST_COEFFICIENTS = 200
_MOST_NUMBERS = 500_000_000
_MANY_ROWS = 20_000

_FUNCTIONS = frozenset(
    {"C", "I", "center", "scale", "poly", "log", "log2", "log10", "exp", "sqrt", "abs"}
)
_SYNTAX = (
    *(ast.Expression, ast.Call, ast.Name, ast.Load, ast.Constant, ast.keyword),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)
_CATEGORICAL = re.compile(r"C\(\s*`?([^`()]+?)`?\s*\)")


class Columns(NamedTuple):
    """A design matrix. `by_cell` says that each column is one cell's indicator."""

    matrix: Floats
    labels: list[str]
    by_cell: bool


@dataclasses.dataclass(frozen=True)
class Formula:
    """How one parameter depends on the design.

    Attributes:
        variables: The names that it uses, in order of appearance.
        factors: Those that it uses only as they stand or inside `C()`.
        forced: Those inside `C()`.
    """

    text: str
    parameter: str
    terms: str
    variables: tuple[str, ...]
    factors: frozenset[str]
    forced: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "Formula":
        parameter, tilde, terms = (part.strip() for part in str(text).partition("~"))
        if not (parameter and tilde and terms) or "~" in terms or "|" in terms:
            raise InputError(
                f"Cannot read the formula {text!r}. Write one parameter, a ~ and its terms, as in "
                "'B ~ instruction'."
            )
        try:
            parsed = formulaic.Formula(terms, _ordering="none")
        except (FormulaicError, SyntaxError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"Cannot read the formula {text!r}: {reason}") from None
        if not len(parsed):
            raise InputError(
                f"The formula {text!r} has no terms. For a constant, write '{parameter} ~ 1'."
            )
        variables, computed, forced = [], set(), set()
        for factor in (factor for term in parsed for factor in term.factors):
            if factor.eval_method.value == "lookup":
                variables.append(factor.expr)
            elif categorical := _CATEGORICAL.fullmatch(factor.expr):
                variables.append(categorical[1])
                forced.add(categorical[1])
            elif factor.eval_method.value == "python":
                names = _names_in(factor.expr, text)
                variables += names
                computed.update(names)
        factors = frozenset(variables) - computed
        return cls(
            text, parameter, terms, tuple(dict.fromkeys(variables)), factors, frozenset(forced)
        )

    @property
    def has_computed_terms(self) -> bool:
        return len(self.factors) < len(self.variables)

    def columns(self, rows: pd.DataFrame) -> Columns:
        """The design matrix for a table of this formula's variables.

        Factors that are fully crossed get one column a cell, named by its levels, so that each
        coefficient is the parameter's own value there. Anything else is a regression.
        """
        if not self.variables:
            return Columns(np.ones((len(rows), 1)), [""], by_cell=True)
        if all(name in self.factors and rows[name].dtype == "category" for name in self.variables):
            groups = rows.groupby(list(self.variables), observed=True)
            cells = groups.size().index.to_frame(index=False)
            if np.linalg.matrix_rank(self._regression(cells).matrix) == len(cells):
                labels = [",".join(levels) for levels in cells.itertuples(index=False)]
                return Columns(np.eye(len(cells))[groups.ngroup().to_numpy()], labels, by_cell=True)
        return self._regression(rows)

    def _regression(self, rows: pd.DataFrame) -> Columns:
        self._check_size(rows)
        if len(rows) > _MANY_ROWS:
            self._check_width(rows)
        try:
            with np.errstate(all="ignore"):
                matrix = formulaic.model_matrix(
                    self.terms, rows, context={"sqrt": np.sqrt, "abs": np.abs}, na_action="ignore"
                )
        except (FormulaicError, TypeError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"Cannot evaluate the formula {self.text!r}: {reason}") from None
        labels = [re.sub(r"\[(?:T\.)?(.*?)\]", r"=\1", name) for name in matrix.columns]
        return Columns(matrix.to_numpy(float), labels, by_cell=False)

    def _check_width(self, rows: pd.DataFrame) -> None:
        """On a few rows, before the whole matrix is made."""
        try:
            width = len(self._regression(rows.iloc[:: len(rows) * 10 // _MANY_ROWS]).labels)
        except InputError:
            return
        if width > MOST_COEFFICIENTS or width * len(rows) > _MOST_NUMBERS:
            raise InputError(
                f"{self.text!r} needs {width} columns of {len(rows):,} numbers. A model can have "
                f"at most {MOST_COEFFICIENTS} parameters, and a formula {_MOST_NUMBERS:,} numbers."
            )

    def _check_size(self, rows: pd.DataFrame) -> None:
        for term in formulaic.Formula(self.terms):
            names = [_CATEGORICAL.sub(r"\1", factor.expr) for factor in term.factors]
            factors = [name for name in names if name in rows and rows[name].dtype == "category"]
            cells = np.prod([float(rows[name].nunique()) for name in factors])
            if cells > MOST_COEFFICIENTS:
                raise InputError(
                    f"The term {term} in {self.text!r} has {cells:.0f} levels, but a model can "
                    f"have at most {MOST_COEFFICIENTS} parameters. Use a column with fewer levels."
                )


def _names_in(expression: str, formula: str) -> list[str]:
    """The columns in a computed term. formulaic would run any Python, so only arithmetic and a
    few functions get through to it."""
    quoted = re.findall(r"`([^`]*)`", expression)
    refusal = InputError(
        f"The term {expression} in {formula!r} is not supported. A term can use columns, "
        f"arithmetic and the functions {', '.join(sorted(_FUNCTIONS))}."
    )
    try:
        nodes = list(ast.walk(ast.parse(re.sub(r"`[^`]*`", "1", expression), mode="eval")))
    except SyntaxError:
        raise refusal from None
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    known = all(isinstance(name, ast.Name) and name.id in _FUNCTIONS for name in called)
    if not known or not all(isinstance(node, _SYNTAX) for node in nodes):
        raise refusal
    return quoted + [n.id for n in nodes if isinstance(n, ast.Name) and n not in called]
