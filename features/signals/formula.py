"""Arithmetic over named values, parsed into a postfix program."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from features.errors import InputError

MAX_LENGTH = 2000
MAX_NESTING = 32

Operation = tuple[Callable[..., Any], int]
"""A function, and how many values it takes."""

OPERATORS: dict[str, Operation] = {
    "+": (np.add, 2),
    "-": (np.subtract, 2),
    "*": (np.multiply, 2),
    "/": (np.divide, 2),
    "^": (np.power, 2),
}
_WITHIN_RIGHT_OPERAND = {"+": "*/^", "-": "*/^", "*": "^", "/": "^", "^": "^"}  # what binds more tightly
_FUNCTIONS: dict[str, Operation] = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "log10": (np.log10, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
}
_TOKEN = (
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|`(?P<quoted>[^`]+)`|(?P<sign>\*\*|\S)"
)
_OTHER_SIGNS = {"×": "*", "·": "*", "−": "-", "÷": "/", "**": "^"}


@dataclass(frozen=True)
class Formula:
    """A formula as steps on a stack: numbers and names are put on it, and operations take them off."""

    program: tuple[float | str | Operation, ...]

    @property
    def names(self) -> list[str]:
        """The values that the formula needs."""
        return list(dict.fromkeys(step for step in self.program if isinstance(step, str)))

    def evaluate_columns(self, columns: Mapping[str, np.ndarray | float]) -> np.ndarray:
        """The formula for whole columns, or single numbers. It is NaN wherever a step is missing or not defined."""
        stack: list[np.ndarray] = []
        with np.errstate(all="ignore"):
            for step in self.program:
                if isinstance(step, tuple):
                    function, count = step
                    stack, operands = stack[:-count], stack[-count:]
                    # NumPy makes 1 of a missing value to the power of 0.
                    result = np.where(np.isnan(sum(operands)), np.nan, function(*operands))
                else:
                    result = np.asarray(columns[step] if isinstance(step, str) else step, float)
                stack.append(np.where(np.isfinite(result), result, np.nan))
        return stack[0]


def parse_formula(text: str, names: Iterable[str] = ()) -> Formula:
    """Read a formula. Known `names` need no backticks, even if they hold spaces or signs."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula has at most {MAX_LENGTH} characters; split it into several")
    odd_names = [name for name in names if name in text and not name.isidentifier()]
    known = "|".join(map(re.escape, sorted(odd_names, key=len, reverse=True)))
    parser = _Parser(text, rf"(?P<known>{known})(?![\w.])|{_TOKEN}" if known else _TOKEN)
    parser.expression(0)
    if parser.kind != "end":
        raise parser.expected("an operator (+ - * / ^)")
    return Formula(tuple(parser.program))


class _Parser:
    """Recursive descent. `depth` counts the nesting so far."""

    def __init__(self, text: str, pattern: str) -> None:
        self.tokens, self.length = re.finditer(pattern, text), len(text)
        self.program: list[float | str | Operation] = []
        self.advance()

    def advance(self) -> None:
        token = next(self.tokens, None)
        self.kind = str(token.lastgroup) if token else "end"
        self.text = token[self.kind] if token else ""
        self.place = (token.start() if token else self.length) + 1

    def take(self, *signs: str) -> str | None:
        sign = _OTHER_SIGNS.get(self.text, self.text)
        if self.kind != "sign" or sign not in signs:
            return None
        self.advance()
        return sign

    def require(self, sign: str) -> None:
        if not self.take(sign):
            raise self.expected(repr(sign))

    def expected(self, what: str) -> InputError:
        found = "the end" if self.kind == "end" else repr(self.text)
        return InputError(f"character {self.place}: expected {what}, found {found}")

    def expression(self, depth: int, signs: str = "+-*/^") -> None:
        """Operands, as far as they are joined by one of the `signs`."""
        if depth > MAX_NESTING:
            raise InputError(f"character {self.place}: nested more than {MAX_NESTING} deep; split it up")
        if self.take("-"):
            self.expression(depth + 1, "^")
            self.program.append((np.negative, 1))
        else:
            self.atom(depth + 1)
        while sign := self.take(*signs):
            self.expression(depth + 1 if sign == "^" else depth, _WITHIN_RIGHT_OPERAND[sign])
            self.program.append(OPERATORS[sign])

    def atom(self, depth: int) -> None:
        kind, text, place = self.kind, self.text, self.place
        if self.take("("):
            self.expression(depth)
            self.require(")")
            return
        if kind in ("sign", "end"):
            raise self.expected("a number, a name or '('")
        self.advance()
        if kind != "name" or not self.take("("):
            self.program.append(float(text) if kind == "number" else text)
            return
        if text not in _FUNCTIONS:
            raise InputError(f"character {place}: no function {text!r}; there are {', '.join(_FUNCTIONS)}")
        for ending in "," * (_FUNCTIONS[text][1] - 1) + ")":
            self.expression(depth)
            self.require(ending)
        self.program.append(_FUNCTIONS[text])
